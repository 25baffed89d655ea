"""Folders of images, and torchvision's sets."""

import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from occbench.datasets import DataUnavailableError, load_dataset, load_file
from occbench.datasets.builtin.vision import PARTS

PIXELS = np.random.default_rng(0).integers(256, size=(4, 5, 6, 3), dtype=np.uint8)


def put(folder, images):
    for name, pixels in images.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name)


@pytest.fixture
def torchvision(tmp_path, monkeypatch):
    monkeypatch.setenv("OCCBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("OCCBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("OCCBENCH_OFFLINE", "1")
    return pytest.importorskip("torchvision", reason="the vision extra is not installed")


def test_a_folder_by_class_gives_channels_first_in_the_unit_range(tmp_path):
    names = ["bad/1.png", "good/1.PNG", "good/2.bmp", "good/more/3.png"]
    put(tmp_path, dict(zip(names, PIXELS, strict=True)))
    for clutter in ("good/notes.txt", "good/._1.png", ".DS_Store"):
        (tmp_path / clutter).write_text("not an image")
    dataset = load_file(tmp_path)
    scenario = dataset.scenario(["good"])
    assert (scenario.image_shape, scenario.needs_preparing) == ((3, 5, 6), False)
    assert_allclose(scenario.normal.reshape(3, 3, 5, 6), np.moveaxis(PIXELS[1:], 3, 1) / 255, 1e-6)
    assert "Skipped 1 file(s)" in dataset.reading


def test_sizes_and_depths_are_brought_to_one(tmp_path):
    images = {
        "a/1.png": np.full((100, 200), 51, np.uint8),
        "a/2.png": np.full((200, 400), 51 * 257, np.uint16),
        "b/1.png": np.full((9, 9), 51, np.uint8),
    }
    put(tmp_path, images)
    dataset = load_file(tmp_path)
    assert (dataset.image_shape, np.unique(dataset.X).tolist()) == ((32, 64), [51])
    assert "Resized 3 image(s)" in dataset.reading


def test_a_damaged_image_or_a_folder_without_classes_is_named(tmp_path):
    put(tmp_path, {"1.png": PIXELS[0]})
    with pytest.raises(ValueError, match="each class in a folder of its own"):
        load_file(tmp_path)
    (tmp_path / "good").mkdir()
    (tmp_path / "good" / "2.png").write_bytes((tmp_path / "1.png").read_bytes()[:60])
    with pytest.raises(ValueError, match=r"2\.png cannot be read as an image"):
        load_file(tmp_path)


def test_an_npz_can_hold_images(tmp_path):
    np.savez(tmp_path / "images.npz", X=PIXELS, y=[0, 0, 0, 1])
    scenario = load_file(tmp_path / "images.npz").scenario([0])
    assert_allclose(scenario.anomalous.reshape(3, 5, 6), np.moveaxis(PIXELS[3], 2, 0) / 255, 1e-6)


def test_without_torchvision_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchvision", None)
    with pytest.raises(DataUnavailableError, match="vision extra"):
        load_dataset("torchvision:CIFAR10")


def write_mnist(folder, pixels):
    folder.mkdir(parents=True)
    for part, images, labels in [("train", pixels[:2], [7, 1]), ("t10k", pixels[2:], [7])]:
        header = struct.pack(">4i", 0x803, *images.shape)
        (folder / f"{part}-images-idx3-ubyte").write_bytes(header + images.tobytes())
        header = struct.pack(">2i", 0x801, len(labels))
        (folder / f"{part}-labels-idx1-ubyte").write_bytes(header + bytes(labels))


def test_torchvision_reads_both_parts_from_the_users_folder(torchvision, tmp_path):
    write_mnist(tmp_path / "data/torchvision/MNIST/raw", pixels := PIXELS[:3, :, :, 0])
    dataset = load_dataset("torchvision:MNIST")
    assert_array_equal(dataset.X, pixels.reshape(3, -1))
    assert (dataset.labels.tolist(), dataset.image_shape) == ([7, 1, 7], (5, 6))


def test_torchvision_downloads_into_the_cache_whole_or_not_at_all(
    torchvision, tmp_path, monkeypatch
):
    def interrupted(self):
        write_mnist(Path(self.raw_folder), PIXELS[:3, :, :, 0])
        raise RuntimeError("the connection dropped")

    def completed(self):
        if not Path(self.raw_folder).exists():
            write_mnist(Path(self.raw_folder), PIXELS[:3, :, :, 0])

    monkeypatch.delenv("OCCBENCH_OFFLINE")
    monkeypatch.setattr(torchvision.datasets.MNIST, "download", interrupted)
    with pytest.raises(DataUnavailableError, match="the connection dropped"):
        load_dataset("torchvision:MNIST")
    assert not list((tmp_path / "cache/torchvision").iterdir())
    monkeypatch.setattr(torchvision.datasets.MNIST, "download", completed)
    load_dataset("torchvision:MNIST")
    monkeypatch.setenv("OCCBENCH_OFFLINE", "1")
    assert len(load_dataset("torchvision:MNIST").X) == 3


@pytest.mark.parametrize("name", PARTS)
def test_a_missing_torchvision_set_says_where_to_put_it(torchvision, tmp_path, name):
    (root := tmp_path / "data/torchvision").mkdir(parents=True)
    with pytest.raises(DataUnavailableError, match="OCCBENCH_OFFLINE is set") as refusal:
        load_dataset(f"torchvision:{name}")
    assert str(root) in str(refusal.value)
    assert not list(root.iterdir())


def test_a_folder_is_read_as_torchvision_reads_it(torchvision, tmp_path):
    put(tmp_path, dict(zip(["a/1.png", "a/2.png", "b/1.png", "b/2.png"], PIXELS, strict=True)))
    theirs = torchvision.datasets.ImageFolder(tmp_path, torchvision.transforms.ToTensor())
    expected = [image.numpy().ravel() for image, label in theirs if label == 1]
    assert_allclose(load_file(tmp_path).scenario(["a"]).anomalous, expected, rtol=1e-6)


def test_a_drawing_on_a_transparent_ground_is_not_lost(tmp_path):
    (tmp_path / "good").mkdir()
    Image.fromarray(np.array([[[0, 255], [0, 0]]], np.uint8)).save(tmp_path / "good" / "1.png")
    assert load_file(tmp_path).X.tolist() == [[0, 128]]
