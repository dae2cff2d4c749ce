"""The Python package's answers, files and errors against the program's."""

import io
import pickle
import shutil
import warnings

import numpy as np
import pytest
from library_files import CPU, LINEAR, PICTURES, TINY, TRAINING, program
from PIL import Image, ImageSequence
from safetensors import safe_open

import fsltrain

# Pillow cannot open the first, and takes the second to be wholly transparent.
BEYOND_PILLOW = {"three-bands.tiff", "unused-alpha.bmp"}


def predicted(weights, paths, classes, *options, settings=CPU):
    """The program's scores, in the order of `classes`."""
    top = ("--top", str(len(classes)))
    rows = program("predict", "--weights", weights, *top, *options, *paths, settings=settings)["predictions"]
    scores = {(row["path"], row["label"]): row["score"] for row in rows}
    return np.array([[scores[str(path), name] for name in classes] for path in paths])


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=2e-4, atol=1e-6, equal_nan=False)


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
    assert ours.metadata() == theirs.metadata()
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
