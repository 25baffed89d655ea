"""Where a scored table may be written: over an earlier one, but no input and no other file."""

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from occbench.common.writing import check_replaceable
from occbench.datasets.heading_line import heading_line
from occbench.datasets.images.folders import holds_photos
from occbench.datasets.tables.opening import files_in

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
KIND, REPORT_KIND = "a table of scores", "a report of alarms"
_ADDED = re.compile(
    r"(^|\W)anomaly_score\Wis_anomaly"
    r"(\W(anomaly_rank|incident_number|moved|explanation|nearest_kernel|heat_map))*\Z"
)


def check_destination(out: Path | None, *inputs: Any) -> None:
    if out is None:
        return
    check_replaceable(out, is_scored_table, KIND, files_among(*inputs))
    if out.suffix.lower() not in SUFFIXES:
        raise ValueError(f"{out} must end in one of {', '.join(SUFFIXES)}")


def report_path(out: Path | None, *inputs: Any) -> Path:
    """The page goes beside the scores, under their name."""
    path = (out or Path("scores.csv")).with_suffix(".html")
    check_replaceable(path, is_incident_page, REPORT_KIND, files_among(*inputs))
    return path


def is_incident_page(path: Path) -> bool:
    return b'<section class="conclusion" aria-label="Alarms">' in path.read_bytes()


def files_among(*inputs: Any) -> Iterator[Path]:
    for given in inputs:
        if isinstance(given, list | tuple):
            yield from files_among(*given)
        elif isinstance(given, str | PathLike):
            yield (path := Path(given))
            yield from () if holds_photos(path) else files_in(path)


def is_scored_table(path: Path) -> bool:
    """Its last columns are the ones that scoring adds. A column after them is someone's work."""
    return bool(added_columns(path))


def added_columns(path: Path) -> list[str]:
    found = _ADDED.search(heading_line(path))
    return re.findall(r"\w+", found[0]) if found else []
