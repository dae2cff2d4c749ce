"""The networks of tests/fixtures/narrow-*.yaml in PyTorch."""

import torch
from timm.models._efficientnet_blocks import InvertedResidual, SqueezeExcite
from timm.models.vision_transformer import VisionTransformer
from torch import nn


def inverted(kernel, stride):
    def excite(channels, **options):
        return SqueezeExcite(channels, rd_channels=2, **options)

    return InvertedResidual(8, 8, kernel, stride, exp_ratio=3, act_layer=nn.SiLU, se_layer=excite)


class Mixed(nn.Module):
    def __init__(self, channels, classes):
        super().__init__()
        self.stem, self.bn = nn.Conv2d(channels, 8, 3, 2, 1, bias=False), nn.BatchNorm2d(8)
        self.halving, self.keeping = inverted(5, 2), inverted(3, 1)
        self.grouped = nn.Conv2d(8, 12, 3, padding=1, groups=4)
        self.norm, self.mix = nn.LayerNorm(28), nn.Linear(28, 16)
        self.fc = nn.Linear(16, classes) if classes else nn.Identity()

    def reset_classifier(self, _classes):
        self.fc = nn.Identity()

    def forward(self, x):
        halved = self.halving(nn.functional.hardswish(self.bn(self.stem(x))))
        kept = self.keeping(halved)
        joined = torch.cat([nn.functional.hardsigmoid(self.grouped(kept)), kept, halved], 1)
        smaller = nn.functional.avg_pool2d(joined, 2, ceil_mode=True)
        return self.fc(self.mix(self.norm(smaller.permute(0, 2, 3, 1))).mean((1, 2)))


def narrow_network(name, size, channels, classes):
    if name == "narrow-mixed":
        return Mixed(channels, classes)
    scale = 1e-5 if name == "narrow-dinov2" else None
    return VisionTransformer(
        size, 4, channels, classes, embed_dim=24, depth=3, num_heads=3, init_values=scale
    )
