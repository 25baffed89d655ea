"""Which edits to code and data give a trial another key."""

from pathlib import Path

import pytest

from occbench import run
from occbench.benchmarks.planning import code_hasher, fingerprint
from occbench.benchmarks.planning.fingerprint import sources
from occbench.detectors import registry


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("Find detectors by name", "Look detectors up by name", True),
        ("They read no files", "They open no files", True),  # A constant's docstring.
        ("# Every rate holds out", "# Any rate holds out", True),
        ('("threshold", "random_state")', '("threshold", "seed")', False),
        ("HELD_OUT_SHARE = 0.2", "HELD_OUT_SHARE = 0.3", False),
        ("np.random.seed(seed)", "np.random.seed(0)", False),
        ("class KDE(", "class Parzen(", True),
        ("class Excerpt", "class Extract", False),
    ],
)
def test_an_edit_to_occbench_counts_unless_to_a_comment_or_another_detector(
    monkeypatch, old, new, is_same
):
    before, read = fingerprint.fingerprint("ocsvm"), Path.read_bytes
    code = Path(registry.__file__).resolve().parents[1]
    files = [*code.glob("detectors/*.py"), *code.glob("benchmarks/running/*.py")]
    files.append(code / "datasets/dataset.py")
    assert any(old.encode() in read(file) for file in files)
    monkeypatch.setattr(Path, "read_bytes", lambda p: read(p).replace(old.encode(), new.encode()))
    assert (fingerprint.fingerprint("ocsvm") == before) == is_same


def test_the_key_covers_each_part_of_the_harness_and_pandas():
    assert all(any(fingerprint._ROOT.glob(pattern)) for pattern in fingerprint._HARNESS)
    assert "pandas" in sources("ocsvm")[1]


def test_a_trial_has_the_code_of_the_detectors_that_its_parameters_name(lab, fits, monkeypatch):
    suite = lab.suite(detectors={"ensemble": {"params": {"members": ["kde"]}}}, repeats=1)
    read = Path.read_bytes
    for old in (b"class LOF(", b"class OCSVM(", b"class KDE("):
        monkeypatch.setattr(
            Path, "read_bytes", lambda p, old=old: read(p).replace(old, b"class A(")
        )
        run(suite, lab.out)
    assert len(fits) == 2


def test_a_class_from_a_notebook_is_known_by_its_code_and_the_values_that_it_uses():
    cell = "POWER = 2\ndef f(x): return x ** POWER\nclass A:\n def fit(self, X): return f(X)\n"

    def described(source, cell_name):
        exec(compile(source, cell_name, "exec"), space := {"__name__": "__main__"})
        return code_hasher.describe(space["A"])[0]

    first = described(cell, "<cell 1>")
    assert described(f"unrelated = 1\n{cell}", "<cell 7>") == first
    for old, new in [("= 2", "= 3"), ("**", "*"), ("f(X)", "-f(X)")]:
        assert described(cell.replace(old, new), "<cell 1>") != first


def test_a_built_in_detector_depends_on_the_code_under_it_and_on_no_other_detector():
    files, libraries = sources("ocsvm")
    names = {path.stem for path in files.values()}
    assert {"ocsvm", "base", "thresholds", "solver", "svm_steps", "jit"} <= names
    assert not {"aen", "rbfdd", "dwsvdd"} & names
    assert "numba" in libraries
    assert "torch" in sources("aen")[1] - libraries


def test_changed_data_is_recomputed(lab, fits):
    rows = [f"{i % 7}.5,{i * i % 11},{'ok' if i % 5 else 'bad'}" for i in range(60)]
    scenarios = {"rows": {"file": "rows.csv", "label": "y", "normal": "ok"}}
    for first_row in ("1.5,2,ok", "1.5,2,ok", "1.5,3,ok"):
        (lab.folder / "rows.csv").write_text("\n".join(["a,b,y", first_row, *rows]))
        run(lab.suite(detectors=["knn"], scenarios=scenarios), lab.out)
    assert len(fits) == 6
