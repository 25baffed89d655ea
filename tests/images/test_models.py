"""fit, score, scan and compare on folders."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import occbench
from occbench import run
from occbench.commands.compare import comparison_suite

SMALL = {"bank_size": 1000}


@pytest.fixture
def fit(tiny_network):
    return lambda *given, **options: occbench.fit(*given, embed=str(tiny_network), **options)


def test_the_rate_holds_on_fresh_good_images_and_defects_are_caught(put, fit, tmp_path):
    occbench.Model.save(fit(put("good", 80), params=SMALL, threshold=0.2), tmp_path / "parts.model")
    put("later/good", 120), put("later/bad", 5, "defect", side=90)
    tally = occbench.score_file(
        tmp_path / "parts.model", tmp_path / "later", tmp_path / "scored.csv", normal=["good"]
    )
    assert tally.performance.metrics["false_alarm_rate"] == pytest.approx(0.2, abs=0.11)
    assert tally.performance.metrics["detection_rate"] == 1
    scored = pd.read_csv(tmp_path / "scored.csv")
    assert list(scored) == ["file", "anomaly_score", "is_anomaly"]
    model = occbench.load(tmp_path / "parts.model")
    assert (model.name, len(scored)) == ("patch-knn", 125)
    assert model.score_samples(scored.file[0]) == pytest.approx([-scored.anomaly_score[0]])


def test_a_heat_map_marks_the_defect_and_replaces_only_earlier_ones(put, fit, tmp_path):
    model, later = fit(put("good", 30)), put("later", 1, "defect", name="<b>{}.png")
    put("later", 1)
    for _ in range(2):  # The first run's pictures lie among the photographs.
        occbench.score_file(model, later, later / "scored.csv", explain=True)
    _, row = pd.read_csv(later / "scored.csv").itertuples()
    pixels = np.asarray(Image.open(later / row.heat_map).resize((8, 8), Image.Resampling.BOX))
    plain = np.asarray(Image.open(row.file).resize((8, 8), Image.Resampling.BOX))
    change = np.abs(pixels.astype(int) - plain).sum(axis=2)
    assert change[:3, 5:].max() > 30
    assert np.median(change) < 5
    page = (later / "scored-heat-maps/index.html").read_text()
    assert "&lt;b&gt;0.png" in page
    assert "http" not in page.replace("http-equiv", "").split("base64")[0]


@pytest.mark.parametrize("is_stamped", [True, False])
def test_heat_maps_replace_only_their_own_tables(put, fit, tmp_path, is_stamped):
    model, maps = fit(put("good", 30)), tmp_path / "a-heat-maps"

    def explained(photos, name):
        occbench.score_file(model, photos, tmp_path / name, explain=True)
        return {path: path.read_bytes() for path in maps.iterdir()}

    explained(put("three", 3, "defect"), "a.csv")
    if not is_stamped:  # As earlier releases wrote them.
        page = maps / "index.html"
        page.write_text(page.read_text().replace('<meta name="table" content=".csv">', ""))
        for path in maps.glob("*.png"):
            Image.fromarray(np.asarray(Image.open(path))).save(path)
    first = next(maps.glob("0001-*"))
    mine = {shutil.copy(first, maps / n) for n in (f"{first.stem} copy.png", "2026-05-01.png")}
    before = {path: path.read_bytes() for path in maps.iterdir()}
    one = put("one", 1, "defect", name="new{}.png")
    assert explained(one, "a.xlsx") == before
    assert (tmp_path / "a.xlsx-heat-maps/0001-new0.png").is_file()
    assert set(explained(one, "a.csv")) == {*mine, maps / "index.html", maps / "0001-new0.png"}

    (maps / "0001-new0.png").write_text("mine")
    with pytest.raises(ValueError, match=r"0001-new0\.png, which is not a heat map"):
        explained(one, "a.csv")


def test_only_good_training_images_are_learned(put, fit, tmp_path):
    put("part/train/good", 21), put("part/test/good", 2), put("part/test/crack", 2, "defect")
    assert fit(tmp_path / "part").trained.n_train == 21
    put("mixed/OK", 22), put("mixed/NG", 3, "defect")
    with pytest.raises(ValueError, match="--normal OK"):
        fit(tmp_path / "mixed")
    assert fit(tmp_path / "mixed", "rbfdd", normal=["OK"]).trained.n_train == 22


def test_a_model_insists_on_its_own_network_wherever_that_is(put, tiny_network, tmp_path):
    good, home = put("good", 20), shutil.copytree(tiny_network, tmp_path / "network")
    occbench.Model.save(occbench.fit(good, embed=str(home)), path := tmp_path / "parts.model")
    (home / "config.json").write_text((home / "config.json").read_text().replace("gelu", "relu"))
    with pytest.raises(ValueError, match="not the network that was recorded"):
        occbench.score_file(path, good, tmp_path / "scored.csv")
    assert (
        occbench.score_file(path, good, tmp_path / "scored.csv", embed=str(tiny_network)).rows == 20
    )


def test_an_unreadable_image_or_a_table_is_named(put, fit, tmp_path):
    model, later = fit(put("good", 20)), put("later", 2)
    (later / "001.png").write_bytes((later / "001.png").read_bytes()[:70])
    with pytest.raises(ValueError, match=r"001\.png cannot be read"):
        occbench.score(model, later)
    with pytest.raises(ValueError, match="is for photographs"):
        occbench.score(model, pd.DataFrame({"a": [1]}))


def test_a_scan_finds_a_defect_that_has_a_copy(put, tiny_network, tmp_path):
    put("heap", 40), put("heap", 1, "defect", name="odd{}.png")
    shutil.copy(tmp_path / "heap/odd0.png", tmp_path / "heap/odd1.png")
    occbench.scan(
        tmp_path / "heap", out=tmp_path / "scan.csv", explain=True, embed=str(tiny_network)
    )
    worst = pd.read_csv(tmp_path / "scan.csv").nsmallest(2, "anomaly_rank")
    assert worst.file.str.contains("odd").all()
    assert all((tmp_path / name).is_file() for name in worst.heat_map)


def test_fit_repeats_a_comparison_of_photographs(put, tiny_network, tmp_path):
    put("parts/ok", 40), put("parts/bad", 12, "defect")
    suite = comparison_suite([tmp_path / "parts"], embed=str(tiny_network), normal=["ok"])
    run(suite, tmp_path / "out", detectors=["patch-knn"], threshold=0.15, repeats=2, debug=True)
    model = occbench.fit(tmp_path / "parts", comparison=tmp_path / "out")
    assert (model.name, model.detector.threshold, model.trained.n_train) == ("patch-knn", 0.15, 40)
    assert model.schema.step["patches"]["model"] == str(tiny_network)
