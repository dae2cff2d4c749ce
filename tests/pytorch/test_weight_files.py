"""Weight files pass between PyTorch and fsltrain, in both directions."""

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

FSLTRAIN = Path(os.environ.get("FSL_BUILD_DIR", "build")).resolve() / "fsltrain"
TINY = Path(__file__).resolve().parents[1] / "fixtures" / "tiny.yaml"
CLASSES = 3

StateDict = dict[str, Tensor]


class Tiny(nn.Module):
    """The parameters of tiny.yaml at 12 pixels, with a linear head."""

    def __init__(self, classes: int = CLASSES) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 4, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(4)
        self.conv2 = nn.Conv2d(4, 8, 3, bias=False)
        self.bn2 = nn.BatchNorm2d(8)
        self.fc = nn.Linear(72, classes)
        for value in self.state_dict().values():
            if value.is_floating_point():
                value.uniform_(0.1, 1)


def train(folder: Path, **settings: object) -> subprocess.CompletedProcess[str]:
    """Runs `train` into folder/run. A double underscore in a key stands for the dot."""
    defaults = {
        "device": "cpu",
        "output": folder / "run",
        "model__name": TINY,
        "model__head": "linear",
        "data__train": "random",
        "data__classes": CLASSES,
        "data__image_size": 12,
        "train__batch_size": 2,
        "train__steps": 0,
    }
    command = [str(FSLTRAIN), "train"]
    for key, value in (defaults | settings).items():
        command += ["--set", f"{key.replace('__', '.')}={value}"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def passed_through(weights: Path, **settings: object) -> StateDict:
    result = train(weights.parent, model__weights=weights, **settings)
    assert result.returncode == 0, result.stderr
    return load_file(weights.parent / "run" / "model.safetensors")


def refusal(weights: Path, **settings: object) -> str:
    result = train(weights.parent, model__weights=weights, **settings)
    assert result.returncode == 2, result.stderr
    return result.stderr


def assert_same(ours: StateDict, theirs: StateDict) -> None:
    expected = {name: value.float() for name, value in theirs.items() if value.is_floating_point()}
    torch.testing.assert_close(ours, expected, rtol=0, atol=0)


def prefixed(prefix: str, state: StateDict) -> StateDict:
    return {prefix + name: value for name, value in state.items()}


def reversed_layout(value: Tensor) -> Tensor:
    order = tuple(reversed(range(value.dim())))
    return value.permute(order).contiguous().permute(order)


def inside_a_larger_storage(value: Tensor) -> Tensor:
    return torch.stack([value + 1, value, value + 2], dim=-1)[..., 1]


def with_optimizer(model: nn.Module) -> dict[str, object]:
    optimizer = torch.optim.Adam(model.parameters(), lr=0)
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    optimizer.step()
    return {"epoch": 3, "best": 0.5, "state_dict": model.state_dict(), "optimizer": optimizer.state_dict()}


FORMS: dict[str, Callable[[nn.Module], object]] = {
    "plain": lambda m: m.state_dict(),
    "parameters": lambda m: m.state_dict(keep_vars=True),
    "no counters": lambda m: {k: v for k, v in m.state_dict().items() if v.is_floating_point()},
    "backbone.": lambda m: prefixed("backbone.", m.state_dict()),
    "params, encoder.": lambda m: {"params": prefixed("encoder.", m.state_dict())},
    "model, module.": lambda m: {"model": nn.DataParallel(m).cpu().state_dict()},
    "two prefixes": lambda m: prefixed("module.backbone.", m.state_dict()),
    "training checkpoint": with_optimizer,
    "channels last": lambda m: m.to(memory_format=torch.channels_last).state_dict(),
    "transposed": lambda m: {k: reversed_layout(v) for k, v in m.state_dict().items()},
    "views": lambda m: {k: inside_a_larger_storage(v) for k, v in m.state_dict().items()},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_state_dict_loads(tmp_path: Path, form: str) -> None:
    model = Tiny()
    torch.save(FORMS[form](model), tmp_path / "weights.pth")
    assert_same(passed_through(tmp_path / "weights.pth"), model.state_dict())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize("save", [torch.save, save_file], ids=["torch", "safetensors"])
def test_each_float_type_loads(
    tmp_path: Path, dtype: torch.dtype, save: Callable[[StateDict, Path], None]
) -> None:
    state = Tiny().to(dtype).state_dict()
    state["conv2.weight"].normal_().mul_(torch.logspace(-8, 3, 3, dtype=torch.float64).to(dtype))
    save(state, tmp_path / "weights")
    assert_same(passed_through(tmp_path / "weights"), state)


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_each_pickle_protocol_loads(tmp_path: Path, protocol: int) -> None:
    state = Tiny().state_dict()
    state["bn1.weight"] = torch.tensor(0.5).expand(4)
    torch.save(state, tmp_path / "weights.pt", pickle_protocol=protocol)
    assert_same(passed_through(tmp_path / "weights.pt"), state)


def test_a_head_of_another_shape_is_replaced(tmp_path: Path) -> None:
    torch.save(Tiny(classes=7).state_dict(), tmp_path / "weights.pth")
    assert passed_through(tmp_path / "weights.pth")["fc.weight"].shape == (CLASSES, 72)


def test_conv4_keeps_its_own_encoder_prefix(tmp_path: Path) -> None:
    blocks = [nn.Sequential(nn.Conv2d(width, 64, 3), nn.BatchNorm2d(64)) for width in (3, 64, 64, 64)]
    state = prefixed("encoder.", nn.Sequential(*blocks).state_dict())
    torch.save(prefixed("encoder.", state), tmp_path / "weights.pth")
    ours = passed_through(tmp_path / "weights.pth", model__name="conv4", data__image_size=16)
    assert_same({name: value for name, value in ours.items() if not name.startswith("fc.")}, state)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (nn.Linear(1, 1), "torch.nn.modules.linear.Linear"),
        ({"model": Tiny().state_dict(), "args": argparse.Namespace()}, "argparse.Namespace"),
        ({"model": Tiny().state_dict(), "hook": os.getcwd}, "posix.getcwd"),
    ],
)
def test_a_pickle_that_names_anything_else_is_refused(tmp_path: Path, content: object, name: str) -> None:
    torch.save(content, tmp_path / "weights.pth")
    assert f"names {name}, and fsltrain runs no code" in refusal(tmp_path / "weights.pth")


def test_weights_that_are_not_finite_are_refused(tmp_path: Path) -> None:
    state = Tiny().state_dict()
    state["bn2.bias"][5] = float("nan")
    torch.save(state, tmp_path / "weights.pth")
    assert "'bn2.bias' has values that are not finite" in refusal(tmp_path / "weights.pth")


def test_the_line_that_converts_an_old_file_works(tmp_path: Path) -> None:
    state = Tiny().state_dict()
    torch.save(state, tmp_path / "old weights.pth", _use_new_zipfile_serialization=False)
    line = refusal(tmp_path / "old weights.pth").split("convert it with: python")[1]
    subprocess.run([sys.executable, *shlex.split(line)], cwd=tmp_path, check=True)
    assert_same(passed_through(tmp_path / "converted.pth"), state)


def test_a_mismatch_names_the_model_that_fits(tmp_path: Path) -> None:
    torch.save(torchvision.models.resnet18(num_classes=CLASSES).state_dict(), tmp_path / "weights.pth")
    assert "set model.name=resnet18" in refusal(tmp_path / "weights.pth", model__name="resnet34")


def test_torchvision_loads_what_we_trained_and_gives_the_same_features(tmp_path: Path) -> None:
    result = train(tmp_path, model__name="resnet18", data__image_size=64, train__steps=3, train__batch_size=4)
    assert result.returncode == 0, result.stderr
    model = torchvision.models.resnet18(num_classes=CLASSES)
    model.load_state_dict(load_file(tmp_path / "run" / "model.safetensors"), strict=True)
    model.fc = nn.Identity()

    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "image.png")
    command = ["embed", "--weights", "run", "--set", "device=cpu", "--output", "features.npy", "image.png"]
    subprocess.run([str(FSLTRAIN), *command], cwd=tmp_path, check=True)
    ours = torch.from_numpy(np.load(tmp_path / "features.npy"))

    image = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        theirs = model.double().eval()(torch.from_numpy(image).permute(2, 0, 1)[None])
    assert (ours - theirs).norm() <= 1e-4 * theirs.norm()


@pytest.mark.parametrize("schedule", ["step", "cosine"])
def test_schedules_are_pytorchs(tmp_path: Path, schedule: str) -> None:
    steps, milestones = 9, [2, 6]
    result = train(tmp_path, train__steps=steps, train__schedule=schedule, train__milestones=milestones)
    assert result.returncode == 0, result.stderr
    optimizer = torch.optim.SGD(Tiny().parameters(), lr=0.01)
    scheduler = (
        torch.optim.lr_scheduler.MultiStepLR(optimizer, milestones)
        if schedule == "step"
        else torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    )
    rows = (tmp_path / "run" / "metrics.csv").read_text().splitlines()[1:]
    assert len(rows) == steps
    for row in rows:
        assert float(row.split(",")[3]) == pytest.approx(scheduler.get_last_lr()[0], rel=1e-6)
        optimizer.step()
        scheduler.step()
