"""The library inside another program: signals, threads, forks, exits, other libraries, and the examples."""

import json
import os
import signal
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from library_files import BUILD, CPU, LINEAR, PICTURES, ROOT, TINY, TRAINING

import fsltrain

THOROUGH = "FSL_THOROUGH" in os.environ


def test_ctrl_c_stops_a_run_and_saves_it(tmp_path):
    job = TRAINING | {"train.steps": 10**6, "eval.every": 10**6, "output": tmp_path}
    timer, steps = threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)), []

    def on_step(step):
        steps.append(step["step"])
        if len(steps) == 1:
            timer.start()  # its thread can run only if the interpreter is free

    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt, match=r"Step \d+ is saved"):
        fsltrain.train(settings=job, on_step=on_step)
    signal.signal(signal.SIGINT, inherited)
    resumed = []
    fsltrain.train(settings=job | {"train.steps": steps[-1] + 3}, resume=True, on_step=resumed.append)
    assert resumed[0]["step"] - steps[-1] in (1, 2)


def test_threads_may_share_a_classifier_while_it_changes(classifier, photos):
    expected = classifier.predict(photos)
    far_from_all = np.full((5, 5, 3), 255, np.uint8)

    def work(number):
        classifier.enroll([far_from_all], [f"a{number}"])  # it takes the first label
        labels = classifier.predict(photos)
        classifier.remove(f"a{number}")
        return labels

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(40))) == [expected] * 40


def in_child(work):
    """Whether it is true there."""
    child = os.fork()
    if child == 0:
        try:
            signal.alarm(120)
            os._exit(0 if work() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_after_a_fork_it_works_or_says_why_not(folder, photos):
    with pytest.warns(fsltrain.Warning):
        classifier = fsltrain.Classifier(
            folder / "backbone.safetensors", settings=CPU | {"data.image_size": 128}
        )
    expected = classifier.embed(photos)

    def works_on_two_threads():
        same = np.array_equal(classifier.embed(photos), expected)
        threads = len(os.listdir("/proc/self/task"))
        classifier.close()
        return same and threads >= 2

    assert in_child(works_on_two_threads)

    trainer = fsltrain.Trainer(settings=TINY | {"train.batch_size": 2})
    pixels, inside, may_leave = np.zeros((2, 20, 28, 3), np.uint8), threading.Event(), threading.Event()

    def loss(features):
        inside.set()
        may_leave.wait()
        return 0, features

    def says_why_not():
        with pytest.raises(fsltrain.Error, match="in use when the process forked"):
            trainer.embed(pixels)
        return True

    with ThreadPoolExecutor(1) as pool:
        step = pool.submit(trainer.step, pixels, loss)
        assert inside.wait(120)
        said = in_child(says_why_not)
        may_leave.set()
    assert said and step.result() == 0


def test_python_may_exit_while_daemon_threads_are_in_calls(folder):
    """One works, one waits in its loss for ever, and one is started by a late exit handler."""
    script = f"""
import atexit, ctypes, sys, threading, numpy
def start(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
atexit.register(lambda: start(lambda: print(*idle.classes)).join())
import fsltrain
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.sleep, ctypes.c_void_p(2), None)  # so that a thread left at work would call back
busy, idle = (fsltrain.Classifier(sys.argv[1], settings={CPU}) for _ in range(2))
trainer = fsltrain.Trainer(settings={CPU} | {{"model.weights": sys.argv[1], "train.batch_size": 2}})
ready = threading.Barrier(3)
class Images(list):
    def __iter__(self):
        yield from [numpy.zeros((2000, 2000), "uint8")] * 3000
        ready.wait()
start(busy.predict, Images())
start(trainer.step, numpy.zeros((2, 20, 28, 3), "uint8"), lambda _: (ready.wait(), ready.wait()))
ready.wait()
libc.usleep(300_000)
"""
    command = [sys.executable, "-c", script, folder / "classifier.safetensors"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout, done.stderr) == (0, "ant bee cat\n", "")


def test_memory_stays_flat(photos):
    """The network is tiny, so that the calls are nearly all overhead."""
    calls = 100_000 if THOROUGH else 2_000
    script = f"""
import os, sys, fsltrain, numpy
classifier = fsltrain.Classifier(sys.argv[1], settings={{"device": "cpu", "threads": 1}})
images = [numpy.zeros((9, 9, 3), "uint8")], [open(sys.argv[2], "rb").read()]
classifier.enroll(images[0], ["kept"])
def resident_after(calls):
    for _ in range(calls // 5):
        classifier.enroll(images[0], ["new"])
        classifier.predict(images[1])
        classifier.scores(images[0])
        classifier.remove("new")
        try:
            classifier.embed([b"no image"])
        except fsltrain.Error:
            pass
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
print(-resident_after(1000) + resident_after({calls}))
"""
    growth = int(subprocess.check_output([sys.executable, "-c", script, LINEAR, photos[0]]))
    print(f"{growth} bytes in {calls} calls")
    assert growth < 512 << 10


def test_a_locale_with_decimal_commas_changes_nothing(tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de"], check=True)
    job = {key: str(value) for key, value in TRAINING.items()} | {"train.steps": 1, "train.lr": 0.25}
    script = f"""
import locale, fsltrain
locale.setlocale(locale.LC_ALL, "de")
fsltrain.train(settings={job | {"output": "run"}}, on_step=lambda step: print(locale.str(step["lr"])))
print(locale.str(0.5))
"""
    environment = os.environ | {"LOCPATH": str(tmp_path)}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=environment, cwd=tmp_path, text=True
    )
    assert printed.split() == ["0,25", "0,5"]
    assert ",0.25," in (tmp_path / "run/metrics.csv").read_text()


@pytest.mark.parametrize("order", ["fsltrain, torch, cv2, PIL.Image", "torch, cv2, PIL.Image, fsltrain"])
def test_it_lives_with_pytorch_pillow_and_opencv(folder, order):
    script = f"""
import {order}, sys
classifier = fsltrain.Classifier(sys.argv[1], settings={CPU})
for path in sys.argv[2:]:
    decoded = cv2.imread(path)[..., ::-1]
    features = classifier.embed([path, decoded, PIL.Image.open(path), torch.tensor(decoded.copy())])
    assert (features == features[0]).all(), path
"""
    paths = [PICTURES / "colour" / name for name in ("rgb.png", "baseline.jpg", "rgb.tiff")]
    subprocess.run([sys.executable, "-c", script, folder / "classifier.safetensors", *paths], check=True)


def test_the_service_example_enrolls_while_it_answers(folder, photos):
    command = [sys.executable, ROOT / "examples/service.py", folder / "classifier.safetensors", "0"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            port = int(server.stdout.readline().split()[-1])

            def post(path, image):
                return json.load(direct.open(f"http://127.0.0.1:{port}{path}", Path(image).read_bytes()))

            with ThreadPoolExecutor(2) as pool:
                labels = pool.map(post, ["/label"] * len(photos), photos)
                assert "new dog" in post("/enroll/new%20dog", PICTURES / "clear/alpha.png")["classes"]
                assert [row["label"] for row in labels] == [path.parent.name for path in photos]
            assert post("/label", PICTURES / "clear/alpha.png") == {"label": "new dog"}
            with pytest.raises(urllib.error.HTTPError, match="400"):
                post("/label", PICTURES / "bad-body/cut.png")
        finally:
            server.terminate()


def test_the_c_example_builds_against_an_installation_in_both_ways(folder, photos, tmp_path):
    subprocess.run(
        ["cmake", "--install", BUILD, "--component", "program", "--prefix", tmp_path / "usr"], check=True
    )
    build = [ROOT / "tests/package/build_example.sh", tmp_path / "usr", tmp_path]
    subprocess.run(build, check=True)
    for example in ("by-pkg-config", "by-cmake/label"):
        lines = subprocess.check_output(
            [tmp_path / example, folder / "classifier.safetensors", *photos], text=True
        )
        assert [line.split("\t")[1] for line in lines.splitlines()] == [path.parent.name for path in photos]
