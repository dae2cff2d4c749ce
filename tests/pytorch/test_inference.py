"""embed, eval and predict against torchvision.

The weights and the photos are generated. FSL_WEIGHTS (a ResNet-18 in safetensors) and FSL_PHOTOS (a folder
for each class) run the same comparisons on real ones, at 224 pixels.
"""

import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file, save_file
from torchvision import models, transforms

SIZE, RESIZE = (224, 256) if "FSL_PHOTOS" in os.environ else (56, 64)
DISTANCES = {
    "euclidean": lambda a, b: torch.cdist(a, b),
    "squared": lambda a, b: torch.cdist(a, b) ** 2,
    "cosine": lambda a, b: 1 - F.normalize(a) @ F.normalize(b).T,
}


def generate_photos(folder):
    """Classes overlap, so that accuracies lie well between chance and 1."""
    random = np.random.default_rng(0)
    for label in range(7):
        pattern = random.uniform(0, 255, (4, 4, 3))
        (folder / f"class{label}").mkdir(parents=True)
        for index in range(18 + label):
            pixels = (0.4 * pattern + 0.6 * random.uniform(0, 255, (4, 4, 3))).astype(np.uint8)
            image = Image.fromarray(pixels).resize(tuple(random.integers(40, 120, 2)), Image.BICUBIC)
            image.convert("L" if index == 3 else "RGB").save(folder / f"class{label}/{index:02}.jpg")
    return folder


def generate_weights(path):
    torch.manual_seed(0)
    network = models.resnet18(num_classes=11)
    with torch.no_grad():
        network(torch.randn(8, 3, SIZE, SIZE))  # moves the running statistics
    save_file(network.state_dict(), path)
    return path


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inference")
    photos = Path(os.environ.get("FSL_PHOTOS") or generate_photos(folder / "photos"))
    weights = os.environ.get("FSL_WEIGHTS") or generate_weights(folder / "weights.safetensors")
    state = load_file(weights)
    network = models.resnet18(num_classes=len(state["fc.bias"])).eval()
    network.load_state_dict(state)
    head, network.fc = network.fc, torch.nn.Identity()
    prepare = transforms.Compose(
        [
            transforms.Resize(RESIZE),
            transforms.CenterCrop(SIZE),
            transforms.ToTensor(),
            transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    paths = sorted(photos.glob("*/*.jpg"), key=bytes)
    names = sorted({path.parent.name for path in paths})
    with torch.no_grad():
        features = torch.cat([network(prepare(Image.open(path).convert("RGB"))[None]) for path in paths])
        logits = head(features)

    def run(command, *arguments):
        program = Path(os.environ["FSL_BUILD_DIR"]) / "fsltrain"
        settings = f"--set=data={{image_size: {SIZE}, resize: crop, margin: {RESIZE / SIZE}}}"
        line = [program, command, "--weights", weights, settings, "--set=device=cpu", "--json", *arguments]
        return json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)

    labels = torch.tensor([names.index(path.parent.name) for path in paths])
    return SimpleNamespace(
        photos=photos,
        paths=paths,
        names=names,
        labels=labels,
        features=features.double(),
        logits=logits,
        run=run,
    )


def test_embed_gives_torchvisions_features(case, tmp_path):
    result = case.run("embed", "--output", tmp_path / "features.npy", case.photos)
    ours = torch.from_numpy(np.load(tmp_path / "features.npy"))
    assert result["paths"] == [str(path) for path in case.paths]
    assert ours.dtype == torch.float32
    cosine = F.cosine_similarity(ours.double(), case.features).min()
    error = ((ours - case.features).norm(dim=1) / case.features.norm(dim=1)).max()
    print(f"{len(ours)} images: least cosine {cosine:.9f}, largest relative error {error:.1e}")
    assert cosine > 0.999
    assert error < 1e-3


def episode_accuracies(case, distance, shots, episodes):
    random = np.random.default_rng(1)
    members = [np.flatnonzero(case.labels == label) for label in range(len(case.names))]
    for _ in range(episodes):
        classes = random.choice(len(members), 5, replace=False)
        drawn = case.features[
            np.array([random.choice(members[c], shots + 15, replace=False) for c in classes])
        ]
        nearest = DISTANCES[distance](drawn[:, shots:].flatten(0, 1), drawn[:, :shots].mean(1)).argmin(1)
        yield (nearest == torch.arange(5).repeat_interleave(15)).double().mean().item()


@pytest.mark.parametrize(("distance", "shots"), [("euclidean", 1), ("squared", 3), ("cosine", 1)])
def test_eval_agrees_within_its_interval(case, distance, shots):
    settings = {"data.test": case.photos, "model.distance": distance, "eval.shots": shots}
    result = case.run("eval", *(f"--set={key}={value}" for key, value in settings.items()))
    theirs = np.fromiter(episode_accuracies(case, distance, shots, 10_000), float)
    print(f"{result['accuracy']:.4f} ± {result['ci95']:.4f}, PyTorch {theirs.mean():.4f}")
    assert abs(result["accuracy"] - theirs.mean()) <= result["ci95"]
    assert result["ci95"] == pytest.approx(1.96 * theirs.std() / 1000**0.5, rel=0.1)


@pytest.mark.parametrize("distance", DISTANCES)
def test_predict_scores_by_the_means_of_unequal_classes(case, distance):
    settings = [f"--set=model.distance={distance}", "--set=model.scale=0.5"]
    rows = case.run("predict", *settings, "--support", case.photos, "--top", "3", *case.paths[::9])[
        "predictions"
    ]
    means = torch.stack([case.features[case.labels == label].mean(0) for label in range(len(case.names))])
    distances = DISTANCES[distance](case.features[::9], means)
    scores, labels = (-0.5 * distances).softmax(1).topk(3)
    assert [row["label"] for row in rows] == [case.names[label] for label in labels.flatten()]
    assert [row["score"] for row in rows] == pytest.approx(scores.flatten().tolist(), abs=1e-3)
    assert [row["distance"] for row in rows] == pytest.approx(
        distances.gather(1, labels).flatten().tolist(), rel=1e-3
    )


def test_predict_numbers_the_classes_of_a_foreign_head(case):
    rows = case.run("predict", "--top", "2", *case.paths[::9])["predictions"]
    scores, labels = case.logits[::9].softmax(1).topk(2)
    assert [row["label"] for row in rows] == [str(label) for label in labels.flatten().tolist()]
    assert [row["score"] for row in rows] == pytest.approx(scores.flatten().tolist(), abs=1e-3)
