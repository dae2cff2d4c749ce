"""Steps that several processes share, held to PyTorch on the whole batch as tightly as one process is.

The episode has 9 images and the batch 7, so the shares are uneven but for an episode on three processes.
dump_steps itself fails unless every process ends with the same bits.
"""

import shutil

import pytest
import torch
from steps import MPI_MODULE, STAND_IN, Case, dumped_runs, first_gradient, reference_run
from test_precision import ALLOWED_RATIO, gradients_in_pytorch, mean_and_worst_error
from test_training import TOLERANCE, compare, errors_of

pytestmark = pytest.mark.skipif(
    not MPI_MODULE.exists() or not shutil.which("mpirun"), reason="there is no MPI"
)
needs_nccl = pytest.mark.skipif(
    not (STAND_IN.parent / "nccl_count.so").exists(), reason="NCCL's stand-in was not built"
)
PLANS = ("fast", "balanced", "min")
CASES = [
    Case("resnet18", (66, 45), "proto", steps=2, ranks=2),
    Case("resnet18", (66, 45), "linear", steps=2, ranks=3),
    Case("conv4", (34, 52), "proto", "adam", "squared", 0.1, ranks=3),
    Case("conv4", (34, 52), "linear", label_smoothing=0.1, ranks=2),
    Case("conv4", (34, 52), "linear", "adam", freeze_bn=True, freeze=("encoder.0",), ranks=3),
    Case("narrow-dinov2", (16, 12), "proto", clip_norm=0.01, freeze=("blocks.0",), ranks=2),
    Case("narrow-vit", (12, 20), "linear", clip_norm=0.1, ranks=2),
    Case("narrow-mixed", (27, 18), "proto", ranks=2),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_processes_train_as_pytorch_does_alone(case):
    compare(case, PLANS, "cpu")


def test_so_do_the_other_plans():
    case = Case("conv4", (34, 52), "proto", "adam", "squared", 0.1, channels=1, ranks=2)
    compare(case, ("naive", "inplace", "reuse", "between"), "cpu")


@needs_nccl
@pytest.mark.parametrize("head", ["proto", "linear"])
def test_so_do_two_cards_of_the_stand_in(head):
    compare(Case("conv4", (18, 35), head, "sgd", "squared", 0.1, channels=1, steps=2, ranks=2), PLANS, "cuda")


@needs_nccl
@pytest.mark.parametrize("head", ["proto", "linear"])
def test_and_so_they_train_a_transformer(head):
    compare(Case("narrow-dinov2", (16, 12), head, clip_norm=0.01, steps=2, ranks=2), PLANS, "cuda")


@pytest.mark.parametrize(
    ("precision", "device"), [("bfloat16", "cpu"), pytest.param("float16", "cuda", marks=needs_nccl)]
)
def test_16_bits_are_as_accurate_as_autocast(precision, device):
    """The scale makes float16 overflow at first, and all the processes must then drop the step."""
    case = Case("conv4", (18, 35), "proto", "sgd", "squared", 1, precision=precision, steps=1, ranks=3)
    (run,) = dumped_runs(case, ["balanced"], device)
    exact = gradients_in_pytorch(case, run)
    theirs = mean_and_worst_error(gradients_in_pytorch(case, run, getattr(torch, precision)), exact)
    ours = mean_and_worst_error({name: first_gradient(case, run, name) for name in exact}, exact)
    assert ours[0] <= ALLOWED_RATIO * theirs[0]
    assert ours[1] <= ALLOWED_RATIO * theirs[1]
    assert (run.records["number"]["skipped_steps"] > 0) == (precision == "float16")


def test_statistics_that_stay_local_are_caught():
    case = Case("conv4", (34, 52), "proto", "sgd", "squared", 0.1, steps=1, ranks=2)
    (sound,) = dumped_runs(case, ["fast"], "cpu")
    (faulty,) = dumped_runs(case, ["fast"], "cpu", "local_statistics")
    errors = errors_of(case, faulty, reference_run(case, sound))
    assert errors["gradient"][0] > TOLERANCE
    assert errors["statistics"][0] > TOLERANCE
