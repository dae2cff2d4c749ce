#!/usr/bin/env python3
"""Peak memory and step time of the same jobs in fsltrain and in PyTorch, side by side, as one table.

    scripts/compare_pytorch.py standard224 fsl224 episode84 resnet50
    scripts/compare_pytorch.py configs/standard224.yaml --batch-sizes 16,64 --plans fast,min,320MiB
    scripts/compare_pytorch.py standard224 --batch-sizes 256 --set device=cuda \\
        --precisions bfloat16,float32 --pytorch plain,compiled

Each figure comes from a process of its own, with the same network, batch, threads and precision. PyTorch runs
channels_last, in 16 bits under autocast, on a GPU with cudnn.benchmark and a fused optimiser, and on the CPU
with malloc told to keep its pages, which spares it page faults. Its peak is its allocator's high-water mark,
with weights, optimiser state and the batch. Ours is the arena. Neither counts the program itself. It needs
torch, torchvision and timm, and for ONNX Runtime's row of --features, onnx and onnxruntime.
"""

import argparse
import importlib.util
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

SCRIPTS = Path(__file__).resolve().parent
TUNED_MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}
MIB = 1 << 20

# A config of configs/, and what is changed in it.
WORKLOADS = {
    "standard224": ("standard224", []),
    "fsl224": ("fsl224", []),
    "episode84": ("episode84", []),
    "resnet50": ("standard224", ["model.name=resnet50", "train.batch_size=16"]),
    "dinov2-small": ("standard224", ["model.name=dinov2-small", "train.batch_size=16"]),
    "convnext-tiny": ("standard224", ["model.name=convnext-tiny", "train.batch_size=16"]),
    "efficientnet-b0": ("standard224", ["model.name=efficientnet-b0", "train.batch_size=32"]),
    "mobilenetv3-large": ("standard224", ["model.name=mobilenetv3-large"]),
}
PYTORCH_ROWS = {"plain": "PyTorch", "checkpointed": "PyTorch, checkpointed", "compiled": "torch.compile"}

Record = dict[str, Any]


@dataclass
class Row:
    job: str
    runner: str
    figures: Record  # empty if it did not fit
    baseline: Record


class Comparison:
    def __init__(self, options: argparse.Namespace, workload: str, precision: str | None) -> None:
        config = Path(workload)
        settings: list[str] = []
        if workload in WORKLOADS:
            stem, settings = WORKLOADS[workload]
            config = SCRIPTS.parent / "configs" / f"{stem}.yaml"
        self.options, self.arguments = options, ["--config", str(config)]
        for setting in [*settings, *options.set, *([f"precision={precision}"] if precision else [])]:
            self.arguments += ["--set", setting]
        plan = self.fsltrain("plan", "--set", "memory.plan=reuse")  # the quickest to make
        self.name = f"{Path(workload).stem}, {plan['precision']}"
        self.job: Record = plan["job"] | {
            "model": plan["model"],
            "device": plan["device"],
            "images": plan["batch_size"],
            "precision": plan["precision"],
        }
        if self.job.pop("frozen"):
            raise ValueError(f"{config}: frozen layers are not compared; unset model.freeze and freeze_bn")

    def fsltrain(self, command: str, *arguments: str) -> Record:
        return run_json([self.options.fsltrain, command, "--json", "--quiet", *self.arguments, *arguments])

    def batches(self) -> list[tuple[str, str]]:
        if self.options.batch_sizes:
            return [("--batch-sizes", size) for size in self.options.batch_sizes.split(",")]
        if self.options.episodes:
            return [("--episodes", episode) for episode in self.options.episodes.split(",")]
        images, ways, shots = (self.job[key] for key in ("images", "ways", "shots"))
        return [
            ("--episodes", f"{ways}x{shots}x{images // ways - shots}")
            if ways
            else ("--batch-sizes", str(images))
        ]

    def ours(self, batch: tuple[str, str], plan: str) -> Record:
        choice = (
            ["--plans", plan] if plan.isalpha() else ["--plans", "budget", "--set", f"memory.budget={plan}"]
        )
        row: Record = self.fsltrain(
            "sweep", *batch, *choice, "--measure", "--steps", str(self.options.steps)
        )["rows"][0]
        return row if row["fits"] else {}

    def pytorch(self, batch: tuple[str, str], mode: str, tuned: bool = True) -> Record:
        ways, shots, queries = map(int, batch[1].split("x")) if batch[0] == "--episodes" else (0, 0, 0)
        images = ways * (shots + queries) or int(batch[1])
        job = self.job | {
            "images": images,
            "ways": ways,
            "shots": shots,
            "steps": self.options.steps,
            "mode": mode,
        }
        return run_json(
            [sys.executable, str(SCRIPTS / "torch_worker.py"), json.dumps(job)], TUNED_MALLOC if tuned else {}
        )

    def training_rows(self) -> Iterator[Row]:
        for batch in self.batches():
            job, first = f"{self.name}, {batch[1]}", None
            for mode in self.options.pytorch:
                figures = self.pytorch(batch, mode)
                first = figures if first is None else first
                yield Row(job, PYTORCH_ROWS[mode], figures, first)
            baseline = first or {}
            if self.options.untuned:
                yield Row(job, "PyTorch, untuned", self.pytorch(batch, "plain", tuned=False), baseline)
            for plan in self.options.plans.split(","):
                yield Row(job, f"fsltrain {plan}", self.ours(batch, plan), baseline)

    def embedding_seconds(self, run: str, image: Path, count: int) -> float:
        started = time.perf_counter()
        self.fsltrain("embed", "--weights", run, "--output", f"{run}/features.npy", *[str(image)] * count)
        return time.perf_counter() - started

    def feature_rows(self, images: int = 32) -> Iterator[Row]:
        """Ours is a long `embed` less a short one, so it includes decoding and leaves out starting."""
        job, batch = f"{self.name}, features of {images}", ("--batch-sizes", str(images))
        theirs = self.pytorch(batch, "features")
        yield Row(job, "PyTorch", theirs, theirs)
        if not all(importlib.util.find_spec(package) for package in ("onnx", "onnxruntime")):
            print("ONNX Runtime is left out; it needs the packages onnx and onnxruntime", file=sys.stderr)
        elif self.job["device"] == "cpu" and self.job["precision"] == "float32":
            yield Row(job, "ONNX Runtime", self.pytorch(batch, "onnx"), theirs)
        with tempfile.TemporaryDirectory() as folder:
            run, image = f"{folder}/run", Path(folder, "image.bmp")
            Image.effect_noise((self.job["width"], self.job["height"]), 60).convert("RGB").save(image)
            self.fsltrain("train", "--set", "train.steps=0", "--set", f"output={run}")
            batches = 4 * self.options.steps
            short, long = (self.embedding_seconds(run, image, images * count) for count in (1, 1 + batches))
        yield Row(job, "fsltrain embed", {"step_seconds": (long - short) / batches}, theirs)


def median_rows(rounds: list[list[Row]]) -> Iterator[Row]:
    """Each row as it was in the round of its median time."""

    def median(figures: list[Record]) -> Record:
        if not all(figures):
            return {}
        seconds = statistics.median_low(record["step_seconds"] for record in figures)
        return next(record for record in figures if record["step_seconds"] == seconds)

    for rows in zip(*rounds, strict=True):
        figures, baseline = median([row.figures for row in rows]), median([row.baseline for row in rows])
        yield Row(rows[0].job, rows[0].runner, figures, baseline)


def run_json(command: list[str], environment: dict[str, str] | None = None) -> Record:
    done = subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | (environment or {}), check=False)
    if done.returncode:
        raise ValueError(f"{' '.join(command[:2])} failed with status {done.returncode}")
    result: Record = json.loads(done.stdout)
    return result


def cells(row: Row) -> list[str]:
    if not row.figures:
        return [row.job, row.runner, "does not fit", "", "", "", ""]
    peak, resident, seconds = (
        row.figures.get(key) for key in ("peak_bytes", "measured_peak_bytes", "step_seconds")
    )
    return [
        row.job,
        row.runner,
        f"{peak / MIB:.0f}" if peak else "",
        f"{row.baseline['peak_bytes'] / peak:.2f}×" if peak and row.baseline else "",
        f"{resident / MIB:.0f}" if resident else "",
        f"{seconds:.4g}",
        f"{row.baseline['step_seconds'] / seconds:.2f}×" if row.baseline else "",
    ]


def pytorch_modes(text: str) -> list[str]:
    modes = text.split(",")
    if not set(modes) <= set(PYTORCH_ROWS):
        raise argparse.ArgumentTypeError(f"choose among {', '.join(PYTORCH_ROWS)}")
    return modes


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="+", help=f"{', '.join(WORKLOADS)}, or configs of built-in models")
    batches = parser.add_mutually_exclusive_group()
    batches.add_argument(
        "--batch-sizes", help="with the linear head, such as 6,64; by default the config's batch"
    )
    batches.add_argument("--episodes", help="with the prototypical head, such as 5x5x10,20x5x5")
    parser.add_argument("--plans", default="fast,balanced", help="plans or budgets (default: %(default)s)")
    parser.add_argument("--precisions", help="such as bfloat16,float32; by default the config's")
    parser.add_argument(
        "--pytorch",
        type=pytorch_modes,
        default="plain,checkpointed",
        help=f"its rows, of {', '.join(PYTORCH_ROWS)}; ratios are to the first (default: %(default)s)",
    )
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="such as device=cuda")
    parser.add_argument("--steps", type=int, default=6, help="the first is left out (default: %(default)s)")
    parser.add_argument(
        "--rounds",
        type=positive,
        default=1,
        help="let the rows take this many turns and give each one's median, for a machine whose speed drifts",
    )
    parser.add_argument("--untuned", action="store_true", help="add PyTorch with malloc as it comes")
    parser.add_argument("--features", action="store_true", help="compare embedding in place of training")
    parser.add_argument("--fsltrain", default=str(SCRIPTS.parent / "build/fsltrain"), help="the program")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    print("| job | run by | peak, MiB | less memory | process, MiB | step, s | speed |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |", flush=True)
    try:
        precisions = options.precisions.split(",") if options.precisions else [None]
        for workload, precision in itertools.product(options.workloads, precisions):
            comparison = Comparison(options, workload, precision)
            measure = comparison.feature_rows if options.features else comparison.training_rows
            rows = (
                measure()  # printed as they come
                if options.rounds == 1
                else median_rows([list(measure()) for _ in range(options.rounds)])
            )
            for row in rows:
                print(f"| {' | '.join(cells(row))} |", flush=True)
    except (ValueError, OSError) as error:
        print(f"compare_pytorch.py: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
