"""An edit recomputes the results that it can change, and no others."""

import pytest

from occbench.benchmarks import run
from occbench.benchmarks.planning.fingerprint import sources
from occbench.detectors import AEN, OCSVM

TWO = """
from helping_hand import POWER

@register("first")
class First(Centroid):
    def before_fit(self, X):
        self.power = POWER

@register("second")
class Second(Centroid):
    def before_fit(self, X):
        self.power = 1
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "recomputed"),
    [
        ("mine.py", "self.power = 1", "self.power = 4", {"second"}),
        ("mine.py", "X.mean(axis=0)", "np.median(X, axis=0)", {"first", "second"}),
        ("mine.py", "self.power = 1", '"""Why."""\n        self.power = 1  # A comment.', set()),
        ("helping_hand.py", "3", "4", {"first", "second"}),
    ],
)
def test_an_edit_to_a_plug_in(lab, fits, file, old, new, recomputed):
    (lab.folder / "helping_hand.py").write_text("POWER = 3\n")
    suite, plugin = lab.suite(detectors=["first", "second", "knn"]), lab.plugin(TWO)
    run(suite, lab.out, plugins=[plugin])
    fits.clear()
    (lab.folder / file).write_text((lab.folder / file).read_text().replace(old, new))
    run(suite, lab.out, plugins=[plugin])
    assert {fit[0].detector for fit in fits} == recomputed


def test_an_edit_to_a_detector_that_another_creates_by_name(lab, fits):
    source = """
        from occbench.detectors import create

        @register("inner")
        class Inner(Centroid):
            def before_fit(self, X):
                self.power = 1

        @register("outer")
        class Outer(Centroid):
            def before_fit(self, X):
                self.power = create("inner").fit(X).estimator_.power
    """
    for edited in (source, source.replace("power = 1", "power = 4")):
        run(lab.suite(detectors=["outer"]), lab.out, plugins=[lab.plugin(edited)])
    assert len(fits) == 6


def test_a_built_in_detector_depends_on_the_code_under_it_and_on_no_other_detector():
    files, libraries = sources(OCSVM)
    names = {path.stem for path in files.values()}
    assert {"ocsvm", "base", "thresholds", "solver", "svm_steps", "jit"} <= names
    assert not {"aen", "rbfdd", "dwsvdd"} & names
    assert "numba" in libraries
    assert "torch" in sources(AEN)[1] - libraries


def test_changed_data_is_recomputed(lab, fits):
    rows = [f"{i % 7}.5,{i * i % 11},{'ok' if i % 5 else 'bad'}" for i in range(60)]
    scenarios = {"rows": {"file": "rows.csv", "label": "y", "normal": "ok"}}
    for first_row in ("1.5,2,ok", "1.5,2,ok", "1.5,3,ok"):
        (lab.folder / "rows.csv").write_text("\n".join(["a,b,y", first_row, *rows]))
        run(lab.suite(detectors=["knn"], scenarios=scenarios), lab.out)
    assert len(fits) == 6
