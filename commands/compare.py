"""`compare`: the usual protocol on the user's own data."""

from pathlib import Path
from typing import Any

from occbench.benchmarks.planning.sections import validated
from occbench.benchmarks.planning.suite import Suite
from occbench.benchmarks.views import Results
from occbench.commands.run import run
from occbench.common.lists import are_paths, as_list, unrolled
from occbench.datasets.dataset import Dependence
from occbench.datasets.images.embedding import PIXELS
from occbench.datasets.schema import Schema
from occbench.detectors.thresholds import Threshold
from occbench.models.inputs import kind_of

DETECTORS = (
    "ensemble",
    "chi-square",
    "ebfdd",
    "rbfdd",
    "ocsvm",
    "dwsvdd",
    "aen",
    "knn",
    "iforest",
    "lof",
    "pca",
)
ON_FEATURES = ("patch-knn", "knn", "lof", "ocsvm", "rbfdd")
"""Those for a pretrained network's features."""
TUNING_BUDGET = 8


def compare(
    table: Any,
    label: Any = None,
    *,
    normal: Any = None,
    anomalous: Any = None,
    out: str | Path | None = None,
    detectors: Any = None,
    tune: bool = False,
    test: Any = None,
    ignore: Any = None,
    keep: Any = None,
    time: str | None = None,
    group: str | None = None,
    split: Dependence | None = None,
    schema: Any = None,
    embed: str | None = None,
    repeats: int | None = None,
    threshold: Threshold | None = None,
    seed: int | None = None,
    plugins: Any = None,
    jobs: int | None = None,
    device: str = "cpu",
    report: bool = True,
) -> Results:
    """Find the detector to use on your own labelled data, and return the `Results`.

    ``fit(table, comparison=results)`` then trains the winner. The other arguments are those
    of `fit` and `run`.

    Parameters
    ----------
    table
        A DataFrame, an array, ``(X, y)``, files or folders of tables, or a folder of photographs.
    label
        The column that gives each row's class. Or the classes themselves: ``compare(X, y)``.
    normal, anomalous
        The classes on each side. By default, a ``y`` is 0 for a normal row and 1 for an anomaly.
    tune
        Try eight candidates from each detector's ``search_space``, on validation rows.
    embed
        For photographs, the pretrained network, or "none" to work on pixels.
    """
    if not isinstance(label, str | int | None):
        table, label = (table, label), None
    normal = "rest" if normal is None and anomalous is not None else normal
    table, test = unrolled(table), unrolled(test)
    reading = {"label": label, "normal": normal, "anomalous": anomalous, "test": test}
    reading |= {"ignore": ignore, "keep": keep, "time": time, "group": group, "split": split}
    reading["schema"] = None if schema is None else Schema.of(schema)
    suite = comparison_suite(table, tune=tune, embed=embed, threshold=threshold, **reading)
    return run(
        suite,
        out,
        detectors=detectors,
        repeats=repeats,
        seed=seed,
        plugins=plugins,
        jobs=jobs,
        device=device,
        report=report,
    )


def comparison_suite(
    table: Any,
    *,
    tune: bool = False,
    embed: str | None = None,
    threshold: Threshold | None = None,
    **reading: Any,
) -> Suite:
    """``reading`` holds a scenario's other keys, such as ``label``."""
    name, title, scenario = "data", "your data", {"data": table}
    if are_paths(table):
        first, *others = files = [Path(each).absolute() for each in as_list(table)]
        name, title = first.stem, first.name + f" and {len(others)} more" * bool(others)
        scenario = {"file": files}
    if are_paths(reading.get("test")):
        reading["test"] = [Path(each).absolute() for each in as_list(reading["test"])]
    steps = [{"embed": str(embed)}] if embed else kind_of(table).default_steps()
    steps = None if embed == PIXELS else steps
    content = {
        "name": f"compare-{name}",
        "title": f"Detectors on {title}",
        "mix": "data",
        "threshold": threshold,
        "stop_within": 0.02,
        # A test of the last fifth would say little of a model that is kept for longer.
        "ordered_fraction": 0.6,
        "prepare": steps,
        "scenarios": {name: scenario | reading | {"robust": True}},
        "budget": TUNING_BUDGET if tune else None,
        "detectors": list(ON_FEATURES if steps else DETECTORS),
    }
    return validated(Suite, content)
