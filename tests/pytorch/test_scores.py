"""Folds, balanced accuracy, coverage and paired intervals against scikit-learn and NumPy."""

import csv
import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import NearestCentroid

FSLTRAIN = Path(os.environ.get("FSL_BUILD_DIR", "build")).resolve() / "fsltrain"
MODEL = "layers: [{name: conv, op: conv, channels: 2, kernel: 1}, {name: flat, op: flatten}]"
SUBJECTS = {"crack": 9, "good": 30, "stain": 4}  # with one to three photos of each
GROUPS = "--set=data.groups=(s[0-9]+)_"


def write_photos(folder, seed):
    """Classes overlap, and the photos of one subject are nearly the same."""
    patterns = np.random.default_rng(0).uniform(0, 255, (len(SUBJECTS), 4, 4, 3))
    random = np.random.default_rng(seed)
    for label, (name, subjects) in enumerate(SUBJECTS.items()):
        (folder / name).mkdir(parents=True)
        for subject in range(subjects):
            look = 0.25 * patterns[label] + 0.7 * random.uniform(0, 255, (4, 4, 3))
            for shot in range(random.integers(1, 4)):
                pixels = (look + random.uniform(0, 12, look.shape)).astype(np.uint8)
                Image.fromarray(pixels).save(folder / name / f"s{seed}{label}{subject:02}_{shot}.png")


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")

    def run(*arguments):
        line = [FSLTRAIN, *arguments, "--set=device=cpu", "--set=threads=1", "--json", "--quiet"]
        return json.loads(subprocess.run(line, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)

    def rows_of(*arguments):
        result = run("eval", *arguments, "--csv=rows.csv")
        with open(folder / "rows.csv", newline="") as file:
            rows = list(csv.DictReader(file))
        return result, {key: np.array([row[key] for row in rows]) for key in rows[0]}

    write_photos(folder / "photos", 1)
    write_photos(folder / "new", 2)
    (folder / "model.yaml").write_text(MODEL)
    job = "--set=model.name=model.yaml", "--set=data={train: random, image_size: 4}", "--set=train.steps=0"
    for seed, name in enumerate("ab"):
        run("train", *job, f"--set=seed={seed}", f"--set=output={name}")
    paths = run("embed", "--weights=a", "--output=f.npy", "photos")["paths"]
    features = np.load(folder / "f.npy").astype(float)
    return SimpleNamespace(run=run, rows_of=rows_of, paths=paths, features=features)


def subjects_of(rows):
    return np.array([Path(path).name.split("_")[0] for path in rows["path"]])


def assert_figures(result, truth, labels, scores):
    right = truth == labels
    assert 1 / 3 < result["accuracy"] < 1 and result["accuracy"] == pytest.approx(right.mean())
    assert result["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(truth, labels))
    assert result["majority"] == pytest.approx(DummyClassifier().fit(truth, truth).score(truth, truth))
    shares = [row["share"] for row in result["coverage"]]
    assert shares == pytest.approx([1, 0.95, 0.9, 0.75, 0.5, 0.25], abs=0.035)
    for row in result["coverage"]:
        reach = scores >= row["min_score"]
        assert [row["share"], row["accuracy"]] == pytest.approx([reach.mean(), right[reach].mean()])


@pytest.mark.parametrize("options", [["--folds=5"], ["--folds=3", GROUPS], ["--folds=999"]], ids=str)
def test_folds_give_scikit_learns_labels_and_figures(case, options):
    result, rows = case.rows_of("--weights=a", "--support=photos", *options)
    truth, folds = rows["class"], PredefinedSplit(rows["fold"].astype(int))
    assert rows["path"].tolist() == case.paths
    assert result["folds"] == folds.get_n_splits() == min(int(options[0][8:]), len(truth))
    labels = cross_val_predict(NearestCentroid(), case.features, truth, cv=folds)
    assert rows["label"].tolist() == labels.tolist()
    scores = np.full(len(truth), np.nan)
    for others, own in folds.split():
        means = NearestCentroid().fit(case.features[others], truth[others]).centroids_
        scores[own] = softmax(-metrics.pairwise_distances(case.features[own], means), axis=1).max(1)
    assert rows["score"].astype(float) == pytest.approx(scores, abs=1e-5)
    assert_figures(result, truth, labels, scores)

    if GROUPS in options:
        subjects = subjects_of(rows)
        assert result["groups"] == sum(SUBJECTS.values())
        assert all(len(set(rows["fold"][subjects == subject])) == 1 for subject in subjects)
    else:
        for name in SUBJECTS:
            assert np.ptp([np.sum(truth[own] == name) for _, own in folds.split()]) <= 1


def test_predict_labels_what_the_coverage_table_says(case):
    classifier = "--weights=a", "--support=photos", "--set=eval.method=whitened"
    result, rows = case.rows_of(*classifier, "--set=data.test=new")
    assert_figures(result, rows["class"], rows["label"], rows["score"].astype(float))
    for row in result["coverage"]:
        given = case.run("predict", *classifier, f"--min-score={row['min_score']}", "new")["predictions"]
        right = [each["label"] == Path(each["path"]).parent.name for each in given if each["label"]]
        assert [row["share"], row["accuracy"]] == pytest.approx([len(right) / len(given), np.mean(right)])


def standard_error(values, units):
    """Of the mean, where only the units are independent."""
    sums = np.array([np.sum(values[units == unit] - values.mean()) for unit in np.unique(units)])
    return sums.std(ddof=1) * len(sums) ** 0.5 / len(values)


def test_an_interval_allows_for_groups(case):
    scored = "--weights=a", "--support=photos", "--set=data.test=new"
    alone, rows = case.rows_of(*scored)
    right = rows["class"] == rows["label"]
    share = right.mean()
    wilson = binomtest(right.sum(), len(right)).proportion_ci(method="wilson")
    assert alone["ci95"] == pytest.approx(max(abs(end - share) for end in wilson), rel=1e-3)

    images = share * (1 - share) / standard_error(right, subjects_of(rows)) ** 2
    images = max(images, sum(SUBJECTS.values()))
    ends = np.roots([1 + 1.96**2 / images, -2 * share - 1.96**2 / images, share**2])
    grouped, _ = case.rows_of(*scored, GROUPS)
    assert grouped["ci95"] == pytest.approx(np.abs(ends - share).max())
    assert grouped["ci95"] > 1.2 * alone["ci95"]


@pytest.mark.parametrize("options", [["--set=data.test=new"], ["--folds=4"], ["--folds=4", GROUPS]], ids=str)
def test_compare_pairs_what_eval_gives(case, options):
    options = "--support=photos", *options
    table = case.run("compare", "--weights=a", "--weights=b", "--methods=prototype,refined", *options)["rows"]
    assert [row["weights"] for row in table] == ["a", "a", "b", "b"]
    first = None
    for row in table:
        chosen = f"--weights={row['weights']}", f"--set=eval.method={row['method']}"
        result, rows = case.rows_of(*chosen, *options)
        own = set(row) - {"weights", "difference", "difference_ci95"}
        assert "coverage" in own and {key: row[key] for key in own} == {key: result[key] for key in own}
        right = (rows["class"] == rows["label"]).astype(float)
        first = right if first is None else first
        error = standard_error(right - first, subjects_of(rows) if GROUPS in options else rows["path"])
        expected = [np.mean(right - first), 1.96 * error]
        assert [row["difference"], row["difference_ci95"]] == pytest.approx(expected)
    assert table[-1]["difference_ci95"] > 0.01
