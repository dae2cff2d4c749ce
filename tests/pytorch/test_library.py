"""The Python package against the program, and the examples that label."""

import io
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import urllib.request
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD, ROOT
from PIL import Image, ImageSequence
from safetensors import safe_open

import fsltrain

PICTURES = ROOT / "tests/data/fixtures"
LINEAR = ROOT / "tests/fixtures/format1/model.safetensors"
TINY = {"model.name": ROOT / "docs/tiny.yaml", "data.image_size": [20, 28], "device": "cpu", "threads": 2}
TRAINING = TINY | {"data.train": "glyphs", "model.head": "linear", "train.batch_size": 8, "eval.episodes": 2}
CPU = {"device": "cpu", "threads": 2}
THOROUGH = "FSL_THOROUGH" in os.environ
# Pillow cannot open the first, and takes the second to be wholly transparent.
BEYOND_PILLOW = {"three-bands.tiff", "unused-alpha.bmp"}


def program(*arguments, settings=CPU, status=0):
    sets = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    done = subprocess.run([BUILD / "fsltrain", *arguments, *sets, "--json"], capture_output=True)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def predicted(weights, paths, classes, *options, settings=CPU):
    """The program's scores, in the order of `classes`."""
    top = ("--top", str(len(classes)))
    rows = program("predict", "--weights", weights, *top, *options, *paths, settings=settings)["predictions"]
    scores = {(row["path"], row["label"]): row["score"] for row in rows}
    return np.array([[scores[str(path), name] for name in classes] for path in paths])


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=2e-4, atol=1e-6, equal_nan=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Photos of three classes, a backbone, and the classifier that the program makes of them."""
    folder = tmp_path_factory.mktemp("library")
    random = np.random.default_rng(0)
    for name in ("ant", "bee", "cat"):
        (folder / "photos" / name).mkdir(parents=True)
        tint = random.uniform(0, 150, 3)
        for index in range(3):
            pixels = tint + random.uniform(0, 100, (30 + index, 41, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(folder / f"photos/{name}/{index}.png")
    fsltrain.Trainer(settings=TINY | {"model.scale": 30}).save(folder / "backbone.safetensors")
    files = "--weights", folder / "backbone.safetensors", "--output", folder / "classifier.safetensors"
    program("enroll", *files, "--support", folder / "photos")
    return folder


@pytest.fixture
def photos(folder):
    return sorted(folder.glob("photos/*/*.png"))


@pytest.fixture
def classifier(folder):
    return fsltrain.Classifier(folder / "classifier.safetensors", settings=CPU)


def test_the_names_are_a_promise():
    def public(owner):
        return {name for name in dir(owner) if not name.startswith("_")}

    assert set(fsltrain.__all__) == {"Classifier", "Error", "Trainer", "Warning", "plan", "sweep", "train"}
    labelling = {"classes", "distances", "embed", "predict", "scores"}
    assert public(fsltrain.Classifier) == labelling | {"close", "enroll", "export", "remove", "save"}
    assert public(fsltrain.Trainer) == {"close", "embed", "peak_bytes", "save", "step", "width"}


@pytest.mark.parametrize("extra", [{}, {"data.channels": 1, "data.resize": "crop", "eval.flip": True}])
def test_paths_bytes_and_pillow_images_score_as_predict_does(folder, photos, tmp_path, extra):
    fsltrain.Trainer(settings=TINY | {"model.scale": 30} | extra).save(tmp_path / "w.safetensors")
    classifier = fsltrain.Classifier(tmp_path / "w.safetensors", settings=CPU)
    classifier.enroll(photos, [path.parent.name for path in photos])
    paths = [
        path
        for kind in ("colour", "clear", "grey", "bilevel", "photos")
        for path in (PICTURES / kind).iterdir()
    ]
    expected = predicted(
        tmp_path / "w.safetensors", paths, classifier.classes, "--support", folder / "photos"
    )
    assert expected.std(axis=0).min() > 1e-3
    scores = classifier.scores(paths)
    assert scores.dtype == np.float32
    assert_close(scores, expected)
    assert classifier.predict(paths) == [classifier.classes[best] for best in expected.argmax(1)]
    assert np.array_equal(classifier.scores([path.read_bytes() for path in paths]), scores)
    assert {path.name for path in paths} > BEYOND_PILLOW
    rows = [row for row, path in enumerate(paths) if path.name not in BEYOND_PILLOW]
    images = [Image.open(paths[row]) for row in rows]
    assert_close(classifier.scores(images), expected[rows])
    # By now Pillow has loaded them, and has turned a TIFF upright by itself.
    assert_close(classifier.scores(images), expected[rows])
    assert_close(classifier.scores([image.copy() for image in images]), expected[rows])


def test_pillow_images_of_more_than_8_bits_follow_the_range(folder):
    settings = CPU | {"data.range": [0, 1020]}
    classifier = fsltrain.Classifier(folder / "backbone.safetensors", settings=settings)
    grey = np.random.default_rng(2).integers(0, 256, (30, 41), np.uint8)
    images = [Image.fromarray((4.0 * grey).astype(kind)) for kind in ("<u2", ">u2", "i4", "f4")]
    assert [image.mode for image in images] == ["I;16", "I;16B", "I", "F"]
    assert np.array_equal(classifier.embed(images), classifier.embed([grey] * 4))


def test_arrays_of_any_strides_score_as_their_files_do(classifier, tmp_path):
    block = np.random.default_rng(1).integers(0, 256, (50, 60, 4), np.uint8)
    arrays = [
        block,
        block[..., :3],
        block[::-1, ::-2, 2::-1],
        block[..., :2],
        block[..., 1],
        block[..., 1].T,
        np.asfortranarray(block[..., :3]),
        np.broadcast_to(block[0, :, :3], (9, 60, 3)),
    ]
    paths = [tmp_path / f"{index}.png" for index in range(len(arrays))]
    for array, path in zip(arrays, paths, strict=True):
        Image.fromarray(np.ascontiguousarray(array)).save(path)
    assert np.array_equal(classifier.embed(arrays), classifier.embed(paths))
    assert np.array_equal(classifier.embed(np.stack([block, block])), classifier.embed(paths[:1] * 2))


@pytest.mark.parametrize("method", ["prototype", "whitened", "logistic", "tim"])
def test_a_classifier_that_was_changed_is_one_that_was_enrolled_so(folder, photos, tmp_path, method):
    settings = CPU | {"eval.method": method}
    classifier = fsltrain.Classifier(folder / "classifier.safetensors", settings=settings)
    classifier.scores(photos)
    classifier.remove("ant")
    classifier.enroll([PICTURES / "colour/rgb.png"], ["zebra"])
    assert classifier.scores(photos[:4]).shape == (4, 3)
    classifier.enroll([np.asarray(Image.open(path)) for path in photos[:3]], ["ant"] * 3)
    classifier.remove("zebra")
    assert classifier.classes == ["ant", "bee", "cat"]
    expected = predicted(folder / "classifier.safetensors", photos, classifier.classes, settings=settings)
    assert_close(classifier.scores(photos), expected)
    classifier.save(tmp_path / "saved.safetensors")
    assert_close(predicted(tmp_path / "saved.safetensors", photos, classifier.classes), expected)


def test_an_export_gives_its_scores_and_distances(classifier, photos, tmp_path):
    import onnxruntime

    classifier.export(tmp_path / "c.onnx", resize=True)
    image = np.asarray(Image.open(photos[0]))
    scores, distances = onnxruntime.InferenceSession(tmp_path / "c.onnx").run(
        ["scores", "distances"], {"image": image}
    )
    np.testing.assert_allclose(scores, classifier.scores([image]), atol=1e-2)
    np.testing.assert_allclose(distances, classifier.distances([image]), atol=1e-3)


def test_an_iterator_may_use_one_buffer_for_all_its_images(classifier, tmp_path):
    frames = np.random.default_rng(3).integers(0, 256, (5, 20, 28, 3), np.uint8)

    def camera():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[:] = frame
            yield buffer

    first, *rest = map(Image.fromarray, frames)
    first.save(tmp_path / "pages.tiff", save_all=True, append_images=rest)
    pages = ImageSequence.Iterator(Image.open(tmp_path / "pages.tiff"))
    for images in (camera(), pages):
        assert np.array_equal(classifier.embed(images), classifier.embed(frames))


def test_a_linear_head_labels_until_examples_are_enrolled(photos):
    classifier = fsltrain.Classifier(LINEAR, settings=CPU)
    features, scores = classifier.embed(photos), classifier.scores(photos)
    assert_close(scores, predicted(LINEAR, photos, classifier.classes))
    known, lost = classifier.classes[:2]
    with pytest.warns(fsltrain.Warning, match=f"such as '{lost}', are no longer given"):
        classifier.enroll(photos[2:4], [known, "cafe\u0301"])
    assert classifier.predict(photos[2:4]) == [known, "caf\u00e9"]
    assert np.array_equal(classifier.embed(photos), features)
    for label in classifier.classes:
        classifier.remove(label)
    assert np.array_equal(classifier.scores(photos), scores)


@pytest.mark.filterwarnings("ignore:.*no longer given")
@pytest.mark.parametrize("has_head", [False, True])
def test_a_file_that_is_overwritten_leaves_its_open_classifier_alone(folder, photos, tmp_path, has_head):
    weights = LINEAR if has_head else folder / "classifier.safetensors"
    live = shutil.copyfile(weights, tmp_path / "live")
    classifier = fsltrain.Classifier(live, settings=CPU)
    live.write_bytes(bytes(live.stat().st_size))
    assert_close(classifier.scores(photos), predicted(weights, photos, classifier.classes))

    (tmp_path / "more/dog").mkdir(parents=True)
    classifier.enroll([shutil.copy(PICTURES / "colour/rgb.png", tmp_path / "more/dog")], ["dog"])
    classifier.save(tmp_path / "ours")
    classifier.export(tmp_path / "ours.onnx")
    program("enroll", "--weights", weights, "--support", tmp_path / "more", "--output", tmp_path / "theirs")
    ours, theirs = (safe_open(tmp_path / name, "np") for name in ("ours", "theirs"))
    names = theirs.keys()
    assert ours.keys() == names
    for name in names:
        assert_close(ours.get_tensor(name), theirs.get_tensor(name))
    passing = {"fsltrain.checksum": ""}
    assert ours.metadata() | passing == theirs.metadata() | passing
    program("export", "--weights", tmp_path / "ours", "--output", tmp_path / "theirs.onnx")
    assert (tmp_path / "ours.onnx").read_bytes() == (tmp_path / "theirs.onnx").read_bytes()


def test_inputs_are_spared_after_the_working_directory_changes(folder, tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    for path in ("w", "other/w"):
        shutil.copy(folder / "backbone.safetensors", tmp_path / path)
    (tmp_path / "job.yaml").write_text("device: cpu")
    monkeypatch.chdir(tmp_path)
    classifier = fsltrain.Classifier("w", "job.yaml")
    trainer = fsltrain.Trainer("job.yaml", {"model.weights": "w"})
    monkeypatch.chdir("other")
    for write in (classifier.export, trainer.save):
        with pytest.raises(fsltrain.Error, match="would overwrite .*; give the path of a new file"):
            write("../w")
        with pytest.raises(fsltrain.Error, match=r"an input \(`config`\)"):
            write("../job.yaml")
        write("w")
    assert (tmp_path / "w").read_bytes() == (folder / "backbone.safetensors").read_bytes()


def test_a_warning_that_is_raised_enrolls_nothing(classifier, photos):
    with warnings.catch_warnings(action="error"), pytest.raises(fsltrain.Warning, match="already held"):
        classifier.enroll(photos[:1], ["dog"])
    assert classifier.classes == ["ant", "bee", "cat"]


def test_only_a_classifiers_own_file_may_be_saved_over(folder, photos, tmp_path):
    for name in ("backbone", "classifier"):
        shutil.copy(folder / f"{name}.safetensors", tmp_path / name)
    classifier = fsltrain.Classifier(tmp_path / "backbone", settings=CPU)
    classifier.enroll(photos[:1], ["ant"])
    with pytest.raises(fsltrain.Error, match="would overwrite"):
        classifier.save(tmp_path / "backbone")
    classifier = fsltrain.Classifier(tmp_path / "classifier", settings=CPU)
    with pytest.warns(fsltrain.Warning, match="already held 1 .* under 'ant'") as caught:
        classifier.enroll([photos[0].read_bytes()], ["dog"])
    assert caught[0].filename == __file__
    classifier.save(tmp_path / "classifier")
    assert fsltrain.Classifier(tmp_path / "classifier").classes == ["ant", "bee", "cat", "dog"]


def test_mistakes_give_clear_errors_and_change_nothing(folder, classifier, photos, capfd):
    before = classifier.scores(photos)
    image = np.zeros((9, 9, 3), np.uint8)
    cut = photos[0].read_bytes()[:200]
    mistakes = {
        r"images\[0\] is float64, and must be uint8": lambda: classifier.embed([image / 255]),
        r"images\[1\] must be a path, .* not NoneType": lambda: classifier.embed([image, None]),
        r"\[3, 9, 9\].*put the channels last": lambda: classifier.embed([image.transpose(2, 0, 1)]),
        r"is \[1, 9, 9, 3\], and must be": lambda: classifier.embed([image[None]]),
        "it has no pixels": lambda: classifier.embed([image[:0]]),
        "over the limit": lambda: classifier.embed([np.broadcast_to(image[0, 0], (70000, 2, 3))]),
        r"not ndarray; for one, write \[image\]": lambda: classifier.predict(image),
        "one image or 3 grey ones": lambda: classifier.predict(image.transpose(2, 0, 1)),
        "images must be a sequence of images, not set": lambda: classifier.predict(set(photos)),
        "for each image, not set": lambda: classifier.enroll([image, image], {"x", "y"}),
        "for each image, not dict": lambda: classifier.enroll(["a.png"], {"a.png": "x"}),
        r"not str; for one": lambda: classifier.predict("cat.jpg"),
        r"images\[1\]: this PNG is damaged": lambda: classifier.enroll([image, cut], ["x", "y"]),
        r"images\[2\]: this PNG is damaged": lambda: classifier.scores([image, image, cut]),
        r"images\[0\]: Pillow cannot read it": lambda: classifier.embed([Image.open(io.BytesIO(cut))]),
        "TIFF is damaged": lambda: classifier.embed([(PICTURES / "bad-body/garbled.tiff").read_bytes()]),
        "it has no bytes": lambda: classifier.embed([b""]),
        "absent.jpg: cannot open it": lambda: classifier.embed(["absent.jpg"]),
        "null character": lambda: classifier.embed([f"{photos[0]}\0"]),
        "1 images and 2 labels": lambda: classifier.enroll([image], ["x", "y"]),
        r"labels\[0\] must be a str, not int": lambda: classifier.enroll([image], [1]),
        "labels must be a sequence": lambda: classifier.enroll([image], "x"),
        "did you mean 'cat'": lambda: classifier.remove("cats"),
        "cannot be copied or pickled": lambda: pickle.dumps(classifier),
        "knows no classes": lambda: fsltrain.Classifier(folder / "backbone.safetensors").predict([image]),
        "give a dict as settings=": lambda: fsltrain.plan({"seed": 1}),
        "data.image_size": lambda: fsltrain.plan(settings={"data.imagesize": 1}),
        "seed must be a number, a text or a list": lambda: fsltrain.plan(settings={"seed": object()}),
        "under mpirun": lambda: fsltrain.train(settings={"distributed": True}),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(fsltrain.Error, match=message) as caught:
            mistake()
        assert caught.value.status == 2
    assert np.array_equal(classifier.scores(photos), before)
    assert classifier.scores([]).shape == (0, 3)
    classifier.close()
    classifier.close()
    with pytest.raises(fsltrain.Error, match="this Classifier is closed"):
        classifier.predict(photos)
    assert capfd.readouterr() == ("", "")


def without_free_memory(value):
    """That changes from moment to moment."""
    if isinstance(value, dict):
        passing = ("free", "room", "largest", "limit")
        return {
            key: without_free_memory(value[key]) for key in value if not any(word in key for word in passing)
        }
    return [without_free_memory(item) for item in value] if isinstance(value, list) else value


def test_plan_sweep_and_train_give_the_commands_json(tmp_path):
    for name in ("plan", "sweep"):
        ours = getattr(fsltrain, name)(settings=TRAINING)
        assert without_free_memory(ours) == without_free_memory(program(name, settings=TRAINING))
    steps, job = [], TRAINING | {"train.steps": 3}
    ours = fsltrain.train(settings=job | {"output": tmp_path / "ours"}, on_step=steps.append)
    theirs = program("train", settings=job | {"output": tmp_path / "theirs"})
    assert ours.keys() == theirs.keys() and ours["loss"] == theirs["loss"] == pytest.approx(steps[-1]["loss"])
    assert [step["step"] for step in steps] == [1, 2, 3]

    too_small = job | {"memory.budget": "1KiB", "output": tmp_path / "none"}
    with pytest.raises(fsltrain.Error) as caught:
        fsltrain.train(settings=too_small)
    copy = pickle.loads(pickle.dumps(caught.value))
    commands = program("train", settings=too_small, status=3)["error"]
    assert (str(copy), copy.status) == (commands.replace("--set", "`settings`"), 3)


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
