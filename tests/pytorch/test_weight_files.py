"""Weight files pass between PyTorch and fsltrain, in both directions."""

import argparse
import io
import os
import pickle
import shlex
import struct
import subprocess
import sys
import tarfile
from collections import Counter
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


def warnings_of(weights: Path) -> str:
    result = train(weights.parent, model__weights=weights)
    assert result.returncode == 0, result.stderr
    return result.stderr


def refusal(weights: Path, **settings: object) -> str:
    result = train(weights.parent, model__weights=weights, **settings)
    assert result.returncode == 2, result.stderr
    return result.stderr


def assert_same(ours: StateDict, theirs: StateDict) -> None:
    expected = {name: value.float() for name, value in theirs.items() if value.is_floating_point()}
    torch.testing.assert_close(ours, expected, rtol=0, atol=0)


def assert_same_features(folder: Path, network: Callable[[Tensor], Tensor]) -> None:
    """`network` takes float64, and folder/run is at 64 pixels."""
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(folder / "image.png")
    command = ["embed", "--weights", "run", "--set", "device=cpu", "--output", "features.npy", "image.png"]
    subprocess.run([str(FSLTRAIN), *command], cwd=folder, check=True)
    ours = torch.from_numpy(np.load(folder / "features.npy"))

    image = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        theirs = network(torch.from_numpy(image).permute(2, 0, 1)[None])
    assert (ours - theirs).norm() <= 1e-4 * theirs.norm()


def prefixed(prefix: str, state: StateDict) -> StateDict:
    return {prefix + name: value for name, value in state.items()}


def reversed_layout(value: Tensor) -> Tensor:
    order = tuple(reversed(range(value.dim())))
    return value.permute(order).contiguous().permute(order)


def inside_a_larger_storage(value: Tensor) -> Tensor:
    return torch.stack([value + 1, value, value + 2], dim=-1)[..., 1]


def with_attribute(value: Tensor) -> Tensor:
    value.origin = "test"
    return value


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
    "any wrapper": lambda m: {"epoch": 9, "net": m.state_dict()},
    "any prefix": lambda m: prefixed("learner.online.trunk.", m.state_dict()),
    "deep inside": lambda m: [None, {"runs": {3: ({"weights": m.state_dict()},)}}],
    "objects beside it": lambda m: {
        "args": argparse.Namespace(lr=0.1, mask=torch.ones(3, dtype=torch.bool)),
        "model": m.state_dict(),
        "best": np.mean([0.5, 0.7]),
        "history": np.arange(200_000),
        "milestones": Counter([60, 80]),
        "others": (
            Path("runs"),
            {1, 2},
            torch.device("cpu"),
            torch.Size([2]),
            nn.ReLU(),
            torch.ones([1] * 9),
        ),
    },
    "the same tensors twice": lambda m: (
        prefixed("trunk.", m.state_dict()) | prefixed("whole.0.", m.state_dict())
    ),
    "tensors with attributes": lambda m: {
        k: with_attribute(v) for k, v in m.state_dict(keep_vars=True).items()
    },
    "channels last": lambda m: m.to(memory_format=torch.channels_last).state_dict(),
    "transposed": lambda m: {k: reversed_layout(v) for k, v in m.state_dict().items()},
    "views": lambda m: {k: inside_a_larger_storage(v) for k, v in m.state_dict().items()},
}


@pytest.mark.parametrize("as_zip", [True, False], ids=["zip", "before 1.6"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_state_dict_loads(tmp_path: Path, form: str, as_zip: bool) -> None:
    model = Tiny()
    torch.save(FORMS[form](model), tmp_path / "weights.pth", _use_new_zipfile_serialization=as_zip)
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


@pytest.mark.parametrize("protocol", [1, 3, 4, 5])
def test_each_pickle_protocol_loads(tmp_path: Path, protocol: int) -> None:
    state = Tiny().state_dict()
    state["bn1.weight"] = torch.tensor(0.5).expand(4)
    torch.save(state, tmp_path / "weights.pt", pickle_protocol=protocol)
    assert_same(passed_through(tmp_path / "weights.pt"), state)


def test_a_head_of_another_shape_is_replaced(tmp_path: Path) -> None:
    torch.save(Tiny(classes=7).state_dict(), tmp_path / "weights.pth")
    assert passed_through(tmp_path / "weights.pth")["fc.weight"].shape == (CLASSES, 72)


def backbone_of(state: StateDict) -> StateDict:
    return {name: value for name, value in state.items() if not name.startswith("fc.")}


@pytest.mark.parametrize("prefix", ["encoder.encoder.", "feature.trunk.", ""])
def test_conv4s_blocks_may_lie_in_any_module(tmp_path: Path, prefix: str) -> None:
    blocks = [nn.Sequential(nn.Conv2d(width, 64, 3), nn.BatchNorm2d(64)) for width in (3, 64, 64, 64)]
    state = nn.Sequential(*blocks).state_dict()
    torch.save(prefixed(prefix, state), tmp_path / "weights.pth")
    ours = passed_through(tmp_path / "weights.pth", model__name="conv4", data__image_size=16)
    assert_same(backbone_of(ours), prefixed("encoder.", state))


def test_a_resnet_in_a_sequential_loads(tmp_path: Path) -> None:
    model = torchvision.models.resnet18()
    torch.save(nn.Sequential(*list(model.children())[:-1]).state_dict(), tmp_path / "weights.pth")
    ours = passed_through(tmp_path / "weights.pth", model__name="resnet18", data__image_size=32)
    assert_same(backbone_of(ours), backbone_of(model.state_dict()))


def test_a_resnet12_without_block_numbers_loads(tmp_path: Path) -> None:
    settings = {"model__name": "resnet12", "data__image_size": 16}
    assert train(tmp_path / "first", seed=1, **settings).returncode == 0
    state = backbone_of(load_file(tmp_path / "first" / "run" / "model.safetensors"))
    torch.save(
        {name.replace(".0.", ".", 1): value for name, value in state.items()}, tmp_path / "weights.pth"
    )
    assert_same(backbone_of(passed_through(tmp_path / "weights.pth", **settings)), state)


def test_a_transformers_resnet_gives_its_own_features_and_head(tmp_path: Path) -> None:
    transformers = pytest.importorskip("transformers")
    sizes = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=CLASSES, **sizes))
    for name, value in model.state_dict().items():
        if "normalization" in name and value.is_floating_point():
            value.uniform_(0.5, 1)
    save_file(model.state_dict(), tmp_path / "weights.safetensors")
    state = passed_through(tmp_path / "weights.safetensors", model__name="resnet18", data__image_size=64)
    assert torch.equal(state["fc.weight"], model.classifier[1].weight)
    backbone = model.resnet.double().eval()
    assert_same_features(tmp_path, lambda image: backbone(image).pooler_output.flatten(1))


def test_several_backbones_are_listed_and_a_prefix_picks_one(tmp_path: Path) -> None:
    teacher, student = Tiny().state_dict(), Tiny().state_dict()
    path = tmp_path / "weights.pth"
    torch.save({"teacher": prefixed("backbone.", teacher), "student": prefixed("backbone.", student)}, path)
    assert "set model.prefix to one of: 'student.backbone.', 'teacher.backbone.'" in refusal(path)
    assert "one of: 'student.backbone.', 'teacher" in refusal(path, model__prefix="backbone.")
    assert "where it has one: 'student.backbone.'" in refusal(path, model__prefix="pupil.")
    assert_same(passed_through(path, model__prefix="teacher.backbone."), teacher)
    (tmp_path / "run").rename(tmp_path / "first")
    assert_same(passed_through(path, model__prefix="student.backbone"), student)


def test_a_prefix_picks_a_backbone_in_a_folder_too(tmp_path: Path) -> None:
    teacher = Tiny().state_dict()
    (tmp_path / "hub").mkdir()
    both = prefixed("teacher.", teacher) | prefixed("student.", Tiny().state_dict())
    save_file(both, tmp_path / "hub" / "model.safetensors")
    assert_same(passed_through(tmp_path / "hub", model__prefix="teacher"), teacher)


def test_the_model_is_taken_before_its_average_and_both_are_named(tmp_path: Path) -> None:
    state = Tiny().state_dict()
    torch.save({"ema": Tiny().state_dict(), "state_dict": state}, tmp_path / "weights.pth")
    assert "model.prefix chooses another: ema." in warnings_of(tmp_path / "weights.pth")
    assert_same(load_file(tmp_path / "run" / "model.safetensors"), state)


@pytest.mark.parametrize("head", ["classifier.", "fc.0.", "head.fc."])
def test_a_foreign_head_is_skipped_with_a_warning(tmp_path: Path, head: str) -> None:
    state = backbone_of(Tiny().state_dict())
    layer = nn.Linear(72, CLASSES)
    torch.save(state | prefixed(head, layer.state_dict()), tmp_path / "weights.pth")
    assert f"not used: {head}bias, {head}weight" in warnings_of(tmp_path / "weights.pth")
    ours = load_file(tmp_path / "run" / "model.safetensors")
    assert_same(backbone_of(ours), state)
    assert not torch.equal(ours["fc.weight"], layer.weight)


def test_an_optimizers_state_gets_no_warning(tmp_path: Path) -> None:
    torch.save(with_optimizer(Tiny()), tmp_path / "weights.pth")
    assert "not used" not in warnings_of(tmp_path / "weights.pth")


@pytest.mark.parametrize(
    ("name", "shape"),
    [("bn2.se.fc.0.weight", (2, 8)), ("conv3.weight", (8, 8, 3, 3)), ("relu1.weight", (1,))],
)
def test_a_network_with_more_parts_is_refused(tmp_path: Path, name: str, shape: tuple[int, ...]) -> None:
    torch.save(Tiny().state_dict() | {name: torch.ones(shape)}, tmp_path / "weights.pth")
    assert f"1 unexpected: {name}" in refusal(tmp_path / "weights.pth")


def test_nothing_in_a_pickle_is_run(tmp_path: Path) -> None:
    class MakesAFolder:
        def __reduce__(self) -> tuple[object, ...]:
            return os.mkdir, (str(tmp_path / "made"),)

    state = Tiny().state_dict()
    torch.save({"model": state, "hook": MakesAFolder()}, tmp_path / "weights.pth")
    assert_same(passed_through(tmp_path / "weights.pth"), state)
    assert not (tmp_path / "made").exists()


def test_a_whole_module_is_named_as_such(tmp_path: Path) -> None:
    torch.save(Tiny(), tmp_path / "weights.pth")
    assert "a whole nn.Module" in refusal(tmp_path / "weights.pth")


def test_weights_that_are_not_finite_are_refused(tmp_path: Path) -> None:
    state = Tiny().state_dict()
    state["bn2.bias"][5] = float("nan")
    torch.save(state, tmp_path / "weights.pth")
    assert "'bn2.bias' has values that are not finite" in refusal(tmp_path / "weights.pth")


def save_as_tar(state: StateDict, path: Path) -> None:
    """The first format of torch.save, which torch.load still reads."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            return str(id(value)) if isinstance(value, Tensor) else None

    storages, tensors, content = pickle.dumps(len(state), 2), pickle.dumps(len(state), 2), io.BytesIO()
    for key, value in enumerate(state.values()):
        storages += pickle.dumps((key, "cpu", torch.FloatStorage), 2)
        storages += struct.pack("<q", value.numel()) + value.numpy().tobytes()
        tensors += pickle.dumps((id(value), key, None), 2)
        tensors += struct.pack(f"<{2 * value.dim() + 2}q", value.dim(), *value.shape, *value.stride(), 0)
    Pickler(content, 2).dump(state)
    storages += pickle.dumps([], 2)
    with tarfile.open(path, "w", format=tarfile.PAX_FORMAT) as archive:
        parts = {"sys_info": b"", "pickle": content.getvalue(), "tensors": tensors, "storages": storages}
        for name, part in parts.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(part)
            archive.addfile(entry, io.BytesIO(part))


def test_the_line_that_converts_a_tar_file_works(tmp_path: Path) -> None:
    state = {name: value for name, value in Tiny().state_dict().items() if value.is_floating_point()}
    save_as_tar(state, tmp_path / "old weights.pth")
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
    assert_same_features(tmp_path, model.double().eval())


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
