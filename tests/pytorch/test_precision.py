"""16-bit gradients against float64, beside PyTorch's own autocast.

Rounding to 16 bits flips many ReLUs, so neither side guides the reference here, and the errors are large for
both. Ours may be at most half again as large as autocast's. dump_steps itself fails if a recomputed value
differs in any bit from the first.
"""

import pytest
import torch
from steps import (
    PLANS,
    SHOTS,
    STAND_IN,
    THOROUGH,
    WAYS,
    Case,
    dumped_runs,
    first_gradient,
    images_of,
    prototypical_logits,
    reference_network,
)
from torch import nn

ALLOWED_RATIO = 1.5


def gradients_in_pytorch(case, run, precision=None):
    """In float64, or under autocast with GradScaler's search for a scale."""
    network = reference_network(case, run.records["start"], [])
    step = run.steps[0]
    images = images_of(case, step)
    if precision:
        network, images = network.float(), images.float()
    scale = 65536.0 if precision == torch.float16 else 1.0
    while True:
        network.zero_grad()
        with torch.autocast("cpu", precision, enabled=precision is not None):
            logits = network(images)
            if case.head == "proto":
                logits = case.scale * prototypical_logits(logits, WAYS, SHOTS, case.distance)
            loss = nn.functional.cross_entropy(logits, step["labels"].long())
        assert loss.isfinite()
        (loss * scale).backward()
        trained = [(name, value) for name, value in network.named_parameters() if value.requires_grad]
        gradients = {name: value.grad.flatten().double() / scale for name, value in trained}
        if all(gradient.isfinite().all() for gradient in gradients.values()):
            return gradients
        scale /= 2


def mean_and_worst_error(gradients, exact):
    """A gradient that is truly 0, as that of a bias before BatchNorm is, has no relative error."""
    typical = torch.stack([gradient.norm() for gradient in exact.values()]).median()
    names = [name for name, gradient in exact.items() if gradient.norm() > 1e-6 * typical]
    errors = torch.stack(
        [torch.dist(gradients[name].double(), exact[name]) / exact[name].norm() for name in names]
    )
    return errors.mean().item(), errors.max().item()


def compare(case, device, variant="sound", plans=PLANS):
    exact, numbers = None, {}
    for run in dumped_runs(case, plans, device, variant):
        if not exact:  # every plan starts from the same weights and batch
            exact = gradients_in_pytorch(case, run)
            autocast = gradients_in_pytorch(case, run, getattr(torch, case.precision))
            theirs = mean_and_worst_error(autocast, exact)
        ours = mean_and_worst_error({name: first_gradient(case, run, name) for name in exact}, exact)
        print(case, run.plan, "mean and worst:", ours, "beside autocast's", theirs)
        assert ours[0] <= ALLOWED_RATIO * theirs[0], run.plan
        assert ours[1] <= ALLOWED_RATIO * theirs[1], run.plan
        numbers[run.plan] = run.records["number"]
    assert tuple(numbers) == plans
    assert (numbers["min"]["recomputed_values"] > 0) != case.is_one_pass
    return numbers


BFLOAT16 = {"precision": "bfloat16", "steps": 1}
CASES = [
    Case("conv4", (34, 52), "proto", distance="squared", scale=0.1, channels=1, **BFLOAT16),
    Case("resnet18", (66, 45), "proto", **BFLOAT16),
    Case("resnet18", (66, 45), "linear", **BFLOAT16),
    Case("resnet18", (66, 45), "proto", freeze_bn=True, freeze=("conv1", "bn1", "layer1"), **BFLOAT16),
    Case("resnet12", (18, 33), "linear", **BFLOAT16),
    Case("narrow-vit", (12, 20), "proto", **BFLOAT16),
    Case("narrow-dinov2", (16, 12), "linear", **BFLOAT16),
    Case("narrow-mixed", (27, 18), "proto", **BFLOAT16),
]
WHOLE_NETWORKS = [
    Case("dinov2-small", (28, 42), "proto", **BFLOAT16),
    Case("convnext-tiny", (34, 67), "linear", **BFLOAT16),
    Case("efficientnet-b0", (66, 45), "linear", **BFLOAT16),
    Case("mobilenetv3-large", (66, 45), "linear", **BFLOAT16),
]
STAND_IN_CASES = [
    Case("conv4", (18, 35), head, distance="squared", scale=0.1, precision=precision, steps=1)
    for head in ("proto", "linear")
    for precision in ("bfloat16", "float16")
] + [
    Case(model, size, head, precision=precision, steps=1)
    for model, size in (("narrow-dinov2", (16, 12)), ("narrow-mixed", (27, 18)))
    for head, precision in (("proto", "bfloat16"), ("linear", "float16"))
]


@pytest.mark.parametrize("case", CASES + WHOLE_NETWORKS * THOROUGH, ids=str)
def test_every_plan_is_as_accurate_as_autocast(case):
    compare(case, "cpu")


@pytest.mark.parametrize(
    ("case", "unit"), [(CASES[0], "paired"), (CASES[2], "paired"), (CASES[0], "tiled")], ids=str
)
def test_so_are_products_in_bfloat16_on_their_stand_in(case, unit):
    numbers = compare(case, "cpu", unit, ("fast", "min"))
    assert numbers["fast"]["paired_directions"] == 3


def test_so_is_attention_on_the_stand_in_for_tiles():
    compare(CASES[6], "cpu", "tiled", ("fast", "min"))


@pytest.mark.skipif(not STAND_IN.exists(), reason="the GPU stand-in was not built")
@pytest.mark.parametrize("case", STAND_IN_CASES, ids=str)
def test_so_is_the_cuda_back_end_on_the_stand_in(case):
    compare(case, "cuda")
