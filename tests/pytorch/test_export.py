"""`export` against ONNX's checker, ONNX Runtime against `predict` and `embed`, and OpenCV against that."""

import itertools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image
from torch_networks import TIMM_NAMES

SOURCE = Path(__file__).resolve().parents[2]
SIZE = 32
NAMES = ["<b>a & b", "=1+1", 'café "x", y', "plain"]
ONE_AT_A_TIME = ["prototype", "simpleshot", "finetune", "logistic", "whitened"]
ALL_AT_ONCE = ["refined", "bd-cspn", "laplacian", "tim", "pt-map", "transductive-finetune"]
FLAT = "layers:\n  - {name: pixels, op: flatten}\n"
# test_backbones.py has the others.
BUILT_IN = sorted({path.stem for path in (SOURCE / "models").glob("*.yaml")} - TIMM_NAMES.keys())


def fsltrain(*arguments, settings=None, status=0):
    sets = [
        f"--set={key}={value}" for key, value in {"device": "cpu", "threads": 1, **(settings or {})}.items()
    ]
    program = Path(os.environ["FSL_BUILD_DIR"]) / "fsltrain"
    run = subprocess.run([program, *arguments, *sets, "--json", "--quiet"], capture_output=True)
    assert run.returncode == status, run.stderr.decode()
    return json.loads(run.stdout)


def make_photos(folder, counts, seed):
    """They have the network's size, so that no resizing comes between the two sides."""
    patterns = np.random.default_rng(0).uniform(0, 255, (len(NAMES), 4, 4, 3))
    random = np.random.default_rng(seed)
    for name, pattern, count in zip(NAMES, patterns, counts, strict=True):
        (folder / name).mkdir(parents=True)
        for index in range(count):
            pixels = (0.3 * pattern + 0.7 * random.uniform(0, 255, pattern.shape)).astype(np.uint8)
            Image.fromarray(pixels).resize((SIZE, SIZE), Image.BICUBIC).save(folder / name / f"{index}.png")
    return folder


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    sizes = {"few": [2, 5, 3, 4], "many": [70, 90, 60, 80], "one": [1] * 4, "new": [2] * 4}
    return {
        name: make_photos(folder / name, counts, seed) for seed, (name, counts) in enumerate(sizes.items(), 1)
    }


def train(folder, photos, **changes):
    """Enough steps to bring BatchNorm's running statistics near those of the photos."""
    settings = {
        "model.name": "conv4",
        "model.head": "linear",
        "data.train": photos["few"],
        "data.image_size": SIZE,
        "train.steps": 30,
        "train.batch_size": 8,
        "train.lr": 0.001,
        "memory.plan": "reuse",
        "output": folder / "run",
    }
    fsltrain("train", settings=settings | {key.replace("__", "."): value for key, value in changes.items()})
    return folder / "run"


@pytest.fixture(scope="module")
def run(tmp_path_factory, photos):
    return train(tmp_path_factory.mktemp("conv4"), photos)


def export(weights, folder, settings=None, *flags):
    fsltrain(
        "export", "--weights", weights, "--output", folder / "classifier.onnx", *flags, settings=settings
    )
    onnx.checker.check_model(folder / "classifier.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(folder / "classifier.onnx", options)


def enroll(weights, support, folder, settings):
    output = folder / "classifier.safetensors"
    fsltrain("enroll", "--weights", weights, "--support", support, "--output", output, settings=settings)
    return output


def as_input(paths, mode="RGB"):
    images = np.stack([np.atleast_3d(Image.open(path).convert(mode)) for path in paths])
    return {"image": images.transpose(0, 3, 1, 2).astype(np.float32) / 255}


def assert_same_features(session, weights, photos, folder, settings=None, mode="RGB"):
    paths = fsltrain(
        "embed", "--weights", weights, "--output", folder / "f.npy", photos["new"], settings=settings
    )["paths"]
    ours, (theirs,) = np.load(folder / "f.npy"), session.run(["features"], as_input(paths, mode))
    assert np.abs(theirs - ours).max() < 1e-3 * np.abs(ours).max()
    assert np.abs(ours - ours[0]).max() > 1e-2 * np.abs(ours).max()


def assert_same_scores(session, weights, photos, settings=None):
    names = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    assert names == NAMES
    rows = fsltrain("predict", "--weights", weights, "--top=4", photos["new"], settings=settings)[
        "predictions"
    ]
    paths = list(dict.fromkeys(row["path"] for row in rows))
    ours, distances = np.full((2, len(paths), len(names)), np.nan)
    for row in rows:
        at = paths.index(row["path"]), names.index(row["label"])
        ours[at], distances[at] = row["score"], row.get("distance")
    outputs = [output.name for output in session.get_outputs()]
    if np.isnan(distances).all():
        assert outputs == ["features", "scores"]
    else:
        assert outputs == ["features", "scores", "distances"]
        (theirs,) = session.run(["distances"], as_input(paths))
        assert np.abs(theirs - distances).max() <= 1e-3 * distances.max()
    for count in (len(paths), 1):
        (theirs,) = session.run(["scores"], as_input(paths[:count]))
        assert np.abs(theirs - ours[:count]).max() <= 1e-4
    assert ((ours > 0.01) & (ours < 0.99)).any() and np.ptp(ours, axis=0).max() > 0.002


@pytest.mark.parametrize("model", BUILT_IN)
def test_each_built_in_network(model, photos, tmp_path):
    weights = train(tmp_path, photos, model__name=model, train__steps=2, train__lr=1e-6, train__batch_size=4)
    assert_same_features(export(weights, tmp_path), weights, photos, tmp_path)
    shutil.rmtree(tmp_path)  # they are large


@pytest.mark.parametrize("flip", [False, True])
def test_linear_head(run, photos, tmp_path, flip):
    assert_same_scores(export(run, tmp_path, {"eval.flip": flip}), run, photos, {"eval.flip": flip})


@pytest.mark.parametrize(
    "support, settings",
    [("few", {"eval.method": method}) for method in ONE_AT_A_TIME]
    + [("few", {"model.distance": distance, "model.scale": 0.5}) for distance in ("squared", "cosine")]
    + [(support, {"eval.method": "whitened", "eval.flip": True}) for support in ("one", "many")],
    ids=str,
)
def test_each_method_that_takes_one_image_at_a_time(run, photos, tmp_path, support, settings):
    classifier = enroll(run, photos[support], tmp_path, settings)
    assert_same_scores(export(classifier, tmp_path), classifier, photos)


def assert_opencv_agrees(session, folder, photos):
    names = [output.name for output in session.get_outputs()]
    for count in 1, 3:
        network = cv2.dnn.readNetFromONNX(str(folder / "classifier.onnx"))
        images = as_input(sorted(photos["new"].glob("*/0.png"))[:count])
        network.setInput(np.ascontiguousarray(images["image"]))
        for name, theirs, wanted in zip(
            names, network.forward(names), session.run(names, images), strict=True
        ):
            assert theirs.shape == wanted.shape, name
            assert np.abs(theirs - wanted).max() <= 1e-4 * np.abs(wanted).max(), name


@pytest.fixture(scope="module")
def narrow_resnet(tmp_path_factory, photos):
    folder = tmp_path_factory.mktemp("resnet")
    layers = (SOURCE / "models/resnet18.yaml").read_text()
    narrow = re.sub(r"\b(64|128|256|512)\b", lambda width: str(int(width[1]) // 8), layers)
    (folder / "narrow.yaml").write_text(narrow)
    return train(folder, photos, model__name=folder / "narrow.yaml")


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize(
    "support, settings",
    [(None, {})]
    + [("few", {"eval.method": method}) for method in ONE_AT_A_TIME]
    + [("few", {"model.distance": distance, "model.scale": 0.5}) for distance in ("squared", "cosine")]
    + [("many", {"eval.method": "whitened"})],
    ids=str,
)
def test_opencv_gives_onnx_runtimes_outputs(narrow_resnet, photos, tmp_path, support, settings, flip):
    settings = settings | {"eval.flip": flip}
    weights = enroll(narrow_resnet, photos[support], tmp_path, settings) if support else narrow_resnet
    assert_opencv_agrees(export(weights, tmp_path, settings), tmp_path, photos)


def save_noise(path, size, mode, **options):
    """A pixel that is one place off, or filtered otherwise, changes the features of this."""
    pixels = np.random.default_rng(size).integers(0, 256, (*size, 4), np.uint8)
    Image.fromarray(pixels).convert(mode).save(path, **options)
    return path


@pytest.fixture(scope="module")
def every_pixel(tmp_path_factory, photos):
    """Networks by their channels, whose features are their input."""
    runs = {}
    for channels in 1, 3:
        folder = tmp_path_factory.mktemp("pixels")
        (folder / "flat.yaml").write_text(FLAT)
        runs[channels] = train(
            folder,
            photos,
            model__name=folder / "flat.yaml",
            data__channels=channels,
            data__mean=0,
            data__std=1,
            data__image_size="[13, 18]",
            train__steps=0,
        )
    return runs


@pytest.mark.parametrize("resize", ["squash", "crop", "pad"])
@pytest.mark.parametrize("channels, margin", [(3, 1), (3, 1.3), (1, 1.143)])
def test_resize_gives_the_network_the_same_pixels(every_pixel, tmp_path, resize, channels, margin):
    settings = {"data.resize": resize, "data.margin": margin}
    session = export(every_pixel[channels], tmp_path, settings, "--resize")
    sizes = [(1, 1), (1, 90), (70, 2), (13, 18), (13, 40), (50, 18), (26, 36), (300, 401)]
    sizes += map(tuple, np.random.default_rng(0).integers(3, 80, (40, 2)))
    modes = itertools.cycle(["RGB", "RGBA", "L", "LA", "RGB"])
    paths = [save_noise(tmp_path / f"{i:02}.png", size, next(modes)) for i, size in enumerate(sizes)]
    fsltrain(
        "embed", "--weights", every_pixel[channels], "--output", tmp_path / "f.npy", *paths, settings=settings
    )
    for path, size, ours in zip(paths, sizes, np.load(tmp_path / "f.npy"), strict=True):
        (theirs,) = session.run(["features"], {"image": np.atleast_3d(Image.open(path))})
        assert np.abs(theirs[0] - ours).max() * 255 <= 1.01, size
    with pytest.raises(Exception, match="out of data bounds"):
        session.run(None, {"image": np.zeros((3, 20, 20), np.uint8)})


def test_only_resize_raises_the_opset(run, photos, tmp_path):
    classifier = enroll(run, photos["few"], tmp_path, {"eval.method": "whitened", "eval.flip": True})
    photo = next(photos["new"].glob("*/*.png"))
    outputs = []
    for flags, opset, image in (
        ([], 13, as_input([photo])),
        (["--resize"], 18, {"image": np.asarray(Image.open(photo))}),
    ):
        outputs.append(np.hstack(export(classifier, tmp_path, {}, *flags).run(None, image)))
        assert [used.version for used in onnx.load(tmp_path / "classifier.onnx").opset_import] == [opset]
    np.testing.assert_allclose(*outputs, atol=1e-5, equal_nan=False)


def test_the_other_methods_are_refused(run, photos, tmp_path):
    classifier = enroll(run, photos["few"], tmp_path, {})
    for method in ALL_AT_ONCE:
        result = fsltrain(
            "export",
            "--weights",
            classifier,
            "--output",
            tmp_path / "x.onnx",
            settings={"eval.method": method},
            status=2,
        )
        assert f"{method} sees all queries" in result["error"]
    assert not (tmp_path / "x.onnx").exists()


def test_a_grey_backbone_gives_features_alone(photos, tmp_path):
    grey = {"new": shutil.copytree(photos["new"], tmp_path / "grey")}
    for path in grey["new"].glob("*/*.png"):
        Image.open(path).convert("L").save(path)
    weights = train(tmp_path, photos, model__head="proto", episode__shots=1, data__channels=1, data__std=0.3)
    session = export(weights, tmp_path)
    assert [output.name for output in session.get_outputs()] == ["features"]
    assert session.get_inputs()[0].shape == ["batch", 1, SIZE, SIZE]
    assert_same_features(session, weights, grey, tmp_path, mode="L")


def test_flip_averages_an_image_with_its_mirror(run, photos, tmp_path):
    photo = next(photos["new"].glob("*/*.png"))
    Image.open(photo).transpose(Image.FLIP_LEFT_RIGHT).save(tmp_path / "mirror.png")
    fsltrain("embed", "--weights", run, "--output", tmp_path / "two.npy", photo, tmp_path / "mirror.png")
    fsltrain("embed", "--weights", run, "--output", tmp_path / "one.npy", photo, settings={"eval.flip": True})
    two = np.load(tmp_path / "two.npy")
    assert np.abs(two[0] - two[1]).max() > 0.01
    np.testing.assert_allclose(np.load(tmp_path / "one.npy")[0], two.mean(0), atol=1e-5)


@pytest.mark.parametrize("flags", [[], ["--resize"]], ids=str)
@pytest.mark.parametrize("channels, resize", [(3, "crop"), (3, "pad"), (1, "squash")])
def test_the_manuals_examples(every_pixel, photos, tmp_path, monkeypatch, flags, channels, resize):
    settings = {
        "data.resize": resize,
        "data.margin": 1.143,
        "data.draft": not flags,
        "model.distance": "cosine",
    }
    classifier = enroll(every_pixel[channels], photos["few"], tmp_path, settings)
    export(classifier, tmp_path, {}, *flags)
    examples = re.findall(r"```python\n(.*?)```", (SOURCE / "docs/export.md").read_text(), re.DOTALL)
    turned = Image.Exif()
    turned[0x112] = 6
    monkeypatch.chdir(tmp_path)
    for mode, options in (
        ("RGB", {"format": "JPEG", "exif": turned}),
        ("RGBA", {"format": "PNG"}),
        ("P", {"format": "GIF"}),
    ):
        photo = save_noise(tmp_path / "photo.jpg", (201, 290), mode, **options)
        (best,) = fsltrain("predict", "--weights", classifier, photo)["predictions"]
        fsltrain("embed", "--weights", classifier, "--output", "f.npy", photo)
        example = {}
        exec(examples[len(flags)], example)
        assert NAMES[example["scores"].argmax()] == best["label"]
        (features,) = example["session"].run(["features"], {"image": example["image"]})
        assert np.abs(features - np.load("f.npy")).max() * 255 <= 1.01, mode
