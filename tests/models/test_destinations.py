"""fit, score and scan replace their own earlier output, and nothing else."""

import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

import occbench
from occbench.cli import app

COMMANDS = ["score model {} --out {}", "scan {} --detector knn --explain --out {}"]


def invoked(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def table(readings, folder):
    (table := readings(80).rename(columns={"temp": 'temp,\n"C"'})).to_csv("in.csv", index=False)
    occbench.Model.save(occbench.fit("in.csv", "knn"), "model")
    return table


def linked(how):
    getattr(Path("link.csv"), how)("scored.csv")
    return "link.csv"


@pytest.mark.parametrize("command", [*COMMANDS, "fit {} --detector knn --out {}"])
@pytest.mark.parametrize("way", ["new/../scored.csv", "symlink_to", "hardlink_to"])
def test_an_input_is_kept_by_any_name_even_if_occbench_wrote_it(command, way):
    occbench.score_file("model", "in.csv", "scored.csv")
    before = Path("scored.csv").read_bytes()
    with pytest.raises(ValueError, match="would overwrite an input"):
        invoked(command.format("scored.csv", way if "/" in way else linked(way)))
    assert Path("scored.csv").read_bytes() == before


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".txt", ".xlsx", ".parquet"])
def test_scores_replace_earlier_scores_and_no_other_table(table, command, suffix):
    for _ in range(2):
        assert invoked(command.format("in.csv", f"out{suffix}")).exit_code == 0
    reviewed, mine = table.assign(anomaly_score=1, is_anomaly=0, notes="mine"), Path(f"a{suffix}")
    writers = {".xlsx": reviewed.to_excel, ".parquet": reviewed.to_parquet}
    writers.get(suffix, reviewed.to_csv)(mine)
    before = mine.read_bytes()
    for out in (mine, f"new/../{mine}"):
        with pytest.raises(ValueError, match="not a table of scores"):
            invoked(command.format("in.csv", out))
    assert mine.read_bytes() == before


@pytest.mark.parametrize("out", ["new/../in.csv", "other.zip"])
def test_a_model_replaces_no_other_file_or_archive(out):
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("model.json", '{"format": "layers-model"}')
    with pytest.raises(ValueError, match="is not a model"):
        occbench.Model.save(occbench.load("model"), out)
