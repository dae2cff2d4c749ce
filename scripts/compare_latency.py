#!/usr/bin/env python3
"""Times the labelling of one decoded image beside ONNX Runtime on our export, and prints a table.

    compare_latency.py CLASSIFIER...

It needs the fsltrain package and onnxruntime. ONNX Runtime is given its input already as floats, so only our
time includes reading the pixels. The two take turns in short bursts, and each figure is a median.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

import fsltrain

BURST = 5
REST_SECONDS = 0.1  # for the other's threads to stop spinning


def medians(works: list[Callable[[], object]], rounds: int) -> list[float]:
    seconds: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, own in zip(works, seconds, strict=True):
            time.sleep(REST_SECONDS)
            work()
            for _ in range(BURST):
                started = time.perf_counter()
                work()
                own.append(time.perf_counter() - started)
    return [statistics.median(own) for own in seconds]


def compare(weights: Path, threads: int, rounds: int, exported: Path) -> list[float]:
    """Our time to label, ONNX Runtime's, and our time to enroll an image and then label one."""
    classifier = fsltrain.Classifier(weights, settings={"device": "cpu", "threads": threads})
    classifier.export(exported)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(exported, options, ["CPUExecutionProvider"])
    (declared,) = session.get_inputs()
    _, channels, height, width = declared.shape
    image = np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8)
    feed = {declared.name: np.ascontiguousarray(image.transpose(2, 0, 1)[None] / 255, np.float32)}
    np.testing.assert_allclose(classifier.scores([image]), session.run(["scores"], feed)[0], atol=1e-3)

    def enroll_and_label() -> None:
        classifier.enroll([image], ["new"])
        classifier.predict([image])

    labelling = medians([lambda: classifier.predict([image]), lambda: session.run(["scores"], feed)], rounds)
    return labelling + medians([enroll_and_label], 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("classifiers", nargs="+", type=Path)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=8)
    options = parser.parse_args()
    print(
        f"| classifier | threads | fsltrain, ms | ONNX Runtime {onnxruntime.__version__} | enroll and label |"
    )
    print("| --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        for weights in options.classifiers:
            for threads in options.threads:
                seconds = compare(weights, threads, options.rounds, Path(folder, "classifier.onnx"))
                cells = " | ".join(f"{1000 * each:.1f}" for each in seconds)
                print(f"| {weights.stem} | {threads} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
