"""`occbench check` passes sound detectors, and names each newcomer's mistake."""

import re
from pathlib import Path

import pytest

from occbench.detectors import available, load_plugin
from occbench.detectors.checks import check_detector

SOUND = """\
import numpy as np
from occbench.detectors import register

@register("newcomer")
class Newcomer:
    def fit(self, X):
        self.mean_ = X.mean(axis=0)

    def score_samples(self, X):
        return -np.abs(X - self.mean_).sum(axis=1)
"""
SCORE = "-np.abs(X - self.mean_).sum(axis=1)"


@pytest.fixture
def problems(tmp_path):
    def of(source):
        (tmp_path / "newcomer.py").write_text(source)
        load_plugin(tmp_path / "newcomer.py")
        return [finding.problem for finding in check_detector("newcomer") if finding.problem]

    return of


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("return -", "return ", "sign is reversed"),
        (SCORE, "X[:, 0]", "cannot tell obvious anomalies"),
        ("X.mean(axis=0)", "X[np.random.permutation(len(X))[:9]].mean(axis=0)", "same seed"),
        (SCORE, SCORE + " + np.random.rand(len(X))", "Scoring the same rows again"),
        ("X - self.mean_", "X - X.mean(axis=0)", "depends on the rows that are scored with it"),
        (SCORE, "np.zeros(len(X))", "same score"),
        (SCORE, "np.log(X[:, 0])", "not finite"),
        ("X - self.mean_", "(X - self.mean_) / self.mean_", "not finite"),
        ("axis=1", "axis=1, keepdims=True", "one score per row"),
        ("X - self.mean_", "X - self.centre_", "AttributeError at newcomer.py, line 10"),
        ("    def fit", "    def __init__(self, k): ...\n    def fit", "argument: 'k'"),
    ],
)
def test_each_mistake_is_named(problems, right, wrong, message):
    assert message in problems(SOUND.replace(right, wrong))[0]


@pytest.mark.parametrize("name", [*available(), "sklearn.mixture.GaussianMixture"])
def test_sound_detectors_pass(name):
    assert [finding.problem for finding in check_detector(name)] == [None] * 5


@pytest.mark.parametrize(("sign", "status", "words"), [("-", 0, "ok"), ("", 1, "sign is reversed")])
def test_the_command(command, tmp_path, sign, status, words):
    (tmp_path / "mine.py").write_text(SOUND.replace("return -", f"return {sign}"))
    done = command("check", "newcomer", "--plugin", "mine.py")
    assert done.returncode == status
    assert words in done.stdout
    assert done.stderr == ("error: newcomer failed 1 of 5 checks\n" if status else "")


def test_the_readmes_detector_passes(problems):
    manual = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    examples = [code for code in re.findall(r"```python\n(.*?)```", manual, re.S) if "@" in code]
    assert examples
    for code in examples:
        assert not problems(re.sub(r'register\("\w+"\)', 'register("newcomer")', code))


@pytest.mark.parametrize("hook", ["image_shape", "window_shape"])
def test_a_shape_that_a_run_would_fill_in_is_given(problems, hook):
    shaped = f"""
    def __init__(self, {hook}=None):
        self.{hook} = {hook}

    def fit(self, X):
        self.mean_ = X.reshape(len(X), *self.{hook}).mean(axis=0).ravel()
"""
    sound = "\n    def fit(self, X):\n        self.mean_ = X.mean(axis=0)\n"
    assert sound in SOUND
    assert not problems(SOUND.replace(sound, shaped))
    assert (
        "sign is reversed"
        in problems(SOUND.replace(sound, shaped).replace("return -", "return "))[0]
    )
