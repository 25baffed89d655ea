"""Which files in a folder are images, and their classes and parts."""

import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

import occbench
from occbench.benchmarks.report.plot_style import save_figure
from occbench.datasets import load_file
from occbench.datasets.images.folders import ImageFolder, holds_photos

RESULTS = Path(__file__).parents[2] / "results"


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


def listed(folder):
    found = ImageFolder.of(folder)
    return [str(path.relative_to(folder)) for path in found.files.paths], found.notes


def test_every_image_that_pillow_reads_is_listed_whatever_its_name(tmp_path):
    formats = {"a.jfif": "JPEG", "b.jp2": "JPEG2000", "c.tga": "TGA", "d.pnm": "PPM"}
    formats |= {"e": "TIFF", "f.001": "PNG", "g.pcx": "PCX", "__h.png": "PNG", "__i/j.bmp": "BMP"}
    formats |= {"k.avif": "AVIF"} if ".avif" in Image.registered_extensions() else {}
    (tmp_path / "__i").mkdir(), (tmp_path / "__MACOSX").mkdir()
    for name, kind in formats.items():
        Image.new("RGB", (16, 16), (200, 90, 40)).save(tmp_path / name, kind)
    for name in ("__MACOSX/._a.jfif", "bmi.csv", "data.h5", "notes.tga"):
        (tmp_path / name).write_text("BMI,age\n22,40\n" * 9)
    Image.new("RGB", (16, 16)).save(tmp_path / "drawing.eps")
    names, (note,) = listed(tmp_path)
    assert (set(names), note[:17]) == (set(formats), "Skipped 4 file(s)")
    files = ImageFolder.of(tmp_path).files
    for index in range(len(files)):
        assert files.open(index, 16).getpixel((8, 8)) == pytest.approx((200, 90, 40), abs=4)


def test_linked_folders_are_followed_and_each_image_is_listed_once(put, tmp_path):
    today, line = put("today/z", 1).parent, put("elsewhere/line", 1)
    put("elsewhere/private", 1), put("yesterday", 1)
    links = {"line": line, "line-again": line, "latest": today / "z", "z/loop": today}
    links |= {"up": tmp_path, "line/up": line.parent, "line/back": today, "self": today / "self"}
    for name, target in links.items():
        (today / name).symlink_to(target)
    names, (note,) = listed(today)
    assert names == ["line/000.png", "z/000.png"]
    assert "such as self" in note


@pytest.mark.parametrize("out", ["parts/compared", "parts/good/more", "parts"])
def test_a_report_among_the_images_is_not_read_as_images(put, tmp_path, out):
    put("parts/good", 6), put("parts/figures", 2, "defect"), put("parts/x-heat-maps", 1)
    before = listed(parts := tmp_path / "parts")[0]
    assert len(before) == 9
    shutil.copytree(RESULTS / "photos", tmp_path / out, dirs_exist_ok=True)
    save_figure(Figure(), tmp_path / out / "figures/new")
    Figure().savefig(tmp_path / out / "figures/loss.png")  # As early releases wrote them.
    shutil.copy(tmp_path / out / "figures/new.png", parts / "good/renamed.png")
    assert listed(parts)[0] == before
    assert holds_photos(parts)


def test_heat_maps_and_scores_are_known_under_any_name(put, tiny_network, tmp_path):
    model, later = occbench.fit(put("good", 20), embed=str(tiny_network)), put("later", 1, "defect")
    occbench.score_file(model, later, later / "a.csv", explain=True)
    (later / "a-heat-maps").rename(maps := later / "pictures")
    shutil.copy(maps / "0001-000.png", later / "worst.png")
    Image.new("L", (9, 9)).save(maps / "0002-unstamped.png")
    assert listed(later) == (["000.png"], [])
    assert len(occbench.score(model, later)) == 1


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_one_image_beside_its_scores_is_still_a_folder_of_images(put, tiny_network, suffix):
    model, one = occbench.fit(put("good", 20), embed=str(tiny_network)), put("one", 1)
    for _ in range(2):
        assert occbench.score_file(model, one, one / f"scored{suffix}").rows == 1
    pd.DataFrame({"load": [1, 2]}).to_parquet(one / "readings.parquet")
    assert not holds_photos(one)
