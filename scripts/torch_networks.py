"""fsltrain's built-in networks in PyTorch, with the same key names, for comparisons.

Each maps images to features. The ResNets other than resnet12 are torchvision's own.
"""

from collections import OrderedDict

import torchvision
from torch import Tensor, nn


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


def prototypical_logits(features: Tensor, ways: int, shots: int, distance: str) -> Tensor:
    """The first ways * shots rows are the support, class by class."""
    prototypes = features[: ways * shots].reshape(ways, shots, -1).mean(1)
    queries = features[ways * shots :]
    if distance == "cosine":
        return nn.functional.normalize(queries) @ nn.functional.normalize(prototypes).T - 1
    squared = (queries[:, None] - prototypes[None]).square().sum(2)
    return -squared if distance == "squared" else -squared.sqrt()
