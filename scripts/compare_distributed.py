#!/usr/bin/env python3
"""One process beside several on this machine's CPU, in fsltrain and in PyTorch's DistributedDataParallel.

    scripts/compare_distributed.py standard224 episode84

Each process has one thread, and the batch is the config's, shared out. Memory is that of the process with the
largest share. PyTorch runs as in compare_pytorch.py. It needs torch, torchvision and mpirun.
"""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from compare_pytorch import MIB, SCRIPTS, TUNED_MALLOC, Comparison, Record, run_json


def ours(comparison: Comparison, ranks: int) -> Record:
    options = comparison.options
    with tempfile.TemporaryDirectory() as folder:
        settings = [f"train.steps={options.steps}", f"output={folder}/run", "distributed=true"]
        launcher = [*options.mpirun.split(), "-n", str(ranks)] if ranks > 1 else []
        command = [*launcher, options.fsltrain, "train", "--json", "--quiet", *comparison.arguments]
        run = run_json([*command, *(word for setting in settings for word in ("--set", setting))])
    stored = comparison.fsltrain("plan", "--ranks", str(ranks))["bytes_by_kind"]["stored"]
    return run | {"stored_bytes": stored}


def pytorch(comparison: Comparison, ranks: int) -> Record:
    job = json.dumps(comparison.job | {"steps": comparison.options.steps, "mode": "plain"})
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(ranks) as pool:
        worker = [sys.executable, str(SCRIPTS / "torch_ddp_worker.py"), job, f"{folder}/meeting"]
        environment = TUNED_MALLOC | {"GLOO_SOCKET_IFNAME": "lo"}
        runs = [pool.submit(run_json, [*worker, str(rank), str(ranks)], environment) for rank in range(ranks)]
        return [run.result() for run in runs][0]


RUNNERS = {"fsltrain": ours, "PyTorch": pytorch}


def print_rows(comparison: Comparison) -> None:
    options = comparison.options
    for name in options.only or RUNNERS:
        counts = (1, options.ranks)
        rounds = [[RUNNERS[name](comparison, ranks) for ranks in counts] for _ in range(options.rounds)]
        rounds.sort(key=lambda pair: float(pair[0]["step_seconds"] / pair[1]["step_seconds"]))
        median = rounds[len(rounds) // 2]
        alone = median[0]
        for ranks, figures in zip(counts, median, strict=True):
            cells = [
                comparison.name,
                name,
                str(ranks),
                f"{figures['step_seconds']:.3g}",
                f"{alone['step_seconds'] / figures['step_seconds']:.2f}×",
                f"{figures['stored_bytes'] / MIB:.0f}",
                f"{figures['stored_bytes'] / alone['stored_bytes']:.1%}",
                f"{figures['peak_bytes'] / MIB:.0f}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="+", help="as for compare_pytorch.py")
    parser.add_argument("--ranks", type=int, default=2, help="processes (default: %(default)s)")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="such as memory.plan=min"
    )
    parser.add_argument("--steps", type=int, default=5, help="the first is left out (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=1, help="show the round with the median speed-up")
    parser.add_argument("--only", action="append", choices=list(RUNNERS), help="leave the other out")
    parser.add_argument("--mpirun", default="mpirun", help="the launcher, with any options")
    parser.add_argument("--fsltrain", default=str(SCRIPTS.parent / "build/fsltrain"), help="the program")
    options = parser.parse_args()
    options.set = ["threads=1", "memory.plan=fast", *options.set, "device=cpu"]
    print("| job | run by | processes | step, s | speed | stored activations, MiB | of one's | peak, MiB |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |", flush=True)
    try:
        for workload in options.workloads:
            print_rows(Comparison(options, workload, "float32"))
    except (ValueError, OSError) as error:
        print(f"compare_distributed.py: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
