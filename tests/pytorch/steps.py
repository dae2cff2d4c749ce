"""Runs dump_steps, and repeats its training steps in PyTorch."""

import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import torch
from narrow_networks import narrow_network
from torch import nn
from torch_networks import classifier, prototypical_logits

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FSL_BUILD_DIR", ROOT / "build"))
STAND_IN = BUILD / "tests/cuda/standin/standin.so"
MPI_MODULE = BUILD / "libfsltrain-mpi.so"
THOROUGH = "FSL_THOROUGH" in os.environ
NEAR_TIE = 1e-3  # of the layer's root mean square
PLANS = ("naive", "inplace", "reuse", "fast", "balanced", "between", "min")
MEAN, STD, CLASSES = 0.45, 0.25, 5
WAYS, SHOTS, QUERIES, BATCH = 3, 2, 1, 7

torch.set_num_threads(1)


@dataclass
class Case:
    model: str
    size: tuple
    head: str
    optimizer: str = "sgd"
    distance: str = "euclidean"
    scale: float = 1
    channels: int = 3
    freeze_bn: bool = False
    freeze: tuple = ()
    steps: int = 3
    label_smoothing: float = 0
    precision: str = "float32"
    ranks: int = 1
    clip_norm: float = 0
    decay_biases: bool = True

    @property
    def is_narrow(self):
        return self.model.startswith("narrow-")

    @property
    def is_one_pass(self):
        has_no_batch_norm = any(word in self.model for word in ("vit", "dinov2", "convnext"))
        return self.head == "linear" and (self.freeze_bn or has_no_batch_norm)

    def decay_of(self, name, rank):
        is_bias = rank == 1 or name in ("cls_token", "pos_embed")
        return 0 if is_bias and not self.decay_biases else self.weight_decay

    @property
    def lr(self):
        if self.model.endswith("50"):
            return 3e-5  # its first gradients are so large that a step of 1e-3 is chaotic in any precision
        return 1e-3 if self.optimizer == "sgd" else 2e-5

    @property
    def weight_decay(self):
        return {"sgd": 5e-4, "adam": 1e-3, "adamw": 10.0}[self.optimizer]

    def settings(self):
        common = {
            "threads": 2,
            "distributed": self.ranks > 1,
            "tf32": "false",
            "precision": self.precision,
            "model.name": ROOT / f"tests/fixtures/{self.model}.yaml" if self.is_narrow else self.model,
            "model.head": self.head,
            "model.freeze_bn": self.freeze_bn,
            "model.freeze": f"[{', '.join(self.freeze)}]",
            "data.image_size": list(self.size),
            "data.channels": self.channels,
            "data.mean": MEAN,
            "data.std": STD,
            "train.optimizer": self.optimizer,
            "train.label_smoothing": self.label_smoothing,
            "train.lr": self.lr,
            "train.weight_decay": self.weight_decay,
            "train.decay_biases": self.decay_biases,
            "memory.plan": "reuse",
        } | ({"train.clip_norm": self.clip_norm} if self.clip_norm else {})
        if self.head == "linear":
            return common | {"train.batch_size": BATCH, "data.classes": CLASSES}
        episode = {"episode.ways": WAYS, "episode.shots": SHOTS, "episode.queries": QUERIES}
        return common | episode | {"model.distance": self.distance, "model.scale": self.scale}

    def __str__(self):
        frozen = (
            ["frozen_bn"] * self.freeze_bn
            + ["frozen_layers"] * bool(self.freeze)
            + ["clipped"] * bool(self.clip_norm)
        )
        ranks = [f"{self.ranks}_ranks"] * (self.ranks > 1)
        return "-".join([self.model, self.head, self.optimizer, self.precision, *frozen, *ranks])


@dataclass
class Run:
    """One plan's records, by their kind and name. A name that comes each step has a list."""

    plan: str = ""
    steps: list = field(default_factory=list)
    records: dict = field(default_factory=dict)


def dumped_runs(case, plans, device, fault="sound"):
    settings = [f"{key}={value}" for key, value in (case.settings() | {"device": device}).items()]
    command = [BUILD / "tests/pytorch/dump_steps", str(case.steps), ",".join(plans), fault, *settings]
    if case.ranks > 1:
        # Straight into the launcher's pipe, since it would take far longer to pass so much on.
        past_launcher = ["sh", "-c", 'exec "$@" >/proc/$PPID/fd/1', "sh"]
        command = [ROOT / "tests/ranks/launch.sh", "-n", str(case.ranks), *past_launcher, *command]
    environment = os.environ | {
        "FSLTRAIN_CUDA_MODULE": str(STAND_IN),
        "FSLTRAIN_MPI_MODULE": str(MPI_MODULE),
        "STANDIN_CARDS": str(case.ranks),
    }
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        run, start, ranks = Run(), {}, {}
        while line := process.stdout.readline():
            label, count = line.decode().split()
            kind, name = label.split("/")
            values = torch.empty(int(count))
            assert process.stdout.readinto(values.numpy()) == 4 * int(count)
            if label == "batch/pixels":
                run.steps.append({"decision": []})
            if kind == "start":
                start[name] = values
            elif kind == "rank":
                ranks[name] = values.item()
            elif kind == "decision":
                run.steps[-1]["decision"].append(values)
            elif kind == "batch" or name == "loss":
                run.steps[-1][name] = values
            elif kind == "done":
                run.plan, run.records["start"], run.records["ranks"] = name, start, ranks
                yield run
                run = Run()
            else:
                run.records.setdefault(kind, {})[name] = values
    assert process.returncode == 0


class Guided(nn.Module):
    """A ReLU or a max-pool that decides as we did, for as long as `decisions` has any."""

    def __init__(self, own, decisions):
        super().__init__()
        self.own, self.decisions = own, decisions

    def forward(self, x):
        if not self.decisions:
            return self.own(x)
        ours = self.decisions.pop(0).reshape(x.shape[0], *x.shape[2:], -1).permute(0, 3, 1, 2)
        if isinstance(self.own, nn.MaxPool2d):
            window = (self.own.kernel_size, self.own.stride, self.own.padding)
            winners = nn.functional.max_pool2d(ours.contiguous(), *window, return_indices=True)[1]
            y = x.flatten(2).gather(2, winners.flatten(2)).reshape(winners.shape)
        else:
            y = torch.where(ours > 0, x, x * getattr(self.own, "negative_slope", 0))
        with torch.no_grad():
            worst = (y - self.own(x.clone())).abs().max() / x.square().mean().sqrt()
        assert worst <= NEAR_TIE, f"{self.own} decided otherwise, {worst:.1e} from a tie"
        return y


def reference_network(case, start, decisions):
    build = narrow_network if case.is_narrow else classifier
    network = build(case.model, case.size, case.channels, CLASSES if case.head == "linear" else 0)
    shapes = {name: value.shape for name, value in network.state_dict().items() if "num_batches" not in name}
    assert shapes.keys() == start.keys()
    network.load_state_dict(
        {name: start[name].reshape(shape) for name, shape in shapes.items()}, strict=False
    )
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.ReLU | nn.LeakyReLU | nn.MaxPool2d):
                setattr(parent, name, Guided(child, decisions))
    for name, parameter in network.named_parameters():
        parameter.requires_grad = not any(f"{name}.".startswith(f"{frozen}.") for frozen in case.freeze)
    return network.double().train(not case.freeze_bn)


def images_of(case, step):
    pixels = step["pixels"].double().reshape(-1, *case.size, case.channels).permute(0, 3, 1, 2)
    return ((pixels / 255 - MEAN) / STD).contiguous()


def reference_run(case, run):
    decisions = []
    network = reference_network(case, run.records["start"], decisions)
    trained = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[case.optimizer]
    momentum = {"momentum": 0.9} if case.optimizer == "sgd" else {}
    groups = [
        {"params": [value], "weight_decay": case.decay_of(name, value.ndim)}
        for name, value in trained.items()
    ]
    optimizer = kind(groups, lr=case.lr, **momentum)
    expected = {"loss": []}
    for step in run.steps:
        decisions += step["decision"]
        logits = network(images_of(case, step))
        assert not decisions
        if case.head == "proto":
            logits = case.scale * prototypical_logits(logits, WAYS, SHOTS, case.distance)
        loss = nn.functional.cross_entropy(
            logits, step["labels"].long(), label_smoothing=case.label_smoothing
        )
        optimizer.zero_grad()
        loss.backward()
        if case.clip_norm:
            assert nn.utils.clip_grad_norm_(trained.values(), case.clip_norm) > case.clip_norm
        optimizer.step()
        expected["loss"].append(loss.item())
        if "gradient" not in expected:
            expected["gradient"] = {
                name: parameter.grad.flatten().float() for name, parameter in trained.items()
            }
    expected["end"] = {name: value.flatten().float() for name, value in network.state_dict().items()}
    if not isinstance(network, nn.Sequential):
        network.reset_classifier(0)
    elif case.head == "linear":
        del network[-1]
    with torch.no_grad():
        features = network.eval()(images_of(case, run.steps[-1])[:-1])
    return expected | {"features": features.flatten()}


def first_gradient(case, run, name):
    """The optimiser's state after one step is the gradient, but for a factor and the weight decay."""
    moment = run.records["first_moment"][name]
    gradient = moment if case.optimizer == "sgd" else moment * 10
    decay = 0 if case.optimizer == "adamw" else case.decay_of(name, run.records["ranks"][name])
    return gradient - decay * run.records["start"][name]
