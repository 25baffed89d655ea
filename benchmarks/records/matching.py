"""Refuse to put two runs in one table unless they had the same protocol, rows and detectors."""

import json
from collections.abc import Collection
from typing import Any

from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.results import Results

_PROTOCOL = (
    *("seed", "repeats", "validation", "contamination", "max_train_rows", "metric", "selection"),
)


def check_joinable(first: Results, second: Results) -> None:
    def require_same(subject: str, one: Any, other: Any, *, apart_from: Collection = ()) -> None:
        if isinstance(one, dict) and isinstance(other, dict):
            for key in (key for key in one | other if key not in apart_from):
                require_same(f"{subject} {key}".strip(), one.get(key), other.get(key))
        elif one != other:
            raise ValueError(
                f"these runs cannot be merged: {subject} is {json.dumps(one)} in {first.folder}, "
                f"and {json.dumps(other)} in {second.folder}"
            )

    one, other = first.record, second.record
    for name in _PROTOCOL:
        require_same(name, getattr(one, name), getattr(other, name))
    cells = [{cell.label: cell for cell in record.cells} for record in (one, other)]
    labels = sorted(cells[0].keys() & cells[1].keys())
    for axis in one.axes | other.axes:
        if axis.rpartition(".")[0] in ("", *labels):
            require_same(f"the sweep over {axis}", one.axes.get(axis), other.axes.get(axis))

    origins = [provenance.load(each.folder) for each in (first, second)]
    for name in (name for name in one.scenarios if name in other.scenarios):
        splits = (r.scenarios[name].model_dump(exclude={"columns", "roles"}) for r in (one, other))
        require_same(f"{name}'s", *splits)
        for each, origin in zip((first, second), origins, strict=True):
            if name not in origin.get("data", {}):
                raise ValueError(
                    f"{each.folder / provenance.FILE_NAME} does not say which rows {name} had"
                )
        require_same(f"{name}'s", *(origin["data"][name] for origin in origins))
        if one.suite and other.suite:
            steps = (suite["scenarios"][name].get("prepare") for suite in (one.suite, other.suite))
            require_same(f"{name}'s prepare", *steps)

    for label in labels:
        require_same(f"the detector of {label}", *(each[label].detector for each in cells))
        files = [o.get("files", {}).get(cells[0][label].detector, {}) for o in origins]
        unshared = files[0].keys() ^ files[1].keys()  # Other scenarios may lead to other files.
        require_same(f"the hash of {label}'s", files[0], files[1], apart_from=unshared)
    if one.suite and other.suite:
        for name in ("threshold", "mix", "search"):
            require_same(name, one.suite[name], other.suite[name])
        for label in labels:
            specs = (suite["detectors"][label] for suite in (one.suite, other.suite))
            require_same(f"{label}'s", *specs, apart_from=("detector", "notes", "scenarios"))

    # This also serves folders that did not record their suite.
    theirs = {(c.scenario, json.dumps(c.point), c.label): c for c in other.cells if c.histogram}
    for cell in (cell for cell in one.cells if cell.histogram):
        if twin := theirs.get((cell.scenario, json.dumps(cell.point), cell.label)):
            given = ({**c.params, "threshold": c.threshold} for c in (cell, twin))
            require_same(f"on {cell.scenario}, {cell.label}'s", *given, apart_from=cell.searched)
