"""Name the points of a sweep by the values that the trials had, which may fall short of its own."""

import json

from occbench.benchmarks.analysis.wording import percentage, span
from occbench.benchmarks.records.results import Results

MEASURED = {"contamination": "true_contamination", "train_rows": "n_train"}
"""For each such axis, the column of runs.csv that has the value really obtained."""


def point_title(part: Results, without: str | None = None) -> str:
    return ", ".join(setting(part, axis) for axis in part.points[0] if axis != without)


def with_point(part: Results) -> str:
    """The end of a title, which is empty if there is no sweep."""
    return f", with {point}" if (point := point_title(part)) else ""


def setting(part: Results, axis: str) -> str:
    value = part.points[0][axis]
    if axis not in MEASURED:
        return f"{axis} = {value if isinstance(value, str) else json.dumps(value)}"
    assert isinstance(value, int | float)
    if axis == "contamination":
        return f"{true_share(part, value)} anomalies in training" if value else "clean training"
    real = part.runs[MEASURED[axis]].dropna()
    limit = f" (limit {value:,})" if (real != value).any() else ""
    return f"{span(real if len(real) else [value])} training rows{limit}"


def true_share(results: Results, asked: float) -> str:
    """The contamination as measured. If no trial records it, it was at most what was asked for."""
    shares = results.runs[MEASURED["contamination"]]
    real = shares[shares > 0]
    return span(real, percentage) if len(real) else "up to " * bool(asked) + percentage(asked)
