"""Refuse to put two runs in one table unless they had the same protocol, rows and programs."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, permutations
from typing import Any, NoReturn

import pandas as pd

from occbench.benchmarks.planning.detector_spec import DetectorSpec
from occbench.benchmarks.planning.suite import sweep_for
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.migrations import fixed_rules, mixed_in_other_anomalies
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import ConfigRecord
from occbench.benchmarks.records.runs_csv import rows_of
from occbench.detectors.registry import BUILT_IN, detectors_in

_SPLITS = "seed", "repeats", "validation", "contamination", "max_train_rows"
Twins = list[tuple[ConfigRecord, ConfigRecord]]


def check_joinable(first: Results, second: Results) -> list[str]:
    """Raise if they differ. Return what their records leave in doubt."""
    pair = _Pair(first, second)
    _check_protocol(pair)
    _check_rows(pair)
    doubts = list(_check_metrics(pair))
    for label in pair.labels:
        _check_settings(pair, label)
        doubts += _check_program(pair, label)
    return doubts


@dataclass(frozen=True)
class _Pair:
    first: Results
    second: Results

    def __iter__(self) -> Iterator[Results]:
        return iter((self.first, self.second))

    @cached_property
    def origins(self) -> list[dict[str, Any]]:
        return [provenance.load(each.folder) for each in self]

    @cached_property
    def suites(self) -> list[dict[str, Any]]:
        """Both, or neither if one of them did not record it."""
        suites = [each.record.suite for each in self if each.record.suite]
        return suites if suites[1:] else []

    @cached_property
    def labels(self) -> list[str]:
        one, other = ({config.label for config in each.record.configs} for each in self)
        return sorted(one & other)

    def configs(self, label: str) -> list[list[ConfigRecord]]:
        """Each run's configurations of a detector, where its first repeat finished."""
        return [
            [c for c in each.record.configs if c.label == label and c.histogram] for each in self
        ]

    def twins(self, label: str) -> Twins:
        """The configurations that both have. An axis of only one run is another detector's."""
        axes = sorted(self.first.record.axes.keys() & self.second.record.axes.keys())
        one, other = (
            {json.dumps([each.scenario, *map(each.point.get, axes)]): each for each in configs}
            for configs in self.configs(label)
        )
        return [(config, other[place]) for place, config in one.items() if place in other]

    def require_same(self, subject: str, *both: Any, apart_from: Collection[str] = ()) -> None:
        one, other = both
        if isinstance(one, dict) and isinstance(other, dict):
            for key in (key for key in one | other if key not in apart_from):
                self.require_same(f"{subject} {key}".strip(), one.get(key), other.get(key))
        elif one != other:
            self.refuse(
                f"{subject} is {json.dumps(one)} in {self.first.folder}, "
                f"and {json.dumps(other)} in {self.second.folder}"
            )

    def refuse(self, reason: str) -> NoReturn:
        raise ValueError(f"these runs cannot be merged: {reason}")

    def __str__(self) -> str:
        return f"{self.first.folder} and {self.second.folder}"


def _check_protocol(pair: _Pair) -> None:
    one, other = (each.record for each in pair)
    for name in (*_SPLITS, "metric", "selection"):
        pair.require_same(name, getattr(one, name), getattr(other, name))
    sweeps = (sweep_for(pair.labels, record.axes) for record in (one, other))
    pair.require_same("the sweep over", *sweeps)
    if pair.suites:
        for name in ("threshold", "mix", "search", "budget"):
            pair.require_same(name, *(suite.get(name) for suite in pair.suites))
        return
    for old, new in permutations(pair):
        if new.record.suite and mixed_in_other_anomalies(old.record):
            pair.refuse(f"the release that wrote {old.folder} mixed other anomalies into training")
    rules = fixed_rules(one), fixed_rules(other)
    if all(rules) and set(rules[0]).isdisjoint(rules[1]):
        pair.require_same("threshold", *rules)


def _check_rows(pair: _Pair) -> None:
    one, other = (each.record for each in pair)
    apart = {"columns", "schema", "copies"}  # Earlier formats lack these.
    for name in (name for name in one.scenarios if name in other.scenarios):
        splits = (r.scenarios[name].model_dump(exclude=apart) for r in (one, other))
        pair.require_same(f"{name}'s", *splits)
        for each, origin in zip(pair, pair.origins, strict=True):
            if name not in origin.get("data", {}):
                path = each.folder / provenance.FILE_NAME
                raise ValueError(f"{path} does not say which rows {name} had")
        pair.require_same(f"{name}'s", *(origin["data"][name] for origin in pair.origins))
        scenarios = one.scenarios[name], other.scenarios[name]
        if not any("copies" in each.unrecorded for each in scenarios):
            pair.require_same(f"{name}'s copies", *(each.copies for each in scenarios))
        if pair.suites:
            steps = (suite["scenarios"][name].get("prepare") for suite in pair.suites)
            pair.require_same(f"{name}'s prepare", *steps)

    # The same settings give other splits if occbench's own splitting has changed.
    keys, sizes = ["scenario", "repeat"], ["n_test_normal", "n_test"]
    keys += [axis for axis in one.axes if "." not in axis]
    tests = (each.runs[[*keys, *sizes]].dropna().drop_duplicates(keys) for each in pair)
    for row in pd.merge(*tests, on=keys).to_dict("records"):
        for size in sizes:
            pair.require_same(f"{row['scenario']}'s {size}", row[f"{size}_x"], row[f"{size}_y"])


def _check_metrics(pair: _Pair) -> Iterator[str]:
    one, other = (each.record.own_metrics for each in pair)
    for name in sorted(one.keys() & other.keys()):
        both = vars(one[name]), vars(other[name])
        pair.require_same(f"the metric {name}'s", *both, apart_from=["title"])
        hashes = [origin.get("metrics", {}).get(name) for origin in pair.origins]
        plugins = [{p["sha256"] for p in origin.get("plugins", ())} for origin in pair.origins]
        if all(hashes):
            pair.require_same(f"the code of the metric {name}", *hashes)
        elif all(plugins) and plugins[0].isdisjoint(plugins[1]):
            pair.refuse(f"{pair} have the metric {name} from different plug-ins")
        elif plugins[0] != plugins[1] or not plugins[0]:
            yield f"{pair} do not record whether their metric {name} is the same."


def _check_settings(pair: _Pair, label: str) -> None:
    names = (next(c.detector for c in each.record.configs if c.label == label) for each in pair)
    pair.require_same(f"the detector of {label}", *names)
    if pair.suites:
        # A key that an earlier release lacked has its default.
        specs = (vars(DetectorSpec.model_validate(s["detectors"][label])) for s in pair.suites)
        free = "detector", "notes", "developed_on", "held_back", "scenarios"
        pair.require_same(f"{label}'s", *specs, apart_from=free)
    # This also serves folders that did not record their suite.
    for twins in pair.twins(label):
        given = ({**config.params, "threshold": config.threshold} for config in twins)
        subject = f"on {twins[0].scenario}, {label}'s"
        pair.require_same(subject, *given, apart_from=twins[0].searched)


def _check_program(pair: _Pair, label: str) -> Iterator[str]:
    configs, twins = pair.configs(label), pair.twins(label)
    if not all(configs):  # One run has no results for it.
        return
    known = BUILT_IN.union(*(origin.get("code", ()) for origin in pair.origins))
    names = {n for c in chain(*configs) for n in detectors_in(c.detector, c.params, known)}
    detector = configs[0][0].detector
    has_files = _check_files(pair, label, detector)
    moved = next(_moved(pair, twins), None)
    # If one run's results only repeat some of the other's, it does not matter whose code differs.
    is_repeat = not moved and len(twins) in map(len, configs)
    for name in () if is_repeat else sorted(names):
        if all(code := [origin.get("code", {}).get(name) for origin in pair.origins]):
            pair.require_same(f"the code of {name}", *code)
    if moved and provenance.rounds_alike(pair.origins[0], pair.origins[1], "occbench"):
        pair.refuse(f"{pair} are from one kind of machine, but {moved}")
    if moved:
        yield f"{pair} are from different machines, and {moved}."
    commits = {origin.get("commit") for origin in pair.origins}
    is_one_commit = len(commits) == 1 and "uncommitted" not in str(*commits) and all(commits)
    is_known = has_files or all(detector in origin.get("code", ()) for origin in pair.origins)
    if not (is_known or is_repeat or (is_one_commit and detector in BUILT_IN)):
        yield f"{pair} do not record whether their {label} is one program; verify can test that."


def _check_files(pair: _Pair, label: str, detector: str) -> bool:
    """Compare a user's detector by its files' content. Return whether both runs record any."""
    files = [origin.get("files", {}).get(detector, {}) for origin in pair.origins]
    if not all(files):
        if any(files) and detector not in BUILT_IN and all("files" in o for o in pair.origins):
            pair.refuse(f"{label} is a user's own code in only one of {pair}")
        return False
    unshared = files[0].keys() ^ files[1].keys()  # Other scenarios may lead to other files.
    pair.require_same(f"the hash of {label}'s", *files, apart_from=unshared)
    for own, other, origin in zip(files, reversed(files), pair.origins, strict=True):
        code = {n: h for n, h in own.items() if n.endswith(".py") or n.startswith("the class ")}
        plugins = {plugin["sha256"] for plugin in origin.get("plugins", ())}
        defining = {name: each for name, each in code.items() if each in plugins} or code
        for name in (name for name, each in defining.items() if each not in other.values()):
            pair.refuse(f"{label} is another program in each of {pair}: only one has its {name}")
    return True


def _moved(pair: _Pair, twins: Twins) -> Iterator[str]:
    """Name each trial that both runs finished, but with different results."""
    for configs in twins:
        one, other = (
            rows_of(each.finished, config).set_index("repeat")
            for each, config in zip(pair, configs, strict=True)
        )
        for name in dict.fromkeys([pair.first.record.metric, "roc_auc"]):
            gaps = (one[name] - other[name]).abs()
            if not name.endswith("_seconds") and gaps.max() > provenance.ROUNDING:
                at = gaps.idxmax()
                yield (
                    f"{configs[0].label} on {configs[0].scenario}, repeat {at}, has {name} "
                    f"{one[name][at]:.4f} and {other[name][at]:.4f}"
                )
