"""An edit recomputes the results that it can change, and no others."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from occbench.benchmarks import Results, run
from occbench.benchmarks.planning import by_value, fingerprint
from occbench.benchmarks.planning.fingerprint import sources
from occbench.detectors import registry

PLUGIN = """
import functools, importlib, json
from occbench.detectors import create
HERE = Path(__file__).parent

@functools.cache
def settings():
    return json.loads((HERE / "settings.json").read_text())

def detector(name, power):
    def before_fit(self, X):
        self.power = power()
    register(name)(type(name, (Centroid,), {"before_fit": before_fit}))

def from_sys_path():
    sys.path.insert(0, str(HERE.parent / "lib"))
    import far
    return far.POWER

detector("json", settings)
detector("npy", lambda: np.load("weights.npy"))
detector("beside", lambda: importlib.import_module("beside").POWER)
detector("sys-path", from_sys_path)
detector("python-path", lambda: __import__("elsewhere").POWER)
detector("listing", lambda: len(list((HERE / "parts").iterdir())))

@register("first")
class First(Centroid):
    def before_fit(self, X):
        self.power = 1
        with open("own.log", "a+") as log:
            print(len(Path("own.log").read_text()), file=log)

@register("team")
class Team(Centroid):
    def __init__(self, members=()):
        self.members = members
    def before_fit(self, X):
        self.power = create(self.members[0]["name"], threshold="mean-std").fit(X).estimator_.power
"""
FILES = {
    "own/settings.json": "3",
    "own/beside.py": "POWER = 3\n",
    "own/parts/one": "",
    "lib/far.py": "POWER = 3\n",
    "path/elsewhere.py": "POWER = 3\n",
}
NAMES = ["json", "npy", "beside", "sys-path", "python-path", "listing", "first"]
EDITS = [
    ("own/settings.json", "3", "4", {"json"}),
    ("weights.npy", "\x08@", "\x10@", {"npy"}),
    ("own/beside.py", "3", "4", {"beside"}),
    ("own/beside.py", "3", "3  # A comment.", set()),
    ("lib/far.py", "3", "4", {"sys-path"}),
    ("path/elsewhere.py", "3", "4", {"python-path"}),
    ("own/parts/two", "", "", {"listing"}),
    ("own/mine.py", "self.power = 1", "self.power = 4", {"first", "team"}),
    ("own/mine.py", "self.power = 1", '"""Why."""\n        self.power = 1', set()),
    ("own/mine.py", "X.mean(axis=0)", "np.median(X, axis=0)", {*NAMES, "team"}),
]


def test_a_trial_runs_again_when_anything_that_it_read_changes(lab, request, monkeypatch):
    for name, content in FILES.items():
        (lab.folder / name).parent.mkdir(exist_ok=True)
        (lab.folder / name).write_text(content)
    np.save(lab.folder / "weights.npy", 3.0)
    lab.plugin(PLUGIN, "own/mine.py")
    team = {"team": {"params": {"members": [{"name": "first"}]}}}
    lab.suite(detectors=dict.fromkeys(NAMES) | team, repeats=2)

    def run_in(folder, **options):
        with monkeypatch.context() as patch:
            patch.chdir(folder)
            patch.syspath_prepend(folder / "path")
            return run("suite.yaml", "out", plugins=["own/mine.py"], jobs=1, **options)

    assert not run_in(lab.folder).problems()
    files = json.loads((lab.out / "provenance.json").read_text())["files"]
    assert files["json"] == {
        name: hashlib.sha256((lab.folder / "own" / name).read_bytes()).hexdigest()
        for name in ("mine.py", "settings.json")
    }

    # From here on, fits run in this process. Each edit is made in a copy of the whole project.
    fits, copies = request.getfixturevalue("fits"), request.getfixturevalue("tmp_path_factory")
    for name, old, new, expected in EDITS:
        copy = shutil.copytree(lab.folder, copies.mktemp("copy") / "project")
        content = (copy / name).read_bytes() if old else b""
        (copy / name).write_bytes(content.replace(old.encode(), new.encode()))
        fits.clear()
        run_in(copy)
        assert {fit[0].detector for fit in fits} == expected, (name, new)

    fits.clear()
    run_in(lab.folder, fresh=True)
    assert len(fits) == 2 * 8


def test_another_folder_keeps_its_scores_when_a_shared_store_gets_new_ones(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    plugin = lab.plugin("""
        @register("mine")
        class Mine(Centroid):
            def before_fit(self, X):
                self.power = float(Path("power").read_text())
    """)
    suite = lab.suite(detectors=["mine"], repeats=1)
    Path("power").write_text("1")
    before = run(suite, "a", plugins=[plugin], jobs=1).scores()
    Path("power").write_text("4")
    after = run(suite, "b", plugins=[plugin], store="a", debug=True).scores()
    assert Results.load("a").scores().equals(before)
    assert not after.equals(before)


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("is taken, by", "already belongs to", True),
        ("has no parameter {param!r}", "takes no {param}", True),
        ("With {held_out} held-out rows the", "With only {held_out} rows held out, the", True),
        ('("threshold", "random_state")', '("threshold", "seed")', False),
        ("HELD_OUT_SHARE = 0.2", "HELD_OUT_SHARE = 0.3", False),
        ("np.random.seed(seed)", "np.random.seed(0)", False),
        ("class KDE(", "class Parzen(", True),
    ],
)
def test_an_edit_to_occbench_counts_unless_to_a_message_or_another_detector(
    monkeypatch, old, new, is_same
):
    before, read = fingerprint.fingerprint("ocsvm"), Path.read_bytes
    code = Path(registry.__file__).resolve().parents[1]
    files = [*code.glob("detectors/*.py"), *code.glob("benchmarks/running/*.py")]
    assert any(old.encode() in read(file) for file in files)
    monkeypatch.setattr(Path, "read_bytes", lambda p: read(p).replace(old.encode(), new.encode()))
    assert (fingerprint.fingerprint("ocsvm") == before) == is_same


def test_a_sentence_in_a_plug_in_counts_unless_it_is_a_message():
    code = 'PROMPT = "a photo of a {}"\nif not PROMPT:\n    raise ValueError("there is no prompt")'
    plain, prompt, message = (
        fingerprint.module_fingerprint(text.encode())
        for text in (code, code.replace("photo", "sketch"), code.replace("there is", "I have"))
    )
    assert message == plain != prompt


def test_a_class_from_a_notebook_is_known_by_its_code_and_the_values_that_it_uses():
    cell = "POWER = 2\ndef f(x): return x ** POWER\nclass A:\n def fit(self, X): return f(X)\n"

    def described(source, cell_name):
        exec(compile(source, cell_name, "exec"), space := {"__name__": "__main__"})
        return by_value.describe(space["A"])[0]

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
