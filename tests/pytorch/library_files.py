"""What the tests of the Python package label, and with what. conftest.py offers the fixtures."""

import json
import subprocess

import numpy as np
import pytest
from PIL import Image
from steps import BUILD, ROOT

import fsltrain

PICTURES = ROOT / "tests/data/fixtures"
LINEAR = ROOT / "tests/fixtures/format1/model.safetensors"
TINY = {"model.name": ROOT / "docs/tiny.yaml", "data.image_size": [20, 28], "device": "cpu", "threads": 2}
TRAINING = TINY | {"data.train": "glyphs", "model.head": "linear", "train.batch_size": 8, "eval.episodes": 2}
CPU = {"device": "cpu", "threads": 2}


def program(*arguments, settings=CPU, status=0):
    sets = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    done = subprocess.run([BUILD / "fsltrain", *arguments, *sets, "--json"], capture_output=True)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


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
