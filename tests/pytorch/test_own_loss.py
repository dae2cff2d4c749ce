"""Trainer.step under a loss that is written in PyTorch, against a step that is all PyTorch, in float64."""

import copy
import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from narrow_networks import narrow_network
from PIL import Image
from safetensors.torch import load_file
from steps import MEAN, ROOT, STAND_IN, STD
from torch import nn
from torch_networks import classifier

import fsltrain
import fsltrain.torch

PLANS = ("naive", "inplace", "reuse", "fast", "balanced", "min")
BATCH = 6
# The weights then move by just their gradients.
PLAIN_DESCENT = {"train.lr": 1, "train.momentum": 0, "train.weight_decay": 0}
# A larger network with ReLUs would flip some, which moves a gradient by far more than rounding does.
NETWORKS = {"conv4": (17, 20), "narrow-mixed": (27, 18), "narrow-vit": (16, 12)}
on_stand_in = pytest.mark.skipif(not STAND_IN.exists(), reason="the CUDA module was not built")
DEVICES = ["cpu", pytest.param("cuda", marks=on_stand_in)]


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    monkeypatch.setenv("FSLTRAIN_CUDA_MODULE", str(STAND_IN))


def make_trainer(model, device, settings):
    common = {"threads": 2, "tf32": False, "data.mean": MEAN, "data.std": STD, "train.batch_size": BATCH}
    name = model if model == "conv4" else ROOT / f"tests/fixtures/{model}.yaml"
    job = {"model.name": name, "data.image_size": NETWORKS[model], "device": device}
    return fsltrain.Trainer(settings=common | job | settings)


def make_pixels(model, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (BATCH, *NETWORKS[model], 3), np.uint8)


def weights_of(trainer, folder):
    trainer.save(folder / "now.safetensors")
    return {name: value.clone() for name, value in load_file(folder / "now.safetensors").items()}


class TripletHead(nn.Module):
    """It has parameters of its own, and each image's gradient depends on the others."""

    def __init__(self, width):
        super().__init__()
        torch.manual_seed(0)
        self.projection = nn.Linear(width, 8)

    def forward(self, features):
        return nn.functional.triplet_margin_loss(*self.projection(features).chunk(3), margin=5)


def pytorch_step(model, start, head, pixels, autocast=None):
    """The network and the head, with their gradients, and the loss."""
    kind = torch.float32 if autocast else torch.float64
    build = classifier if model == "conv4" else narrow_network
    network, head = build(model, NETWORKS[model], 3, 0), copy.deepcopy(head).to(kind)
    network.load_state_dict(start)
    images = (torch.tensor(pixels, dtype=kind).permute(0, 3, 1, 2) / 255 - MEAN) / STD
    with torch.autocast("cpu", autocast, enabled=autocast is not None):
        features = network.to(kind)(images)
    loss = head(features.to(kind))
    loss.backward()
    return network, head, loss.item()


def error(ours, theirs, floor=0.0):
    return (torch.dist(ours.double(), theirs.double()) / max(theirs.norm().item(), floor)).item()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", NETWORKS)
def test_each_gradient_matches_pytorch(model, device, tmp_path):
    pixels, expected = make_pixels(model), None
    for plan in PLANS:
        trainer = make_trainer(model, device, PLAIN_DESCENT | {"memory.plan": plan})
        start, head = weights_of(trainer, tmp_path), TripletHead(trainer.width)
        network, their_head, loss = expected = expected or pytorch_step(model, start, head, pixels)
        assert fsltrain.torch.step(trainer, pixels, head) == pytest.approx(loss, rel=1e-4)
        end = weights_of(trainer, tmp_path)
        # Some gradients are exactly 0, such as that of a bias before BatchNorm. Those are held to a floor.
        floor = 1e-2 * np.median([parameter.grad.norm() for parameter in network.parameters()])
        errors = {
            name: error(start[name] - end[name], own.grad, floor) for name, own in network.named_parameters()
        }
        errors |= {
            name: error(end[name], own, 1e-3) for name, own in network.named_buffers() if "running" in name
        }
        errors["head"] = error(head.projection.weight.grad, their_head.projection.weight.grad)
        print(plan, f"{max(errors.values()):.1e}")
        assert not {name: value for name, value in errors.items() if not value <= 1e-3}, plan


@pytest.mark.parametrize(
    ("device", "precision"),
    [
        ("cpu", "bfloat16"),
        *(pytest.param("cuda", kind, marks=on_stand_in) for kind in ("bfloat16", "float16")),
    ],
)
def test_16_bits_are_about_as_close_as_autocast(device, precision, tmp_path):
    trainer, pixels = (
        make_trainer("narrow-mixed", device, PLAIN_DESCENT | {"precision": precision}),
        make_pixels("narrow-mixed"),
    )
    start, head = weights_of(trainer, tmp_path), TripletHead(trainer.width)
    exact, rounded = (
        pytorch_step("narrow-mixed", start, head, pixels, kind)[0]
        for kind in (None, getattr(torch, precision))
    )
    names = [name for name, _ in exact.named_parameters()]
    for _ in range(8):  # float16 drops steps until its loss scale is low enough
        fsltrain.torch.step(trainer, pixels, head)
        end = weights_of(trainer, tmp_path)
        ours = torch.cat([(start[name] - end[name]).flatten() for name in names])
        if ours.any():
            break
    exact, rounded = (torch.cat([own.grad.flatten() for own in net.parameters()]) for net in (exact, rounded))
    print(error(ours, exact), error(rounded, exact))
    assert error(ours, exact) <= 1.5 * error(rounded, exact) < 0.9


@pytest.mark.parametrize("device", DEVICES)
def test_a_loss_that_fails_leaves_the_trainer_as_it_was(device, tmp_path):
    settings = {"train.optimizer": "adam", "train.schedule": "cosine", "train.steps": 3}
    troubled, calm = (make_trainer("conv4", device, settings) for _ in range(2))
    other = make_pixels("conv4", 9)
    failures = [
        (lambda features: 1 / 0, ZeroDivisionError, "division"),
        (lambda features: (float("nan"), features), fsltrain.Error, "the loss is not finite"),
        (lambda features: (1, features + np.inf), fsltrain.Error, "gradient is not finite"),
        (lambda features: (1, features.T), fsltrain.Error, r"the gradient is \[64, 6\]"),
        (lambda features: 1, fsltrain.Error, r"must give \(value, gradient\)"),
        (lambda features: troubled.embed(other), fsltrain.Error, "cannot use the object that called it"),
    ]
    for step in range(3):
        for loss, kind, message in failures[step::3]:
            with pytest.raises(kind, match=message):
                troubled.step(other, loss)
        for trainer in (troubled, calm):
            trainer.step(
                make_pixels("conv4", step), lambda features: (np.square(features).sum(), 2 * features)
            )
    ours, expected = weights_of(troubled, tmp_path), weights_of(calm, tmp_path)
    assert all(torch.equal(ours[name], expected[name]) for name in expected)
    with pytest.raises(fsltrain.Error, match="the cosine schedule has ended"):
        calm.step(other, lambda features: (0, features))


def test_it_embeds_as_its_saved_weights_do_and_refuses_other_pixels(tmp_path):
    trainer, pixels = make_trainer("conv4", "cpu", {}), make_pixels("conv4")
    fsltrain.torch.step(trainer, torch.tensor(pixels), torch.mean)
    trainer.save(tmp_path / "w")
    many = np.concatenate([pixels, pixels[:3, ::-1]])
    np.testing.assert_allclose(
        trainer.embed(many), fsltrain.Classifier(tmp_path / "w").embed(many), atol=1e-5
    )
    assert 2 * (tmp_path / "w").stat().st_size < trainer.peak_bytes
    mistakes = {
        "leave out ToTensor": (pixels / 255, torch.mean),
        "put the channels last": (pixels.transpose(0, 3, 1, 2), torch.mean),
        "set data.image_size": (pixels[:, 1:], torch.mean),
        "drop_last": (pixels[1:], torch.mean),
        r"must be \[images, height": (pixels[0], torch.mean),
        "take its mean": (pixels, torch.square),
        "does not depend on the features": (pixels, lambda features: features.detach().mean()),
    }
    for message, (given, loss) in mistakes.items():
        with pytest.raises(fsltrain.Error, match=message):
            fsltrain.torch.step(trainer, given, loss)


def test_keys_that_a_trainer_cannot_follow_are_named_in_one_warning():
    unused = {
        "model.head": "proto",
        "data.augment": ["flip"],
        "episode.ways": 3,
        "train.label_smoothing": 0.1,
        "train.blend": 0.5,
    }
    with pytest.warns(fsltrain.Warning) as caught:
        trainer = make_trainer("conv4", "cpu", unused | {"train.warmup": 2, "data.resize": "crop"})
    assert [str(warning.message).split(": ")[-1] for warning in caught] == [", ".join(unused)]
    assert fsltrain.torch.step(trainer, make_pixels("conv4"), torch.mean) > 0


def test_a_loss_that_is_not_finite_gives_the_head_no_gradient():
    trainer, pixels = make_trainer("conv4", "cpu", {}), make_pixels("conv4")
    head = TripletHead(trainer.width)
    with pytest.raises(fsltrain.Error, match="the loss is not finite"):
        fsltrain.torch.step(trainer, pixels, lambda features: head(features) * torch.nan)
    assert head.projection.weight.grad is None
    with torch.inference_mode():
        fsltrain.torch.step(trainer, pixels, head)
    assert head.projection.weight.grad.norm() > 0


def test_weights_that_have_overflowed_give_no_features():
    trainer, pixels = make_trainer("conv4", "cpu", {}), make_pixels("conv4")
    trainer.step(pixels, lambda features: (1, np.full_like(features, 3e38)))
    with pytest.raises(fsltrain.Error, match="training has diverged"):
        trainer.embed(pixels)


def test_the_easyfsl_example_has_its_originals_losses(tmp_path):
    random = np.random.default_rng(0)
    for label in range(4):
        (tmp_path / str(label)).mkdir()
        for index in range(5):
            Image.fromarray(random.integers(0, 256, (20, 20, 3), np.uint8)).save(
                tmp_path / f"{label}/{index}.png"
            )
    options = {"model": "conv4", "size": 16, "ways": 3, "shots": 2, "queries": 2, "steps": 10}
    flags = [f"--{name}={value}" for name, value in options.items()]
    result = json.loads(
        subprocess.check_output([sys.executable, ROOT / "scripts/compare_own_loss.py", tmp_path, *flags])
    )
    print(result)
    assert len(result["pytorch"]["losses"]) == 10
    assert result["fsltrain"]["losses"] == pytest.approx(result["pytorch"]["losses"], rel=1e-3)
