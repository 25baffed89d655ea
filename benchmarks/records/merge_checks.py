"""Refuse to put two runs in one table unless they had the same protocol, rows and programs."""

import json
from collections.abc import Iterator
from itertools import permutations
from typing import Any, NoReturn

from occbench.benchmarks.planning.detector_spec import DetectorSpec
from occbench.benchmarks.planning.suite import sweep_for
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import ConfigRecord
from occbench.benchmarks.records.runs_csv import in_columns, row_suffix, rows_of
from occbench.detectors.registry import BUILT_IN, detectors_in

_SPLITTING = "seed", "repeats", "validation", "contamination", "max_train_rows"
_FREE_KEYS = {"detector", "notes", "developed_on", "held_back", "scenarios"}
"""The keys of a suite's detector that may differ, or that are compared scenario by scenario."""


def check_joinable(first: Results, second: Results) -> list[str]:
    """Raise if they differ. Return a warning for whatever their records leave in doubt."""
    pair = _Pair(first, second)
    for run, origin in zip(pair.runs, pair.origins, strict=True):
        for name in first.record.scenarios.keys() & second.record.scenarios.keys():
            if name not in origin.get("data", {}):
                path = run.folder / provenance.FILE_NAME
                raise ValueError(f"{path} does not say which rows {name} had")
    if not (first.record.suite and second.record.suite):
        _check_format_1(pair)
    pair.require_same("", *(dict(_protocol(run)) for run in pair.runs))
    warnings = list(_check_metrics(pair))
    one, other = (set(run.runs["detector"]) for run in pair.runs)
    return warnings + [text for label in sorted(one & other) for text in _check_code(pair, label)]


def _protocol(run: Results) -> Iterator[tuple[str, Any]]:
    """Name each fact that another run must share, if it has that fact at all."""
    record, suite, origin = run.record, run.record.suite, provenance.load(run.folder)
    yield from ((name, getattr(record, name)) for name in (*_SPLITTING, "metric", "selection"))
    shared_axes = sweep_for([], record.axes)
    yield "the sweep over", shared_axes
    if suite:
        yield from ((name, suite.get(name)) for name in ("threshold", "mix", "search", "budget"))

    for name, scenario in record.scenarios.items():
        split = scenario.model_dump(exclude={"columns", "schema", "copies"})
        yield f"the scenario {name}'s", split | origin.get("data", {}).get(name, {})
        if "copies" not in scenario.unrecorded:
            yield f"{name}'s copies", scenario.copies
        if suite:
            yield f"{name}'s prepare", suite["scenarios"][name].get("prepare")
    # The same settings give other splits if occbench's own splitting has changed.
    for trial in run.runs.dropna(subset=["n_test_normal", "n_test"]).to_dict("records"):
        point = "".join(row_suffix(axis, trial[axis]) for axis in sorted(shared_axes))
        for size in ("n_test_normal", "n_test"):
            yield f"in repeat {trial['repeat']}, {trial['scenario']}{point}'s {size}", trial[size]

    for name, metric in record.own_metrics.items():
        yield f"the metric {name}'s", vars(metric) | {"title": None}
        if code := origin.get("metrics", {}).get(name):
            yield f"the code of the metric {name}", code

    for label, detector in {config.label: config.detector for config in record.configs}.items():
        yield f"the detector of {label}", detector
        yield f"for {label}, the sweep over", sweep_for([label], record.axes)
        if suite:  # Validating gives its default to any key that an earlier release lacked.
            spec = DetectorSpec.model_validate(suite["detectors"][label])
            yield f"{label}'s", spec.model_dump(exclude=_FREE_KEYS)
        for place, config in _finished_configs(run, label).items():
            given = config.params | {"threshold": config.threshold}
            fixed = {name: value for name, value in given.items() if name not in config.searched}
            yield f"on {place}, {label}'s", fixed


def _finished_configs(run: Results, label: str) -> dict[str, ConfigRecord]:
    """Those whose first repeat finished, by scenario and by any axes that bear on the detector."""
    axes = sorted(sweep_for([label], run.record.axes))
    return {
        "".join([each.scenario, *(row_suffix(a, in_columns(each.point)[a]) for a in axes)]): each
        for each in run.record.configs
        if each.label == label and each.histogram
    }


class _Pair:
    def __init__(self, *runs: Results) -> None:
        self.runs, self.origins = runs, [provenance.load(run.folder) for run in runs]
        self.plugins = [{p["sha256"] for p in each.get("plugins", ())} for each in self.origins]

    def require_same(self, subject: str, *both: dict[str, Any]) -> None:
        """Compare the keys that both have. Under such a key, all must be equal."""
        one, other = both
        for key in filter(other.__contains__, one):
            name, mine, theirs = f"{subject} {key}".strip(), one[key], other[key]
            if isinstance(mine, dict) and isinstance(theirs, dict):
                blank = dict.fromkeys(mine | theirs)
                self.require_same(name, blank | mine, blank | theirs)
            elif mine != theirs:
                _refuse(
                    f"{name} is {json.dumps(mine)} in {self.runs[0].folder}, "
                    f"and {json.dumps(theirs)} in {self.runs[1].folder}"
                )

    def __str__(self) -> str:
        return " and ".join(str(run.folder) for run in self.runs)


def _refuse(reason: str) -> NoReturn:
    raise ValueError(f"these runs cannot be merged: {reason}")


def _check_format_1(pair: _Pair) -> None:
    """It kept no suite, so its threshold shows only where it was not searched for."""
    for old, new in permutations(pair.runs):
        if new.record.suite and (old.record.contamination or "contamination" in old.record.axes):
            _refuse(f"the release that wrote {old.folder} mixed other anomalies into training")
    one, other = (
        {str(each.threshold) for each in run.record.configs if "threshold" not in each.searched}
        for run in pair.runs
    )
    if one and other and one.isdisjoint(other):
        pair.require_same("", {"threshold": sorted(one)}, {"threshold": sorted(other)})


def _check_metrics(pair: _Pair) -> Iterator[str]:
    """Where a metric's code has no hash, go by the plug-ins that were loaded."""
    one, other = pair.plugins
    for name in sorted(set.intersection(*(set(run.record.own_metrics) for run in pair.runs))):
        if all(name in origin.get("metrics", ()) for origin in pair.origins):
            continue
        if one and other and one.isdisjoint(other):
            _refuse(f"{pair} have the metric {name} from different plug-ins")
        if one != other or not one:
            yield f"{pair} do not record whether their metric {name} is the same."


def _check_code(pair: _Pair, label: str) -> Iterator[str]:
    one, other = (_finished_configs(run, label) for run in pair.runs)
    if not (one and other):
        return
    configs, shared = [*one.values(), *other.values()], [place for place in one if place in other]
    detector, codes = configs[0].detector, [origin.get("code", {}) for origin in pair.origins]
    has_files = _check_files(pair, label, detector)
    mismatch = next((text for at in shared for text in _mismatches(pair, one[at], other[at])), None)
    # If one run's results only repeat some of the other's, it does not matter whose code differs.
    if not mismatch and len(shared) in (len(one), len(other)):
        return
    known = BUILT_IN.union(*codes)
    used = {name for each in configs for name in detectors_in(each.detector, each.params, known)}
    pair.require_same("the code of", *({n: code[n] for n in code if n in used} for code in codes))
    if mismatch and provenance.same_arithmetic(pair.origins[0], pair.origins[1]):
        _refuse(f"{pair} are from one kind of machine, but {mismatch}")
    if mismatch:
        yield f"{pair} are from different machines, and {mismatch}."
    commits = {origin.get("commit") for origin in pair.origins}
    is_one_commit = len(commits) == 1 and "uncommitted" not in str(*commits) and all(commits)
    is_known = has_files or all(detector in code for code in codes)
    if not (is_known or (is_one_commit and detector in BUILT_IN)):
        yield f"{pair} do not record whether their {label} is one program; verify can test that."


def _check_files(pair: _Pair, label: str, detector: str) -> bool:
    """Compare a user's detector by its files' content. Return whether both runs record any."""
    files = [origin.get("files", {}).get(detector, {}) for origin in pair.origins]
    if not all(files):
        if any(files) and detector not in BUILT_IN and all("files" in o for o in pair.origins):
            _refuse(f"{label} is a user's own code in only one of {pair}")
        return False
    pair.require_same(f"the hash of {label}'s", *files)  # Other scenarios may read other files.
    for own, other, plugins in zip(files, reversed(files), pair.plugins, strict=True):
        code = {n: h for n, h in own.items() if n.endswith(".py") or n.startswith("the class ")}
        defining = {name: each for name, each in code.items() if each in plugins} or code
        for name in (name for name, each in defining.items() if each not in other.values()):
            _refuse(f"{label} is another program in each of {pair}: only one has its {name}")
    return True


def _mismatches(pair: _Pair, *configs: ConfigRecord) -> Iterator[str]:
    """Name the trials of one configuration that both runs finished, but with different results."""
    one, other = (
        rows_of(run.finished, config).set_index("repeat")
        for run, config in zip(pair.runs, configs, strict=True)
    )
    for name in dict.fromkeys([pair.runs[0].record.metric, "roc_auc"]):
        gaps = (one[name] - other[name]).abs()
        if not name.endswith("_seconds") and gaps.max() > provenance.ROUNDING:
            at = gaps.idxmax()
            yield (
                f"{configs[0].label} on {configs[0].scenario}, repeat {at}, has {name} "
                f"{one[name][at]:.4f} and {other[name][at]:.4f}"
            )
