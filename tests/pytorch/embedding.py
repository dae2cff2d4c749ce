"""Features of one random photo, from fsltrain and as a peer's input."""

import os
import subprocess
from pathlib import Path

import numpy as np
import torch
from PIL import Image

FSLTRAIN = Path(os.environ.get("FSL_BUILD_DIR", "build")).resolve() / "fsltrain"
IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def fsltrain(folder, *arguments, settings=(), status=0):
    """Runs it in the folder, and gives its messages."""
    options = [f"--set={setting}" for setting in ("device=cpu", *settings)]
    result = subprocess.run(
        [FSLTRAIN, *arguments, *options], cwd=folder, capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stderr
    return result.stderr


def photo(folder, height, width, normalization=IMAGENET):
    """Writes photo.png, with a channel for each mean, and gives it as a batch for PyTorch."""
    mean, std = normalization
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, len(mean)), dtype=np.uint8)
    Image.fromarray(pixels.squeeze()).save(folder / "photo.png")
    return torch.from_numpy((pixels / 255 - mean) / std).permute(2, 0, 1)[None].float()


def embed(folder, weights, *settings):
    fsltrain(folder, "embed", f"--weights={weights}", "--output=features.npy", "photo.png", settings=settings)
    return torch.from_numpy(np.load(folder / "features.npy"))


def assert_close(ours, theirs):
    assert ours.shape == theirs.shape
    assert (ours - theirs).norm() <= 1e-4 * theirs.norm()
