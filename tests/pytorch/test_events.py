"""TensorBoard's own reader finds metrics.csv in a run's event file."""

import csv
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

FSLTRAIN = Path(os.environ.get("FSL_BUILD_DIR", "build")).resolve() / "fsltrain"
TINY = Path(__file__).resolve().parents[1] / "fixtures" / "tiny.yaml"
TAGS = ["loss", "accuracy", "lr", "val_accuracy"]


def command(run, steps):
    settings = {
        "device": "cpu",
        "threads": 1,
        "output": run,
        "model": f"{{name: '{TINY}', head: linear}}",
        "data": "{train: random, val: random, classes: 3, image_size: 12}",
        "train": f"{{batch_size: 4, steps: {steps}, warmup: 5}}",
        "eval.every": 10**6,
    }
    sets = (f"--set={key}={value}" for key, value in settings.items())
    return [FSLTRAIN, "train", "--resume", "--quiet", *sets]


def rows_of(run):
    with open(run / "metrics.csv", newline="") as file:
        return list(csv.DictReader(file))


def open_reader(run):
    return EventAccumulator(str(run), size_guidance={"scalars": 0})


def assert_reads(reader, rows, tags):
    """The reader may be ahead of the rows."""
    reader.Reload()
    for tag in tags:
        expected = {int(row["step"]): float(row[tag]) for row in rows if row[tag]}
        events = [event for event in reader.Scalars(tag) if event.step <= int(rows[-1]["step"])]
        assert [event.step for event in events] == list(expected)
        assert [event.value for event in events] == pytest.approx(list(expected.values()), rel=1e-6)
        assert abs(events[0].wall_time - time.time()) < 600


def test_the_events_follow_a_run_through_a_kill_and_a_resume(tmp_path):
    run = tmp_path / "run"
    subprocess.run(command(run, 12), check=True)
    (run / "events.out.tfevents.fsltrain").unlink()  # as in a run of an earlier version

    # It takes steps that no checkpoint holds.
    with subprocess.Popen(command(run, 10**6)) as process:
        try:
            while len(rows_of(run)) < 40:
                assert process.poll() is None
                time.sleep(0.001)
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            watcher, rows = open_reader(run), rows_of(run)
            assert_reads(watcher, rows[:-1], [*TAGS, "seconds"])
        finally:
            process.kill()

    subprocess.run(command(run, len(rows) + 10), check=True)
    assert_reads(open_reader(run), rows_of(run), [*TAGS, "seconds"])
    assert_reads(watcher, rows_of(run), TAGS)
