"""A results folder is refused when it is damaged, and kept when it is someone else's."""

import pytest

from occbench import Results, run


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:-9],
        lambda text: "".join(text.splitlines(keepends=True)[:1]),
        lambda text: "".join(text.splitlines(keepends=True)[:4]),  # One detector, whole.
        lambda text: "".join(line for line in text.splitlines(True) if ",2,ok," not in line),
        lambda text: text.replace(",1,ok,", ",0,ok,"),
        lambda text: text.replace(",ok,0.", ",ok,x."),
    ],
)
def test_a_damaged_runs_csv_is_refused_by_name(lab, fits, damage):
    run(lab.suite(detectors=["knn", "kde"]), lab.out)
    (lab.out / "runs.csv").write_text(damage((lab.out / "runs.csv").read_text()))
    with pytest.raises(ValueError, match=r"runs\.csv"):
        Results.load(lab.out)


@pytest.mark.parametrize("content", ["{}", '{"format": 2, "title": "mine"}', "[1]", "text"])
def test_someone_elses_run_json_is_kept(lab, fits, content):
    lab.out.mkdir()
    (lab.out / "run.json").write_text(content)
    with pytest.raises(ValueError, match=r"would overwrite .*run\.json"):
        run(lab.suite(detectors=["knn"]), lab.out)
    assert (lab.out / "run.json").read_text() == content


def test_a_folder_is_kept_for_its_own_suite_through_edits(lab, fits):
    run(lab.suite(detectors=["knn"]), lab.out)
    run(lab.suite(detectors=["kde"], title="Edited"), lab.out)
    table = (lab.out / "table.md").read_text()
    with pytest.raises(ValueError, match="another suite, suite"):
        run(lab.suite("ablation.yaml", detectors=["knn"]), lab.out)
    assert (lab.out / "table.md").read_text() == table
