"""A network's features, their cache, and the detector that works on patches."""

import io
import json
import shutil
from contextlib import redirect_stderr

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from occbench import Ranking, run
from occbench.datasets.images import network
from occbench.datasets.images.decoding import ImageFiles
from occbench.datasets.images.embedding import Embedding
from occbench.detectors import PatchKNN


def photos_in(folder):
    return ImageFiles.of(sorted(folder.iterdir()))


@pytest.fixture
def passes(monkeypatch):
    """The size of each batch that goes through a network."""
    sizes, features = [], network.Network.features

    def counted(self, images, device):
        sizes.append(len(images))
        return features(self, images, device)

    monkeypatch.setattr(network.Network, "features", counted)
    return sizes


def test_patch_knn_is_the_mean_of_the_worst_nearest_distances():
    train, test = np.random.default_rng(0).normal(size=(2, 300, 2 * 3, 5))
    model = PatchKNN(patch_shape=(2, 3, 5), worst=1 / 3, threshold="mean-std")
    model.fit(train.reshape(300, -1))
    nearest = cdist(test.reshape(-1, 5), train.reshape(-1, 5)).min(axis=1).reshape(300, 6)
    rows = test.reshape(300, -1)
    assert model.patch_distances(rows) == pytest.approx(nearest.reshape(300, 2, 3), abs=1e-5)
    assert model.score_samples(rows) == pytest.approx(-np.sort(nearest)[:, -2:].mean(1), abs=1e-5)
    # No training image matched itself, so they scored as fresh ones do.
    assert model.calibration_.mean == pytest.approx(model.score_samples(rows).mean(), rel=0.1)
    assert len(model.set_params(bank_size=70).fit(rows).bank_) == 70


def test_an_image_is_embedded_once_whatever_its_name(put, tiny_network, passes):
    folder = put("good", 10)
    pooled = Embedding(str(tiny_network)).features(photos_in(folder))
    shutil.copy(folder / "003.png", folder / "copy.png")
    assert np.array_equal(Embedding(str(tiny_network)).features(photos_in(folder))[10], pooled[3])
    patches = Embedding(str(tiny_network), patches=True).features(photos_in(folder))
    assert (passes, patches.shape) == ([8, 2], (11, 8, 8, 24))
    put("good", 1, "defect")
    Embedding(str(tiny_network)).features(photos_in(folder))
    assert passes == [8, 2, 1]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"not a database" * 99,
        lambda content: content[: len(content) // 2],
        lambda content: content[:8192] + bytes(20000) + content[28192:],
        lambda content: content[:-200] + bytes(100) + content[-100:],
        lambda content: content.replace(b"KEY, array", b"KEY, \xffrray"),
        lambda content: content.replace(b"CREATE TABLE", b"CREATE \xffABLE"),
    ],
    ids=["header", "truncated", "pages", "one array", "column", "schema"],
)
def test_a_damaged_cache_is_rebuilt(put, tiny_network, passes, tmp_path, damage):
    photos, embedding = photos_in(put("good", 20)), Embedding(str(tiny_network), patches=True)
    expected = embedding.features(photos)
    (cache,) = tmp_path.glob("cache/embeddings/*")
    cache.write_bytes(damage(cache.read_bytes()))
    for _ in range(2):
        assert embedding.features(photos) == pytest.approx(expected, abs=1e-3)
    assert sum(passes) > 20
    passes.clear()
    embedding.features(photos)
    assert not passes


@pytest.mark.parametrize("room", [0, 40_000])
def test_a_full_disk_under_the_cache_costs_one_warning(put, tiny_network, tmp_path, room):
    resource = pytest.importorskip("resource")
    photos, embedding = photos_in(put("good", 30)), Embedding(str(tiny_network), patches=True)
    expected = embedding.features(photos)
    shutil.rmtree(tmp_path / "cache")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # The limit holds for every file, so the progress lines must not go to pytest's.
    with redirect_stderr(io.StringIO()), pytest.warns(match="cannot be cached") as caught:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            found = embedding.features(photos)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(caught) == 1
    assert np.array_equal(found, expected)


def test_pixels_features_and_patches_are_tested_on_the_same_images(
    put, tiny_network, passes, tmp_path
):
    put("parts/good", 30), put("parts/bad", 8, "defect")
    for number in range(10):  # Which of these are tested shows in the count of copies.
        shutil.copy(tmp_path / f"parts/good/00{number}.png", tmp_path / f"parts/good/c{number}.png")
    suite = {
        "repeats": 6,
        "threshold": "mean-std",
        "prepare": [{"embed": str(tiny_network)}],
        "scenarios": {"parts": {"file": str(tmp_path / "parts"), "normal": "good"}},
        "detectors": {"pixels": {"detector": "kde", "prepare": []}, "kde": None, "patch-knn": None},
    }
    results = run(suite, tmp_path / "out", debug=True)
    assert sum(passes) == 38
    copies = results.runs.pivot(index="repeat", columns="detector", values="normal_duplicates")
    assert copies.nunique(axis=1).eq(1).all()
    assert copies["kde"].nunique() > 1
    assert Ranking.of(results, "roc_auc").mean.at["parts", "patch-knn"] == 1
    (step,) = results.record.configs[2].prepare
    assert step["patches"]["sha256"] == Embedding(str(tiny_network)).pinned().sha256


def test_other_weights_pickles_and_remote_code_are_refused(put, tiny_network, tmp_path):
    photos, copy = photos_in(put("good", 1)), shutil.copytree(tiny_network, tmp_path / "copy")
    pinned = Embedding(str(copy)).pinned()
    config = json.loads((copy / "config.json").read_text())
    config |= {"model_type": "mine", "auto_map": {"AutoConfig": "mine.A", "AutoModel": "mine.B"}}
    (copy / "config.json").write_text(json.dumps(config))
    (copy / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(ValueError, match="not the network that was recorded"):
        pinned.features(photos)
    with pytest.raises(ValueError, match="cannot be loaded"):
        Embedding(str(copy)).features(photos)
    assert not (tmp_path / "ran").exists()
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(ValueError, match="could run code"):
        Embedding(str(copy)).features(photos)


def test_without_the_extra_the_message_says_what_to_install(put, monkeypatch):
    monkeypatch.setattr(network, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"pip install '\.\[photos\]'"):
        Embedding().features(photos_in(put("good", 1)))


def test_the_real_network_gives_its_own_features_and_finds_the_blot(put, internet):
    import torch
    from PIL import Image
    from transformers import AutoModel

    good, bad = put("good", 4, side=224), put("bad", 1, "defect", side=224)
    embedding = Embedding(patches=True).pinned()
    assert len(embedding.revision) == 40
    normal, defective = (embedding.features(photos_in(folder)) for folder in (good, bad))
    model = PatchKNN(patch_shape=normal.shape[1:], threshold="mean-std").fit(normal.reshape(4, -1))
    (distances,) = model.patch_distances(defective.reshape(1, -1))
    down, across = np.unravel_index(distances.argmax(), distances.shape)
    assert 2 <= down < 4
    assert 12 <= across < 14

    pixels = np.asarray(Image.open(bad / "000.png")) / 255
    pixels = torch.tensor((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    theirs = AutoModel.from_pretrained(embedding.model, revision=embedding.revision)
    expected = theirs(pixels.permute(2, 0, 1)[None]).pooler_output.detach().numpy()
    ours = Embedding().features(photos_in(bad))
    assert ours == pytest.approx(expected / np.linalg.norm(expected), abs=2e-4)
