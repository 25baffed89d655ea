"""Check candidates.csv against what run.json says of each search."""

import json
from collections.abc import Iterator

import pandas as pd

from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.outputs import CANDIDATES
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import ConfigRecord
from occbench.benchmarks.verifying.findings import Checked, Checks, Unchecked


def candidate_checks(results: Results) -> Checks:
    if results.candidates.empty:
        if any(config.search_history for config in results.record.configs):
            yield Unchecked(f"the searches: there is no {CANDIDATES}")
        return
    fault = next(_faults(results), None)
    yield Checked(not fault, f"{CANDIDATES} {fault or 'has the rounds and winners of run.json'}")
    yield Unchecked("the candidates' own results: no search is repeated", is_routine=True)


def _faults(results: Results) -> Iterator[str]:
    n_seen = 0
    for config in results.record.configs:
        n_seen += len(judged := results.candidates_of(config))
        # A merged run may have a part from before candidates were kept.
        if len(judged) or results.record.suite:
            for fault in _search_faults(results, config, judged):
                yield f"{fault} for {config.label} on {config.scenario}"
    if n_seen != len(results.candidates):
        yield "has searches that run.json lacks"
    if provenance.is_of(results, "candidates") is False:
        yield f"is not the one that {provenance.FILE_NAME} records"


def _search_faults(results: Results, config: ConfigRecord, judged: pd.DataFrame) -> Iterator[str]:
    rounds = [rows.sort_values("place") for _, rows in judged.groupby("round")]
    sizes = [f"{len(rows)} × {rows['repeats'].iloc[0]}" for rows in rounds]
    if sizes != [" ".join(text.split()[:3]) for text in config.search_history]:
        yield "has other rounds than run.json"
    if not rounds:
        return
    chosen = (last := rounds[-1]).iloc[0]
    is_winner = json.loads(chosen["params"]).items() <= config.params.items()
    if not is_winner or chosen["threshold"] != str(config.threshold) or last["kept"].iloc[1:].any():
        yield "has another winner than run.json"
    sign = results.metrics[results.record.metric].sign
    if (sign * last["figure"] > sign * chosen["figure"]).any():
        yield "has a better candidate than the winner"
