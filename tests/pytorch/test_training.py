"""Training steps against PyTorch in float64.

One flipped ReLU moves a float32 gradient by far more than rounding does. So the reference takes our ReLU
masks and pool winners, and asserts that they differ from its own only at near ties.

The deep networks, and the stand-in, are slow and try few plans. With FSL_THOROUGH set they try them all.
"""

import pytest
import torch
from steps import PLANS, STAND_IN, THOROUGH, Case, dumped_runs, first_gradient, reference_run

TOLERANCE = 1e-3


def errors_of(case, run, expected):
    """The worst relative error of each kind, and the tensor that has it."""
    worst = {}

    def note(kind, name, ours, theirs, floor=0.0):
        error = (
            (torch.dist(ours, theirs.float()) / max(theirs.norm().item(), floor))
            .nan_to_num(nan=float("inf"))
            .item()
        )
        worst[kind] = max(worst.get(kind, (0, "")), (error, name))

    for index, step in enumerate(run.steps):
        note("loss", f"step {index + 1}", step["loss"], torch.tensor(expected["loss"][index]))
    assert run.records["first_moment"].keys() == expected["gradient"].keys()
    # Some gradients are exactly 0, such as that of a bias before BatchNorm. Those are held to a floor.
    norms = torch.stack([gradient.norm() for gradient in expected["gradient"].values()])
    for name, gradient in expected["gradient"].items():
        note("gradient", name, first_gradient(case, run, name), gradient, 1e-2 * norms.median().item())
    moves = torch.zeros(2)
    for name, ours in run.records["end"].items():
        theirs, start = expected["end"][name], run.records["start"][name]
        note("statistics" if "running" in name else "weights", name, ours, theirs)
        if name in expected["gradient"]:
            moves += torch.tensor([torch.dist(ours, theirs), torch.dist(theirs, start)]).square()
        elif "running" not in name or case.freeze_bn:
            assert torch.equal(ours, start), f"{name} is frozen, and changed"
    worst["movement"] = ((moves[0] / moves[1]).sqrt().nan_to_num(nan=float("inf")).item(), "all weights")
    note("features", "evaluation", run.records["evaluation"]["features"], expected["features"])
    return worst


def failures(errors):
    # The steps are small beside the weights, so how far they moved is checked too, less tightly: float32
    # rounds each weight, and Adam turns a gradient near 0 into a whole step either way.
    return {
        kind: worst
        for kind, worst in errors.items()
        if worst[0] > (3e-2 if kind == "movement" else TOLERANCE)
    }


def compare(case, plans, device):
    expected, seen = None, {}
    for run in dumped_runs(case, plans, device):
        # Most plans decide every tie alike, and then the previous plan's reference serves.
        if not expected or failures(errors := errors_of(case, run, expected)):
            expected = reference_run(case, run)
            errors = errors_of(case, run, expected)
        print(run.plan, {kind: f"{error:.1e}" for kind, (error, _) in errors.items()})
        assert not failures(errors), run.plan
        seen[run.plan] = run.records["number"]
    assert tuple(seen) == tuple(plans)
    return seen


CASES = [
    Case("conv4", (34, 52), "proto", "adam", "squared", 0.1, channels=1),
    Case("conv4", (34, 52), "linear", label_smoothing=0.1),
    Case("resnet18", (66, 45), "proto"),
    Case("resnet18", (66, 45), "linear", "adamw"),
    Case("resnet18-fsl", (13, 22), "proto", distance="cosine", scale=10),
    Case("resnet18-fsl", (13, 22), "linear"),
    Case("resnet12", (18, 33), "proto", label_smoothing=0.2),
    Case("resnet34", (66, 45), "proto", steps=2),
    Case("resnet50", (66, 45), "linear", steps=2),
    Case("resnet18", (66, 45), "proto", freeze_bn=True),
    Case("resnet18", (66, 45), "linear", freeze=("conv1", "bn1", "layer1", "layer3.0.conv2", "layer4.1.bn1")),
    Case("conv4", (34, 52), "linear", "adam", freeze_bn=True, freeze=("encoder.0", "fc")),
    Case("resnet18", (66, 45), "linear", freeze_bn=True),
    Case("narrow-vit", (12, 20), "proto"),
    Case("narrow-vit", (12, 20), "linear", "adamw", channels=1, label_smoothing=0.1, decay_biases=False),
    # On smaller images, chunks would save so little that no plan for AVX2 has a ragged one.
    Case("narrow-dinov2", (24, 20), "proto", "adamw", "cosine", 10, clip_norm=0.01, decay_biases=False),
    Case("narrow-dinov2", (24, 20), "linear", clip_norm=0.1),
    Case(
        "narrow-dinov2",
        (24, 20),
        "proto",
        freeze=("patch_embed", "cls_token", "pos_embed", "blocks.0.attn", "blocks.1.ls2"),
    ),
    Case("narrow-dinov2", (24, 20), "linear", freeze=("patch_embed", "pos_embed", "blocks")),
    Case("narrow-mixed", (27, 18), "proto"),
    Case("narrow-mixed", (27, 18), "linear", freeze_bn=True, decay_biases=False),
    Case("mobilenetv3-large", (66, 45), "linear", steps=1),
]
# Each is made of the blocks above, or has the other head there, so only a thorough run trains it.
WHOLE_NETWORKS = [
    Case("resnet12", (18, 33), "linear"),
    Case("resnet34", (66, 45), "linear", steps=2),
    # At scale 1 the first step amplifies rounding 45 times, and PyTorch's own float32 misses the tolerance.
    Case("resnet50", (66, 45), "proto", scale=0.1, steps=2),
    Case("dinov2-small", (28, 42), "proto", steps=1),
    Case("vit-small", (32, 48), "linear", steps=1),
    Case("convnext-tiny", (34, 67), "proto", steps=1),
    Case("efficientnet-b0", (66, 45), "proto", steps=1),
    Case("resnet18d", (66, 45), "linear", steps=1),
    Case("resnext50", (66, 45), "linear", steps=1),
    Case("seresnet50", (66, 45), "linear", steps=1),
    Case("wide-resnet50", (66, 45), "linear", steps=1),
    Case("dinov2-base", (28, 42), "linear", steps=1),
    Case("vit-base", (32, 48), "proto", steps=1),
]
STAND_IN_CASES = [
    Case("conv4", (18, 35), "proto", "adam", "squared", 0.1, channels=1, steps=2),
    Case("resnet18", (34, 20), "linear", steps=1, label_smoothing=0.1),
    Case("resnet18", (34, 20), "proto", freeze_bn=True, freeze=("conv1", "bn1", "layer4"), steps=1),
    Case("resnet18-fsl", (5, 9), "proto", distance="cosine", scale=10, steps=1),
    Case("resnet12", (16, 17), "proto", steps=1),
    Case("resnet34", (34, 20), "proto", steps=1),
    Case("resnet50", (34, 20), "linear", steps=1),
    Case("narrow-vit", (12, 20), "linear", steps=1),
    Case("narrow-dinov2", (16, 12), "proto", "adamw", steps=2, clip_norm=0.01, decay_biases=False),
    Case("narrow-dinov2", (16, 12), "linear", freeze=("patch_embed", "blocks.0"), steps=1),
    Case("narrow-mixed", (27, 18), "proto", steps=1),
    Case("narrow-mixed", (27, 18), "linear", freeze_bn=True, steps=1),
]


@pytest.mark.parametrize("case", CASES + WHOLE_NETWORKS * THOROUGH, ids=str)
def test_every_plan_trains_as_pytorch_does(case):
    deep = case.model in ("resnet34", "resnet50", "mobilenetv3-large")
    plans = compare(case, ("reuse", "balanced", "min") if deep and not THOROUGH else PLANS, "cpu")
    assert (plans["min"]["arithmetic_ratio"] == 1) == case.is_one_pass
    assert any(plan["ragged_passes"] > 0 for plan in plans.values())


@pytest.mark.skipif(not STAND_IN.exists(), reason="the GPU stand-in was not built")
@pytest.mark.parametrize("case", STAND_IN_CASES, ids=str)
def test_the_cuda_back_end_does_too_on_the_stand_in(case):
    plans = PLANS if case.model == "conv4" or case.is_narrow or THOROUGH else ("between",)
    compare(case, plans, "cuda")


def test_a_fault_in_batch_norms_backward_pass_is_caught():
    case = Case("resnet18", (66, 45), "proto", steps=1)
    (run,) = dumped_runs(case, ["fast"], "cpu", "faulty")
    assert errors_of(case, run, reference_run(case, run))["gradient"][0] > TOLERANCE
