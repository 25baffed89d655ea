"""`scores`: export a finished run's raw scores."""

from pathlib import Path

import pandas as pd

from occbench.benchmarks.views import Results
from occbench.common.spreadsheets import csv_text
from occbench.common.writing import replacing


def scores(
    results: Results | str | Path,
    out: str | Path | None = None,
    *,
    scenario: str | None = None,
    detector: str | None = None,
    repeat: int | None = None,
) -> pd.DataFrame:
    """Return what `Results.scores` does, and write it to ``out``: a new .csv or .parquet file."""
    if not out:
        return Results.of(results).scores(scenario, detector, repeat)
    out = Path(out)
    if out.suffix not in (".csv", ".parquet"):
        raise ValueError(f"{out} must end in .csv or .parquet")
    if out.resolve().exists():
        raise ValueError(f"{out} exists already; remove it, or give --out another name")
    frame = Results.of(results).scores(scenario, detector, repeat)
    with replacing(out, lambda _: False, "a file") as partial:
        if out.suffix == ".csv":
            partial.write_bytes(csv_text(frame).encode())
        else:
            frame.astype(dict.fromkeys(frame.select_dtypes(object), str)).to_parquet(partial)
    return frame
