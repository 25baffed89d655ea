"""Rotation, pages, and images of more than 8 bits."""

import runpy
import struct
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, TiffImagePlugin

import occbench
from occbench.datasets import load_file
from occbench.datasets.images.decoding import ImageFiles

STORED = Path(__file__).parents[1] / "models/stored/images"
INPUTS = runpy.run_path(str(STORED / "inputs.py"))
ORIENTATION = 0x0112


def seen(paths):
    files = ImageFiles.of(paths).with_own_levels()
    return [np.asarray(files.open(index, 64)) for index in range(len(files))]


def saved(folder, frames, suffix="tif"):
    paths = [folder / f"{number:02}.{suffix}" for number in range(len(frames))]
    for path, frame in zip(paths, frames, strict=True):
        Image.fromarray(frame).save(path)
    return paths


def tiff_in_16_bits(pixels, order, is_compressed=False):
    height, width, channels = pixels.shape
    data = pixels.astype(f"{order}u2").tobytes()
    data = zlib.compress(data) if is_compressed else data
    tags = {256: width, 257: height, 258: 16, 259: 8 if is_compressed else 1, 262: 2}
    tags |= {273: 8 + 2 + 8 * 12 + 4, 277: channels, 279: len(data)}
    entries = (struct.pack(f"{order}HHIH2x", tag, 3, 1, value) for tag, value in tags.items())
    header = {"<": b"II", ">": b"MM"}[order] + struct.pack(f"{order}HIH", 42, 8, len(tags))
    return header + b"".join(entries) + bytes(4) + data


def test_a_photograph_is_turned_upright_and_not_kept_at_its_full_size(tmp_path):
    pixels = np.zeros((2000, 3000), np.uint8)
    pixels[:, :1500] = 255
    (exif := Image.Exif())[ORIENTATION] = 6  # The left edge is the top.
    Image.fromarray(pixels).save(tmp_path / "1.jpg", exif=exif)
    upright = np.asarray(ImageFiles.of([tmp_path / "1.jpg"]).open(0, 100))
    assert upright.shape == (375, 250)
    assert (upright[:180].min(), upright[195:].max()) == (255, 0)


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, -1), (8, 1)])
def test_a_grey_tiff_is_turned_upright(tmp_path, orientation, turns, kind, compression):
    pixels = np.random.default_rng(0).integers(256, size=(20, 30)).astype(kind)
    options = {"tiffinfo": {ORIENTATION: orientation}, "compression": compression}
    Image.fromarray(pixels).save(tmp_path / "1.tif", **options)
    assert_array_equal(seen([tmp_path / "1.tif"])[0], np.rot90(pixels, turns))


@pytest.mark.parametrize("white", [1023, 4095, 65535])
def test_sixteen_bit_greys_keep_their_contrast_and_their_brightness(tmp_path, white):
    frames = [np.full((9, 9), share * (white + 1), np.uint16) for share in (0.75, 0.75, 0.125)]
    assert [each[0, 0] for each in seen(saved(tmp_path, frames, "png"))] == [192, 192, 32]


@pytest.mark.parametrize("has_bad_pixels", [False, True])
@pytest.mark.parametrize(
    ("low", "span", "kind"),
    [(51300, 800, "u2"), (7000, 90, "u2"), (-900, 1800, "i4"), (2e5, 900, "i4"), (20, 0.5, "f4")],
)
def test_a_narrow_band_is_stretched_with_room_for_defects(
    tmp_path, low, span, kind, has_bad_pixels
):
    scenes = np.tile(np.linspace(0, 1, 40), (12, 40, 1))
    scenes[0, 10:15, 10:15], scenes[1, 10:15, 10:15], scenes[2] = 1.3, -0.3, 9
    frames = (low + span * scenes).astype(kind)
    if has_bad_pixels:
        frames[:, :4], frames[:, 30, 30], frames[:, 35, 5] = 0, 65535, 60000
    found = np.array(seen(saved(tmp_path, frames)))
    # The band fills the middle half of the greys.
    assert_allclose(found[:, 5:29], (64 + 128 * scenes[:, 5:29]).clip(0, 255), atol=8)


def test_frames_whose_level_drifts_are_not_clipped(tmp_path):
    frames = [np.uint16(30000 + 200 * step + np.indices((50, 50))[1] * 2) for step in range(19)]
    assert all(0 < each.min() < each.max() < 255 for each in seen(saved(tmp_path, frames)))


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize(
    "encoded",
    [
        INPUTS["png_in_16_bits"],
        lambda pixels: tiff_in_16_bits(pixels, "<"),
        lambda pixels: tiff_in_16_bits(pixels, ">"),
        lambda pixels: tiff_in_16_bits(pixels, ">", is_compressed=True),
        lambda pixels: b"P6 30 20 65535\n" + pixels.astype(">u2").tobytes(),
    ],
    ids=["PNG", "little-endian TIFF", "big-endian TIFF", "compressed TIFF", "PPM"],
)
def test_colour_keeps_the_top_8_of_the_bits_that_it_fills(tmp_path, encoded, bits):
    pixels = np.random.default_rng(0).integers(2**bits, size=(20, 30, 3))
    (tmp_path / "image").write_bytes(encoded(pixels))
    assert_array_equal(seen([tmp_path / "image"])[0], pixels >> (bits - 8))


@pytest.mark.parametrize("channels", [2, 4])
def test_deep_pixels_with_alpha_are_grey_where_transparent(tmp_path, channels):
    pixels = np.random.default_rng(0).integers(1024, size=(20, 30, channels))
    pixels[:10, :, -1], pixels[10:, :, -1] = 0, 65535
    (tmp_path / "1.png").write_bytes(INPUTS["png_in_16_bits"](pixels))
    (found,) = seen([tmp_path / "1.png"])
    assert (found[:10] == 128).all()
    assert (found[10:] == pixels[10:, :, :-1] >> 2).all()


@pytest.mark.parametrize("kind", ["u2", "f4"])
def test_a_model_scores_by_the_levels_that_it_was_fitted_on(put, tiny_network, tmp_path, kind):
    greys = [np.asarray(Image.open(path))[..., 0] for path in put("bytes", 22).iterdir()]
    (good := tmp_path / "good").mkdir()
    saved(good, [grey.astype(kind) + 51300 for grey in greys[:20]])
    occbench.Model.save(
        occbench.fit(good, embed=str(tiny_network)), path := tmp_path / "parts.model"
    )
    ((low, high),) = occbench.load(path).schema.windows.values()
    assert 51300 < low < 51300 + 90 < 51300 + 150 < high < 51300 + 256

    warmer = greys[21].astype(kind) + 51320
    in_bytes = np.uint8(((warmer - low) / (high - low) * 256).clip(0, 255))
    deep, plain = (occbench.score(path, each) for each in saved(tmp_path, [warmer, in_bytes]))
    assert_allclose(deep.anomaly_score, plain.anomaly_score, rtol=2e-3)


def test_floating_point_pixels_need_a_window(tmp_path):
    with pytest.raises(ValueError, match=r"00\.tif .* floating-point"):
        ImageFiles.of(saved(tmp_path, [np.ones((9, 9), np.float32)])).open(0, 9)


@pytest.mark.parametrize("suffix", ["tif", "gif", "png"])
def test_each_page_is_an_image_of_its_files_class(tmp_path, suffix):
    for name, levels in {"bad": [10, 20], "good": [30, 40, 50]}.items():
        (tmp_path / name).mkdir()
        first, *rest = (Image.new("L", (9, 9), level) for level in levels)
        first.save(tmp_path / name / f"1.{suffix}", save_all=True, append_images=rest)
    dataset = load_file(tmp_path)
    assert dataset.X[:, 0].tolist() == [10, 20, 30, 40, 50]
    assert dataset.labels.tolist() == ["bad"] * 2 + ["good"] * 3


def test_the_window_covers_every_view_in_files_of_two_pages(tmp_path):
    first, second = (Image.fromarray(np.uint16(low + np.indices((9, 9))[1])) for low in (5e4, 51e3))
    for number in range(10):
        first.save(tmp_path / f"{number}.tif", save_all=True, append_images=[second])
    assert all(0 < each.min() <= each.max() < 255 for each in seen(sorted(tmp_path.iterdir())))


def test_previews_are_not_pages(tmp_path):
    image = Image.new("RGB", (16, 16))
    image.save(tmp_path / "1.jpg", "MPO", save_all=True, append_images=[image])
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / "2.tif", new=True) as file:
        for is_thumbnail in (0, 1, 0):
            image.save(file, "TIFF", tiffinfo={254: is_thumbnail})
            file.newFrame()
    assert ImageFiles.of(sorted(tmp_path.iterdir())).pages == (0, 0, 2)


def test_a_defect_on_a_later_page_is_an_alarm_on_that_page(put, tiny_network, tmp_path):
    model, later = occbench.fit(put("good", 25), embed=str(tiny_network)), put("later", 1)
    good, bad = (Image.open(each / "000.png") for each in (later, put("bad", 1, "defect")))
    good.save(later / "views.tif", save_all=True, append_images=[bad])
    for out in ("scored.xlsx", "scored.parquet", "scored.csv"):
        occbench.score_file(model, later, tmp_path / out, explain=out == "scored.csv")
    scored = pd.read_csv(tmp_path / "scored.csv")
    assert list(scored)[:2] == ["file", "page"]
    assert scored.page.tolist() == occbench.score(model, later).page.tolist() == [1, 1, 2]
    singly = occbench.score(model, [later / "000.png", tmp_path / "bad/000.png"]).anomaly_score
    assert_allclose(scored.anomaly_score, singly[[0, 0, 1]], rtol=1e-3)
    assert "views.tif, page 2" in (tmp_path / "scored-heat-maps/index.html").read_text()


def test_a_model_of_format_2_scores_as_it_did(tmp_path):
    INPUTS["write_network"](network := tmp_path / "network")
    INPUTS["write_images"](tmp_path)
    model, expected = occbench.load(STORED / "2-patch-knn.model"), STORED / "2-patch-knn.csv"
    scored, expected = (
        occbench.score(model, tmp_path / "new", embed=str(network)),
        pd.read_csv(expected),
    )
    # Features are rounded to half precision, which another processor may do the other way.
    assert_allclose(scored.anomaly_score, expected.anomaly_score, rtol=2e-3)
    assert scored.is_anomaly.tolist() == expected.is_anomaly.tolist()

    misread = replace(model, schema=replace(model.schema, n_features=7))
    with pytest.raises(ValueError, match="fit it again"):
        occbench.score(misread, tmp_path / "new", embed=str(network))
