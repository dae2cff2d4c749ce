"""Features of one random photo, from fsltrain and as a peer's input."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from PIL import Image

FSLTRAIN = Path(os.environ.get("FSL_BUILD_DIR", "build")).resolve() / "fsltrain"
IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
HALVES = ([0.5] * 3, [0.5] * 3)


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


def exported(folder, weights, *settings):
    """ONNX Runtime's features of the photo, which it gets as the second of a batch of two."""
    fsltrain(folder, "export", f"--weights={weights}", "--output=model.onnx", settings=settings)
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    image = np.asarray(Image.open(folder / "photo.png"), np.float32).transpose(2, 0, 1) / 255
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    return torch.from_numpy(session.run(["features"], {"image": np.stack([1 - image, image])})[0][1:])


def assert_close(ours, theirs):
    assert ours.shape == theirs.shape
    assert (ours - theirs).norm() <= 1e-4 * theirs.norm()
