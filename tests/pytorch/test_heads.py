"""Linear heads that PyTorch trained, in the forms that people save them."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

FSLTRAIN = Path(os.environ.get("FSL_BUILD_DIR", "build")).resolve() / "fsltrain"
MODEL = "layers: [{name: conv, op: conv, channels: 2, kernel: 1}, {name: flat, op: flatten}]"
NAMES = ["cat", "dog", "fox"]
WIDTH = 2 * 4 * 4


class Job:
    """Twelve photos of three classes, and a network to put a head on."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "model.yaml").write_text(MODEL)
        pixels = np.random.default_rng(0).integers(0, 256, (12, 4, 4, 3), dtype=np.uint8)
        for index, name in enumerate(np.repeat(NAMES, 4)):
            (folder / "photos" / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels[index]).save(folder / "photos" / name / f"{index:02}.png")
        self.images = (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255 - 0.5) / 0.5
        torch.manual_seed(0)

    @torch.no_grad()
    def save(self, head, as_zip=True, **others):
        """Gives the photos' logits."""
        network = nn.Sequential()
        network.conv, network.flat, network.fc = nn.Conv2d(3, 2, 1, bias=False), nn.Flatten(), head
        checkpoint = {"state_dict": network.state_dict(), **others}
        torch.save(checkpoint, self.folder / "w.pth", _use_new_zipfile_serialization=as_zip)
        return network.eval()(self.images)

    def run(self, *arguments, status=0):
        settings = "model.name=model.yaml", "data={image_size: 4, mean: 0.5, std: 0.5}", "device=cpu"
        line = [FSLTRAIN, *arguments, "--weights=w.pth", "--json", *(f"--set={each}" for each in settings)]
        done = subprocess.run(line, cwd=self.folder, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        self.messages = done.stderr
        return json.loads(done.stdout)

    def assert_predicts(self, chances, names):
        rows = self.run("predict", "photos")["predictions"]
        scores, labels = chances.max(1)
        assert len(set(labels.tolist())) > 1
        assert [row["label"] for row in rows] == [names[label] for label in labels]
        assert [row["score"] for row in rows] == pytest.approx(scores.tolist(), abs=1e-5)


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def behind_a_dropout(classes):
    return nn.Sequential(nn.Dropout(), nn.Linear(WIDTH, classes))


def test_a_head_behind_a_dropout_labels(job):
    job.assert_predicts(job.save(behind_a_dropout(3)).softmax(1), "012")
    assert "warning" not in job.messages


@pytest.mark.parametrize("names", [None, {"sound": 1, "cracked": 0}])
def test_one_logit_is_a_sigmoid(job, names):
    head = behind_a_dropout(1) if names else nn.Linear(WIDTH, 1)
    chance = job.save(head, class_to_idx=names).sigmoid()
    job.assert_predicts(torch.cat([1 - chance, chance], 1), ["cracked", "sound"] if names else "01")


@pytest.mark.parametrize("as_zip", [True, False], ids=["zip", "before 1.6"])
def test_class_to_idx_names_the_labels(job, as_zip):
    logits = job.save(nn.Linear(WIDTH, 3), as_zip, class_to_idx={"fox": 0, "cat": 1, "dog": 2})
    job.assert_predicts(logits.softmax(1), ["fox", "cat", "dog"])
    assert "the names in its class_to_idx" in job.messages


@pytest.mark.parametrize("rows", [{"a": 0, "b": 1}, {"a": 0, "b": 1, "c": 1}, {"a": 1, "b": 2, "c": 3}])
def test_names_that_do_not_fit_the_head_are_not_used(job, rows):
    job.assert_predicts(job.save(nn.Linear(WIDTH, 3), class_to_idx=rows).softmax(1), "012")
    assert "does not give one name to each" in job.messages


def test_the_last_layer_of_a_deeper_head_is_not_taken_for_it(job):
    job.save(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 3)))
    assert "only if it is one linear layer" in job.run("predict", "photos", status=2)["error"]


def assert_head_is_the_headline(job, logits, names):
    result = job.run("eval", "--set=data.test=photos", "--set=eval.shots=1", "--csv=rows.csv")
    labels = [names[label] for label in logits.argmax(1)]
    rows = [row.split(",") for row in (job.folder / "rows.csv").read_text().splitlines()[1:]]
    assert [row[2] for row in rows] == labels
    right = [label == row[1] for label, row in zip(labels, rows, strict=True)]
    assert result["classifier_accuracy"] == pytest.approx(np.mean(right))
    assert [entry["queries"] for entry in result["per_class"]] == [4, 4, 4]


def test_a_head_is_scored_by_its_names(job):
    logits = job.save(behind_a_dropout(4), class_to_idx={"fox": 0, "cat": 1, "owl": 2, "dog": 3})
    assert_head_is_the_headline(job, logits, ["fox", "cat", "owl", "dog"])


def test_a_head_without_names_is_scored_in_image_folders_order(job):
    assert_head_is_the_headline(job, job.save(behind_a_dropout(3)), NAMES)
    assert "sorted as ImageFolder sorts them" in job.messages


def test_classes_that_are_numbers_are_the_heads_own_labels(job):
    logits = job.save(nn.Linear(WIDTH, 12))
    for path, label in zip(sorted(job.folder.glob("photos/*/*")), range(12), strict=True):
        (job.folder / f"numbers/{label}").mkdir(parents=True)
        path.rename(job.folder / f"numbers/{label}/0.png")
    job.run("eval", "--set=data.test=numbers", "--csv=rows.csv")
    rows = [row.split(",") for row in (job.folder / "rows.csv").read_text().splitlines()[1:]]
    assert {int(row[1]): int(row[2]) for row in rows} == dict(enumerate(logits.argmax(1).tolist()))


def test_a_head_for_other_classes_is_passed_over_with_the_reason(job):
    job.save(nn.Linear(WIDTH, 5))
    assert "classifier" not in job.run("eval", "--set=data.test=photos", "--set=eval.shots=1")
    assert "it has 5 classes without names and photos has 3" in job.messages
