"""Tables that set a ranking beside other results: a paper's, with verdicts, or another run's."""

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from occbench.benchmarks.analysis import verdicts
from occbench.benchmarks.analysis.ranking import Ranking, is_selected_on_test, ranked, with_point
from occbench.benchmarks.analysis.verdicts import BEYOND, EXPLAINED, OPEN, VERDICTS, Audit, Claim
from occbench.benchmarks.metrics import CEILINGS
from occbench.benchmarks.planning.sections import Published
from occbench.benchmarks.report.markup import (
    MISSING,
    PLAIN,
    Bold,
    Formatter,
    TableStyle,
    TextTable,
    number_text,
)
from occbench.benchmarks.report.rankings import IN_THE_CSV, MAX_ROWS
from occbench.common.wording import capitalised, listed, some_of


def published_values(ranking: Ranking, block: Published) -> pd.DataFrame:
    """A column for each detector with results on these scenarios, whether it ran or not."""
    values = pd.DataFrame(block.figures, dtype=float).reindex(ranking.mean.index)
    return values.dropna(axis=1, how="all")


def published_tables(
    ranking: Ranking, audit: Audit, style: TableStyle = PLAIN
) -> Iterator[TextTable]:
    hidden = set(ranking.whole.runs["detector"]) - set(ranking.mean)
    for number, block in verdicts.shown_blocks(ranking).items():
        if (ours := audit.ours.rankings.get(number)) is None:
            continue
        values = published_values(ours, block).drop(columns=list(hidden), errors="ignore")
        values = values[values.index.isin(ranking.results.runs["scenario"])]
        fmt = Formatter(ours, style)
        subject = fmt.title + with_point(ours.results)
        note = f"Each cell is ours / published (the difference). Source: {block.source}."
        if ours.metric_name != ranking.metric_name:
            note += f" Ours are by the published metric here, and not by {ranking.title}."
        tables = {}
        if not values.empty:
            title = f"Ours beside the published results. {subject}"
            tables["published"] = _beside(fmt, values, title, note)
        if claims := [claim for claim in audit.claims if claim.block == number]:
            tables["verdicts"] = _verdict_table(audit, claims, fmt, block, f"Verdicts. {subject}")
        for key, table in tables.items():
            yield replace(table.oriented(style.transpose), key=key)


def verdict_summary(audit: Audit) -> list[str]:
    if not audit.claims:
        return []
    text = f"Published results, {len(audit.claims)} in all: {_tally(audit, audit.claims)}."
    if audit.not_run and not set(audit.claims) <= audit.ours.met:
        text += (
            f" Changes that may explain more were not run here ({some_of(audit.not_run)}); "
            "the command occbench audit runs them."
        )
    return [text]


def change_table(audit: Audit) -> TextTable | None:
    if not audit.changes or not audit.claims:
        return None
    rows = [
        [
            change.name,
            change.results.record.title,
            *map(str, (change.results.repeats, len(change.values))),
            *map(str, (len(change.met - audit.ours.met), len(audit.lost(change)))),
        ]
        for change in audit.changes
    ]
    note = (
        "A change that explains a result is enough to reproduce it, which is not to say that the "
        "authors made it. The more changes are tried, the likelier a match by luck."
    )
    blocks = audit.ours.results.record.published
    if others := [f"{what} ({n})" for block in blocks for what, n in block.also_tried.items()]:
        note += f" Also tried, and not kept: {'; '.join(others)}."
    header = ["Suite", "Change", "Repeats", "Cells", "Gained", "Lost"]
    return TextTable("Every change that was tried", header, rows, notes=[note], key="changes")


def other_run_table(ranking: Ranking, other: Ranking, style: TableStyle = PLAIN) -> TextTable:
    values = other.mean.reindex(ranking.mean.index).filter(items=list(ranking.mean))
    if values.isna().all(axis=None):
        raise ValueError(f"{other.results.folder} has none of these scenarios and detectors")

    def described(run: Ranking) -> str:
        selection = ", selected on the test score" * is_selected_on_test(run.results)
        return f"“{run.results.record.title}”, by {run.title}{selection}"

    note = f"Each cell is {described(ranking)} / {described(other)} (the difference)."
    table = _beside(Formatter(ranking, style), values, "Two runs side by side", note)
    return replace(table.oriented(style.transpose), key="beside")


def _beside(fmt: Formatter, theirs: pd.DataFrame, title: str, note: str) -> TextTable:
    ranking, theirs = fmt.ranking, theirs.dropna(how="all")
    ours = ranking.mean.reindex(index=theirs.index, columns=theirs.columns)

    def pair(own: float, other: float) -> str:
        gap = "" if math.isnan(own - other) else f" ({fmt(own - other, '+')})"
        return f"{fmt(own)} / {fmt(other)}{gap}"

    rows = [[name, *map(pair, ours.loc[name], theirs.loc[name])] for name in theirs.index]
    notes, totals = [note], []
    if len(theirs) > 1 and not ranking.parts[1:]:
        means = (ours[name][theirs[name].notna()].mean(skipna=False) for name in theirs)
        totals.append(["Mean", *map(pair, means, theirs.mean())])
        if theirs.isna().any(axis=None):
            notes.append("A column's means are over the scenarios that have the second value.")
    both = theirs.columns[ours.notna().all() & theirs.notna().all()]
    if totals and len(both) > 1 and fmt.style.ranks:
        own_ranks, their_ranks = (
            map(number_text, ranked(values[both], ranking.metric).mean().reindex(theirs.columns))
            for values in (ours, theirs)
        )
        totals.append(["Mean rank", *map("{} / {}".format, own_ranks, their_ranks)])
        notes.append("Each side's mean ranks are computed here, among these detectors alone.")
    if totals and len(rows) > MAX_ROWS:
        rows, totals, notes = totals, [], [*notes, IN_THE_CSV]
    header = ["Scenario", *theirs.columns]
    return TextTable(title, header, rows, totals, [" ".join(notes)], is_matrix=True)


def _verdict_table(
    audit: Audit, claims: list[Claim], fmt: Formatter, block: Published, title: str
) -> TextTable:
    def entry(claim: Claim) -> str:
        if (verdict := audit.verdict(claim)) == EXPLAINED:
            causes = (
                f"{change.name} ({fmt(change.values[claim])}"
                + (", uses test labels)" if change.uses_test_labels(claim) else ")")
                for change in audit.causes(claim)
            )
            return f"{verdict}: {', '.join(causes)}"
        if verdict == BEYOND:
            return f"{verdict} ({fmt(audit.at_best_threshold(claim))})"
        is_failed = math.isnan(audit.ours.values[claim])
        return Bold(verdict + " (failed)" * is_failed) if verdict == OPEN else verdict

    entries = {(claim.scenario, claim.detector): entry(claim) for claim in claims}
    scenarios, detectors = (dict.fromkeys(names) for names in zip(*entries, strict=True))
    rows = [
        [name, *(entries.get((name, detector), MISSING) for detector in detectors)]
        for name in [*fmt.ranking.mean.index, *fmt.ranking.results.record.families]
        if name in scenarios
    ]
    if is_long := len(rows) > MAX_ROWS:
        counts = [audit.counts([c for c in claims if c.detector == name]) for name in detectors]
        rows = [[capitalised(v), *(str(each[v]) for each in counts)] for v in VERDICTS]
    header = ["Verdict" if is_long else "Scenario", *detectors]
    notes = [f"{_tally(audit, claims)}.", *_meanings(audit, claims, fmt, block)]
    return TextTable(title, header, rows, notes=[" ".join(notes), *_family_notes(audit, claims)])


def _family_notes(audit: Audit, claims: list[Claim]) -> Iterator[str]:
    record = audit.ours.results.record
    for claim in claims:
        if record.suite and claim.scenario in record.families:
            notes = record.suite["detectors"][claim.detector]["notes"]
            if note := notes.get(claim.scenario):
                yield f"{claim.detector} on {claim.scenario}: {note}"


def _meanings(audit: Audit, claims: list[Claim], fmt: Formatter, block: Published) -> Iterator[str]:
    counts = audit.counts(claims)
    tolerance = f"{block.tolerance * 100:g} points" if fmt.style.percent else block.tolerance
    spreads = ", or two published standard deviations" * bool(block.spreads)
    yield f"Reproduced is within {tolerance}{spreads}, before rounding."
    if counts[EXPLAINED]:
        yield (
            "Explained is as near under the named change to a whole detector or data set, which "
            "loses no reproduced result."
        )
    if counts[BEYOND]:
        yield (
            "Beyond any threshold is higher than our scores give even at the best threshold for "
            "the test labels, whose value is in brackets."
        )
    runs, column = fmt.ranking.results.runs, CEILINGS.get(block.metric)
    if counts[OPEN] and column and runs["n_test"].notna().any() and runs[column].isna().all():
        yield "The best thresholds were not recorded, so an open result may be beyond them."


def _tally(audit: Audit, claims: list[Claim]) -> str:
    return listed(f"{count} {verdict}" for verdict, count in audit.counts(claims).items())
