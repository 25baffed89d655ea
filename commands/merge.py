"""`merge`: join the results of runs that shared out one suite's detectors or scenarios."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any

from occbench.benchmarks.planning.scenario_spec import ScenarioSpec
from occbench.benchmarks.planning.suite import Point
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.merge_checks import check_joinable
from occbench.benchmarks.records.run_json import ConfigRecord, RunRecord
from occbench.benchmarks.records.runs_csv import NOT_RUN, key_of, rows_of
from occbench.benchmarks.records.store import Store
from occbench.benchmarks.report.tables import save_tables
from occbench.benchmarks.views import Results
from occbench.common.lists import as_list, grouped
from occbench.common.progress import say
from occbench.common.wording import some_of

Source = tuple[Results, ConfigRecord]
"""A run's configuration, which may fill a place in the merged table."""


def merge(folders: Iterable[Results | str | Path], out: str | Path) -> Results:
    """Write one results folder from several, which must agree on their splits and data.

    Where two have the same configuration, it comes from the first that finished most repeats.
    """
    parts, out = [Results.load(each) for each in as_list(folders)], Path(out)
    if len(parts) < 2:
        raise ValueError("merging needs two folders or more")
    place = out.resolve()
    if place.exists() and (not place.is_dir() or any(place.iterdir())):
        raise ValueError(f"{out} is not empty; give --out a new folder")
    warnings = [text for pair in combinations(parts, 2) for text in check_joinable(*pair)]

    record = _joined_record(parts, out)
    labels = dict.fromkeys(config.label for part in parts for config in part.record.configs)
    points = [dict(zip(record.axes, at, strict=True)) for at in product(*record.axes.values())]
    configs, rows, candidates = [], [], []
    taken: dict[Results, set[str]] = {part: set() for part in parts}
    sources = grouped(
        ((each.scenario, each.label), (part, each)) for part in parts for each in part.configs_run
    )
    for point, scenario, label in product(points, record.scenarios, labels):
        if (found := _best(sources.get((scenario, label), []), point)) is None:
            gap = _gap(parts, scenario, point, label)
            configs.append(gap)
            blank = key_of(gap) | {"status": NOT_RUN, "threshold": "", "warnings": "", "trial": ""}
            rows += [blank | {"repeat": repeat} for repeat in range(record.repeats)]
            continue
        part, config = found
        configs.append(config.model_copy(update={"point": point}))
        key, runs = key_of(configs[-1]), part.runs_of(config)
        rows += [run | key for run in runs.to_dict("records")]
        taken[part].update(runs["trial"])
        # The key goes in twice: first to order the columns, and last to set their values.
        candidates += [key | each | key for each in part.candidates_of(config).to_dict("records")]

    record = record.model_copy(update={"configs": configs})
    for label, spec in (record.suite or {}).get("detectors", {}).items():
        # The runs may name these by different patterns, so the suite now spells them out.
        developed = {c.scenario: 0 for c in configs if c.label == label and c.is_developed_on}
        spec.update(developed_on=list(map(glob.escape, developed)), held_back=[])
    merged = Results.from_rows(out, record, rows, candidates)
    out.mkdir(parents=True, exist_ok=True)
    try:
        _join_stores(taken, out)
        merged.save()
        save_tables(merged)
        provenance.save_merged(merged, [provenance.load(part.folder) for part in parts])
    except BaseException:  # The folder was empty, and must be so again for a retry.
        for path in out.iterdir():
            path.unlink()
        raise
    for note in [*warnings, *_notes(parts, merged)]:
        say(note)
    return merged


def _notes(parts: Sequence[Results], merged: Results) -> Iterator[str]:
    machines = [provenance.load(part.folder).get("hardware", {}) for part in parts]
    if len({(each.get("processor"), each.get("device")) for each in machines}) > 1:
        yield "The runs had different processors, so their times cannot be compared."
    for label, scenarios in grouped((label, name) for name, label in merged.gaps).items():
        yield f"{label} was not run on {some_of(scenarios)}; a later merge can fill that in."


def _joined_record(parts: Sequence[Results], out: Path) -> RunRecord:
    records = [part.record for part in parts]

    def union(name: str) -> dict[str, Any]:
        return _union(getattr(record, name) for record in records)

    scenarios, published = union("scenarios"), [b for r in records for b in r.published]
    for record in records:  # A later release's counts of the rows serve for every part.
        scenarios |= {n: s for n, s in record.scenarios.items() if scenarios[n].unrecorded}
    overrides = list(dict.fromkeys(change for record in records for change in record.overrides))
    return records[0].model_copy(
        update={
            "scenarios": scenarios,
            "axes": union("axes"),
            "families": union("families"),
            "own_metrics": union("own_metrics"),
            "reference": next(filter(None, (record.reference for record in records)), None),
            "store": ".",
            "overrides": overrides,
            "description": "" if overrides else records[0].description,
            "unavailable": sorted({n for r in records for n in r.unavailable} - {*scenarios}),
            "published": [b for place, b in enumerate(published) if b not in published[:place]],
            "suite": _joined_suite(parts, out),
        }
    )


def _joined_suite(parts: Sequence[Results], out: Path) -> dict[str, Any] | None:
    suites = [part.record.suite for part in parts if part.record.suite]
    if len(suites) < len(parts):
        return None
    scenarios: dict[str, Any] = {}
    detectors: dict[str, Any] = {}
    ran: set[tuple[str, str]] = set()
    for part, suite in zip(parts, suites, strict=True):
        for name, given in suite["scenarios"].items():
            # Its files are named from the folder that holds the record.
            located = ScenarioSpec.model_validate(given).located(name, part.folder)
            if name in part.record.scenarios or name not in scenarios:
                scenarios[name] = next(iter(located.values())).as_recorded(out)
        for label, spec in suite["detectors"].items():
            known = detectors.setdefault(label, spec | {"scenarios": {}, "notes": {}})
            for key in ("scenarios", "notes"):  # A run speaks only for the scenarios that it had.
                known[key] |= {
                    name: value
                    for name, value in spec[key].items()
                    if name in part.record.scenarios and (name, label) not in ran
                }
        ran |= {(each.scenario, each.label) for each in part.record.configs if each.histogram}
    sweep = _union(suite["sweep"] for suite in suites)
    joined = {"scenarios": scenarios, "detectors": detectors, "sweep": sweep}
    # A refit must have as long as any trial had.
    return suites[0] | joined | {"time_limit": max(suite["time_limit"] for suite in suites)}


def _union(mappings: Iterable[dict[str, Any]]) -> dict[str, Any]:
    joined: dict[str, Any] = {}
    for mapping in mappings:
        joined |= {key: value for key, value in mapping.items() if key not in joined}
    return joined


def _best(sources: list[Source], point: Point) -> Source | None:
    """An axis that a run lacks is another detector's, so its results fit every value of it."""
    fitting = [(part, each) for part, each in sources if each.point.items() <= point.items()]
    return max(
        fitting, key=lambda source: len(rows_of(source[0].finished, source[1])), default=None
    )


def _gap(parts: Sequence[Results], scenario: str, point: Point, label: str) -> ConfigRecord:
    like = next(config for part in parts for config in part.record.configs if config.label == label)
    names = {"scenario": scenario, "point": point, "label": label, "detector": like.detector}
    return ConfigRecord.model_validate(names | {"params": {}, "threshold": like.threshold})


def _join_stores(taken: dict[Results, set[str]], out: Path) -> None:
    """Keep every trial, for later runs. Where two stores have one, take the one in the table."""
    for part, keys in taken.items():
        if other := part.open_store():
            with other, Store(out) as store:
                store.add(other, replacing=keys)
