"""Compare refitted trials, and this machine, with what a folder recorded."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from occbench.benchmarks.metrics import ceilings, cut_for, measure
from occbench.benchmarks.records.outcome import Failure, Outcome
from occbench.benchmarks.records.record import CellRecord
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.runs import in_columns, read_cells, run_row
from occbench.common.spreadsheets import csv_text

SAME, ROUNDING, DIFFERS = "same", "within rounding", "DIFFERS"
FIGURE_ROUNDING = 0.001
SCORE_ROUNDING = 1e-4
"""A row this near the cut, in deviations of the normal rows' scores, may fall on either side."""
SPREADS = 3


@dataclass(frozen=True)
class Finding:
    agrees: bool
    text: str


@dataclass(frozen=True, eq=False)
class Verification:
    """What `verify` returns. Print it for the command's output."""

    trials: pd.DataFrame
    """For each refitted trial, its verdict and the figure that decided it."""
    n_recorded: int
    findings: list[Finding]
    """How the table, data, plug-ins and versions compare. These explain a verdict."""
    not_checked: list[str]

    @property
    def agrees(self) -> bool:
        """Whether every figure that was checked agrees."""
        is_table_wrong = any(not f.agrees and f.text.startswith("table.csv") for f in self.findings)
        return not is_table_wrong and not self.trials["verdict"].str.startswith(DIFFERS).any()

    def __str__(self) -> str:
        rows = self.trials.sort_values(["scenario", "detector", "repeat"])
        texts = rows.astype(object).map(lambda v: f"{v:.6g}" if isinstance(v, float) else str(v))
        lines = [f"{'same' if f.agrees else 'differs':11}  {f.text}" for f in self.findings]
        lines += [f"not checked  {text}" for text in self.not_checked]
        n_agreeing = (~rows["verdict"].str.startswith(DIFFERS)).sum()
        return "\n\n".join(
            [
                tabulate(texts, "keys", "simple", showindex=False, disable_numparse=True),
                "\n".join(lines),
                f"Refitted {len(rows)} of {self.n_recorded:,} trials, and {n_agreeing} agree.",
            ]
        )


def compared(
    results: Results, cell: CellRecord, repeat: int, outcome: Outcome | Failure, is_loose: bool
) -> dict[str, Any]:
    """Judge every figure of one trial. If ``is_loose``, allow what separates its repeats."""
    metric, mix = results.record.metric, results.record.scenarios[cell.scenario].mix
    runs = results.runs_of(cell)
    then = runs[runs["repeat"] == repeat].iloc[0]
    now = run_row(outcome, cell.threshold, metric, mix)

    def row(name: str, verdict: str) -> dict[str, Any]:
        names = {"scenario": cell.scenario, **in_columns(cell.point), "detector": cell.label}
        figures = {"figure": name, "recorded": then[name], "refitted": now.get(name, np.nan)}
        return names | {"repeat": repeat} | figures | {"verdict": verdict}

    if not isinstance(outcome, Outcome) or metric not in now:
        return row(metric, f"{DIFFERS}: {now['status']}")
    test = outcome.test
    cut = cut_for(outcome, test, cell.threshold, metric, mix)
    nudge = SCORE_ROUNDING * np.std(test.normal)
    nearby = [measure(outcome, test, cut + step, mix) for step in (-nudge, 0, nudge)]
    names = [*dict.fromkeys([metric, *nearby[0], *ceilings(test, mix), "n_test", "n_test_normal"])]
    names = [n for n in names if not n.endswith("_seconds") and pd.notna(then.get(n))]
    verdict = SAME
    for name in names:
        reach = [each.get(name, now[name]) for each in nearby]
        slack = 0 if name.startswith("n_") else FIGURE_ROUNDING * max(1, abs(now[name]))
        if is_loose:
            slack = max(slack, SPREADS * np.nan_to_num(runs[name].astype(float).std()))
        if not min(reach) - slack <= then[name] <= max(reach) + slack:
            return row(name, DIFFERS)
        if not np.isclose(then[name], now[name], rtol=1e-9, atol=1e-9):
            verdict = ROUNDING
    return row(names[0], verdict)


def table_finding(results: Results) -> Iterator[Finding]:
    """A sample may miss an edit to one row of runs.csv, or to the table. This sees either."""
    if not (path := results.folder / "table.csv").is_file():
        return
    table, metric = read_cells(path), results.record.metric
    keys = ["scenario", *results.record.axes, "detector"]
    if not {*keys, "mean", "metric"} <= set(table) or (table["metric"] != metric).any():
        return
    means = results.runs.groupby(keys, as_index=False)[metric].mean()
    spelled = pd.read_csv(io.StringIO(csv_text(means)), dtype=object, keep_default_na=False)
    both = table.merge(spelled.set_axis([*keys, "from_runs"], axis=1), on=keys)
    shown, true = (pd.to_numeric(both[name], errors="coerce") for name in ("mean", "from_runs"))
    if len(wrong := both[(shown - true).abs() > 1e-5]):
        first = wrong.iloc[0]
        yield Finding(
            False,
            f"table.csv has {first['mean']} for {first['detector']} on {first['scenario']}, "
            f"where runs.csv gives {float(first['from_runs']):.6f}",
        )
    elif len(both):
        yield Finding(True, "table.csv has the means of runs.csv")


def provenance_findings(then: dict[str, Any], now: dict[str, Any]) -> Iterator[Finding]:
    if not then:
        yield Finding(False, "provenance.json is missing or damaged")
        return
    data = then.get("data", {})
    changed = [name for name, facts in now["data"].items() if data.get(name) != facts]
    yield Finding(not changed, f"the rows of {', '.join(changed or now['data'])}")

    recorded_plugins = {plugin["sha256"] for plugin in then.get("plugins", ())}
    for plugin in now["plugins"] if "plugins" in then else ():
        yield Finding(plugin["sha256"] in recorded_plugins, f"the plug-in {plugin['file']}")
    for detector, files in now["files"].items():
        recorded = then.get("files", {}).get(detector, files)
        changed = [name for name, content in files.items() if recorded.get(name) != content]
        if "files" in then:
            yield Finding(not changed, f"{detector}'s files: {', '.join(changed or files)}")

    before, after = (r.get("versions", {}) | r.get("other_libraries", {}) for r in (then, now))
    yield _changes("the versions of Python and the libraries", before, after)
    yield _changes("occbench's code", {"commit": then.get("commit")}, now)
    hardware = {part: now["hardware"][part] for part in ("processor", "system", "blas")}
    yield _changes("the hardware", then.get("hardware", {}), hardware | {"device": "cpu"})


def _changes(subject: str, then: dict[str, Any], now: dict[str, Any]) -> Finding:
    changes = [f"{k} was {v}, and is {now[k]}" for k, v in then.items() if now.get(k, v) != v]
    return Finding(not changes, ": ".join(filter(None, [subject, "; ".join(changes)])))
