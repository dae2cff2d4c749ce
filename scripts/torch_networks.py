"""fsltrain's built-in networks in PyTorch, with the same key names, for comparisons.

Each maps images to features. The ResNets other than resnet12 are torchvision's own, and
today's networks timm's.
"""

from collections import OrderedDict
from typing import Any

import torch
import torchvision
from torch import Tensor, nn

TIMM_NAMES = {
    "dinov2-small": "vit_small_patch14_dinov2",
    "dinov2-base": "vit_base_patch14_dinov2",
    "vit-small": "vit_small_patch16_224",
    "vit-base": "vit_base_patch16_224",
    "convnext-tiny": "convnext_tiny",
    "efficientnet-b0": "efficientnet_b0",
    "mobilenetv3-large": "mobilenetv3_large_100",
    "resnext50": "resnext50_32x4d",
    "wide-resnet50": "wide_resnet50_2",
    "seresnet50": "seresnet50",
    "resnet18d": "resnet18d",
}


class ResNet12Block(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, width, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)
        self.conv3 = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.bn3 = nn.BatchNorm2d(width)
        self.downsample = nn.Sequential(nn.Conv2d(inputs, width, 1, bias=False), nn.BatchNorm2d(width))
        self.relu = nn.LeakyReLU(0.1, inplace=True)
        self.maxpool = nn.MaxPool2d(2)

    def forward(self, x: Tensor) -> Tensor:
        y = self.relu(self.bn1(self.conv1(x)))
        y = self.relu(self.bn2(self.conv2(y)))
        pooled: Tensor = self.maxpool(self.relu(self.bn3(self.conv3(y)) + self.downsample(x)))
        return pooled


def resnet12(channels: int) -> nn.Sequential:
    widths = [channels, 64, 160, 320, 640]
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        (f"layer{i}", nn.Sequential(ResNet12Block(widths[i - 1], widths[i]))) for i in range(1, 5)
    )
    layers.update(avgpool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten())
    return nn.Sequential(layers)


def conv4(channels: int) -> nn.Sequential:
    blocks = [
        nn.Sequential(
            nn.Conv2d(inputs, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU(inplace=True), nn.MaxPool2d(2)
        )
        for inputs in (channels, 64, 64, 64)
    ]
    return nn.Sequential(OrderedDict(encoder=nn.Sequential(*blocks), flatten=nn.Flatten()))


def torchvision_resnet(name: str, channels: int) -> nn.Sequential:
    layers = OrderedDict(torchvision.models.get_model(name.removesuffix("-fsl")).named_children())
    del layers["fc"]
    if name.endswith("-fsl"):
        layers["conv1"] = nn.Conv2d(channels, 64, 3, padding=1, bias=False)
        del layers["maxpool"]
    elif channels != 3:
        layers["conv1"] = nn.Conv2d(channels, 64, 7, stride=2, padding=3, bias=False)
    layers["flatten"] = nn.Flatten()
    return nn.Sequential(layers)


def backbone(name: str, channels: int) -> nn.Sequential:
    if name == "conv4":
        return conv4(channels)
    if name == "resnet12":
        return resnet12(channels)
    return torchvision_resnet(name, channels)


def timm_network(name: str, size: tuple[int, int], channels: int = 3, classes: int = 0) -> nn.Module:
    import timm  # the ResNets are compared on machines that lack it

    sized: dict[str, Any] = {"img_size": size} if TIMM_NAMES[name].startswith("vit") else {}
    network: nn.Module = timm.create_model(TIMM_NAMES[name], in_chans=channels, num_classes=classes, **sized)
    return network


def classifier(name: str, size: tuple[int, int], channels: int, classes: int) -> nn.Module:
    """With a linear head, or for 0 classes the backbone alone."""
    if name in TIMM_NAMES:
        return timm_network(name, size, channels, classes)
    network = backbone(name, channels)
    if classes:
        with torch.no_grad():
            width = network.eval()(torch.zeros(1, channels, *size)).shape[1]
        network.add_module("fc", nn.Linear(width, classes))
    return network.train()


def prototypical_logits(features: Tensor, ways: int, shots: int, distance: str) -> Tensor:
    """The first ways * shots rows are the support, class by class."""
    prototypes = features[: ways * shots].reshape(ways, shots, -1).mean(1)
    queries = features[ways * shots :]
    if distance == "cosine":
        return nn.functional.normalize(queries) @ nn.functional.normalize(prototypes).T - 1
    squared = (queries[:, None] - prototypes[None]).square().sum(2)
    return -squared if distance == "squared" else -squared.sqrt()
