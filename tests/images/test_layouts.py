"""Folders as people keep them."""

from collections import Counter

import numpy as np
import pytest
from PIL import Image

from occbench.datasets import load_file
from occbench.datasets.images.decoding import ImageFiles


def test_mvtecs_layout_has_its_official_split_and_no_masks(put, tmp_path):
    put("part/train/good", 5), put("part/test/good", 2), put("part/test/crack", 3, "defect")
    put("part/ground_truth/crack", 3, "mask", name="{:03}_mask.png")
    (tmp_path / "part/readme.txt").write_text("A licence.")
    dataset = load_file(tmp_path / "part")
    parts = Counter(zip(dataset.labels.tolist(), dataset.metadata.is_test.tolist(), strict=True))
    assert parts == {("good", False): 5, ("good", True): 2, ("crack", True): 3}
    assert dataset.split == "official"
    with pytest.raises(ValueError, match="a folder for each product"):
        load_file(tmp_path)


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("mask/crack", "{:03}.png"),
        ("seg", "{:03}.png"),
        ("NG", "{:03}_mask.png"),
        ("GT", "x{}.jpg"),
    ],
)
def test_masks_are_never_images_to_classify(put, tmp_path, folder, name):
    put("nuts/good", 4), put("nuts/NG", 3, "defect"), put(f"nuts/{folder}", 3, "mask", name=name)
    dataset = load_file(tmp_path / "nuts")
    assert Counter(dataset.labels.tolist()) == {"good": 4, "NG": 3}
    assert "Skipped 3 mask(s)" in dataset.reading


def test_photographs_of_masks_and_black_frames_are_classes(put, tmp_path):
    put("faces/bare", 2), put("faces/mask", 2)
    (tmp_path / "faces/dark").mkdir()
    Image.new("L", (56, 56)).save(tmp_path / "faces/dark/000.png")
    assert set(load_file(tmp_path / "faces").labels) == {"bare", "mask", "dark"}


def test_a_second_folder_is_the_test_part(put, tmp_path):
    put("history", 4), put("later/ok", 2), put("later/bad", 1, "defect")
    dataset = load_file(tmp_path / "history", test=tmp_path / "later", normal=["ok"])
    assert dataset.labels[~dataset.metadata.is_test].tolist() == ["ok"] * 4
    assert sorted(dataset.labels[dataset.metadata.is_test]) == ["bad", "ok", "ok"]


def test_a_photograph_is_turned_upright_and_not_kept_at_its_full_size(tmp_path):
    pixels = np.zeros((2000, 3000), np.uint8)
    pixels[:, :1500] = 255
    (exif := Image.Exif())[0x0112] = 6  # The left edge is the top.
    Image.fromarray(pixels).save(tmp_path / "1.jpg", exif=exif)
    seen = np.asarray(ImageFiles((tmp_path / "1.jpg",)).open(0, 100))
    assert seen.shape == (375, 250)
    assert (seen[:180].min(), seen[195:].max()) == (255, 0)


@pytest.mark.parametrize("white", [1023, 4095, 65535])
def test_sixteen_bit_greys_keep_their_contrast_and_their_brightness(tmp_path, white):
    paths = [tmp_path / f"{number}.png" for number in range(3)]
    for path, share in zip(paths, [0.75, 0.75, 0.125], strict=True):
        Image.fromarray(np.full((9, 9), share * (white + 1), np.uint16)).save(path)
    photos = ImageFiles(tuple(paths)).with_own_levels()
    assert [photos.open(place, 9).getpixel((0, 0)) for place in range(3)] == [192, 192, 32]
