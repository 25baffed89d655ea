"""A benchmark in parts, each with its own results files, so that one can be run again alone."""

import argparse
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from occbench.benchmarks.records import provenance

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


@dataclass(frozen=True)
class Part:
    title: str
    rows: list[dict[str, Any]]
    paragraphs: list[str]

    def save(self, stem: Path, commit: str, machine: str) -> str:
        """Write STEM.csv and STEM.md, and return the latter's text."""
        origin = f"Measured at commit {commit}, on {machine}."
        text = "\n\n".join([f"# {self.title}", *self.paragraphs, origin]) + "\n"
        pd.DataFrame(self.rows).to_csv(f"{stem}.csv", index=False, float_format="%.6g")
        Path(f"{stem}.md").write_text(text, encoding="utf-8")
        return text


def table(rows: list[dict[str, Any]], columns: dict[str, str]) -> str:
    """Lay out rows under headings, each of which has a format for its cells."""
    cells = [{heading: cell.format(**row) for heading, cell in columns.items()} for row in rows]
    return pd.DataFrame(cells).to_markdown(index=False, disable_numparse=True)


def run_parts(description: str | None, parts: dict[str, Callable[[float], Part]]) -> None:
    """Run the parts that the command line names. Each is given the share of its rows to use."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)} (all)")
    parser.add_argument("--out", type=Path, required=True, help="gets PART.csv and PART.md")
    parser.add_argument("--share", type=float, default=1, help="of the rows, for a quick trial")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {', '.join(sorted(unknown))}; choose {', '.join(parts)}")
    options.out.mkdir(parents=True, exist_ok=True)
    os.environ |= ONE_THREAD
    machine = "; ".join(f"{part}: {value}" for part, value in provenance.hardware().items())
    commit = re.sub(r"(?<=^\w{7})\w+", "", provenance.commit() or "unknown")
    for name in options.parts or parts:
        print(parts[name](options.share).save(options.out / name, commit, machine), flush=True)
