"""A ranking's tables: by scenario, as a summary, over a sweep, and detector against detector."""

import math

from occbench.benchmarks.analysis import significance
from occbench.benchmarks.analysis.advice import has_advice
from occbench.benchmarks.analysis.conclusion import MOST_POINTS, at_each_point
from occbench.benchmarks.analysis.ranking import Ranking, point_title, with_point
from occbench.benchmarks.analysis.significance import paired_gains
from occbench.benchmarks.report.markup import (
    MISSING,
    PLAIN,
    Formatter,
    TableStyle,
    TextTable,
    bolded,
    number_text,
    p_cell,
)
from occbench.benchmarks.report.protocol_note import protocol, repeats_text
from occbench.common.wording import capitalised, first_of, some_of

MAX_ROWS = 50
"""A table of more scenarios than this gives way to a summary."""
MAX_COLUMNS = 8
IN_THE_CSV = "Each scenario's results are in table.csv."
_RATES = "detection_rate", "false_alarm_rate", "precision", "roc_auc"


def has_many_detectors(ranking: Ranking) -> bool:
    """Whether a table with a row for each detector should come first."""
    return ranking.mean.shape[1] > MAX_COLUMNS


def main_tables(ranking: Ranking, style: TableStyle = PLAIN) -> list[TextTable]:
    if has_advice(ranking):
        return [rates_table(ranking, style)]
    is_short = len(ranking.mean) <= MAX_ROWS
    if ranking.parts[1:]:
        has_more = is_short and len(ranking.mean) > len(ranking.parts)
        parts = ranking.parts if has_more else []
        return [sweep_table(ranking, style), *(ranked_table(part, style) for part in parts)]
    if is_short and has_many_detectors(ranking):
        lead = summary_table if len(ranking.mean) > 1 else rates_table
        return [lead(ranking, style), ranked_table(ranking, style)]
    if is_short:
        return [ranked_table(ranking, style)]
    return [summary_table(ranking, style), *filter(None, [wins_table(ranking)])]


def ranked_table(ranking: Ranking, style: TableStyle = PLAIN) -> TextTable:
    fmt, detectors = Formatter(ranking, style), list(ranking.mean)
    unavailable = ranking.results.record.unavailable
    rows = [[name, *_entries(fmt, name)] for name in ranking.mean.index]
    if len(rows) + len(unavailable) <= MAX_ROWS:
        rows += [[name, *["unavailable"] * len(detectors)] for name in unavailable]
    totals = []
    if len(ranking.mean) > 1:
        totals.append(["Mean", *fmt.row(ranking.overall)])
        totals += [["Mean rank", *_mean_ranks(ranking)]] * style.ranks
    title, notes = fmt.title + with_point(ranking.results), _notes(ranking, style)
    table = TextTable(
        title, ["Scenario", *detectors], rows, totals, notes, key="point", is_matrix=True
    )
    return table.oriented(style.transpose)


def rates_table(ranking: Ranking, style: TableStyle = PLAIN) -> TextTable:
    """One scenario's ranking, with each detector's rates of detection and false alarms."""
    fmt, (scenario,) = Formatter(ranking, style), ranking.mean.index
    columns = {capitalised(ranking.title): _entries(fmt, scenario)}
    for name in _RATES:
        if name != ranking.metric_name:
            rate = ranking.by(name)
            columns[capitalised(rate.title)] = list(map(Formatter(rate, style), rate.overall))
    return _by_detector(fmt, columns, _notes(ranking, style))


def summary_table(ranking: Ranking, style: TableStyle = PLAIN) -> TextTable:
    fmt, means = Formatter(ranking, style), ranking.mean.loc[ranking.counted]
    columns = {"Mean": fmt.row(ranking.overall), "Median": fmt.row(means.median(skipna=False))}
    if style.ranks:
        firsts = ranking.ranks.eq(ranking.ranks.min(axis=1), axis=0).sum()
        columns["Mean rank"] = _mean_ranks(ranking)
        columns["First"] = [str(firsts[n]) if n in ranking.contenders else MISSING for n in means]
    for title, column in (("Fit (s)", "fit_seconds"), ("Scoring (s)", "score_seconds")):
        columns[title] = list(map(number_text, ranking.mean_of(column).median()))
    if ranking.failed.any(axis=None):
        columns["Failed on"] = list(map(str, (ranking.failed > 0).sum()))
    legend = (
        f"Over {len(means)} scenarios, each with {repeats_text(ranking)}. "
        + "First counts those that a detector leads or ties for. " * style.ranks
        + f"Times are medians of processor time. {IN_THE_CSV}"
    )
    return _by_detector(fmt, columns, [f"{legend} {protocol(ranking)}", *_gaps(ranking)])


def sweep_table(ranking: Ranking, style: TableStyle = PLAIN) -> TextTable:
    scenarios = ranking.parts[0].mean.index

    def entries(part: Ranking) -> list[str]:
        fmt = Formatter(part, style)
        if len(scenarios) == 1:
            return _entries(fmt, scenarios[0])
        texts = [
            fmt(mean) + f" ({part.ranks[name].mean():.2f})" * style.ranks
            if name in part.contenders
            else f"failed on {(part.failed[name] > 0).sum()}"
            for name, mean in part.overall.items()
        ]
        return bolded(texts, fmt.best(part.overall))

    if len(scenarios) == 1:
        legend, marks = f"On {scenarios[0]}. {_legend(ranking, style)}", _marks(ranking)
    else:
        legend, marks = f"Mean{' (mean rank)' * style.ranks} over {len(scenarios)} scenarios", []
        legend += f", each with {repeats_text(ranking)}. {IN_THE_CSV}"
    table = TextTable(
        f"{Formatter(ranking, style).title}, over the sweep",
        ["With", *ranking.mean],
        [[point_title(part.results), *entries(part)] for part in ranking.parts],
        notes=[f"{legend} {protocol(ranking)}", *marks, *_gaps(ranking)],
        key="sweep",
        is_matrix=True,
    )
    return table.oriented(style.transpose)


def _entries(fmt: Formatter, scenario: str) -> list[str]:
    ranking, repeats = fmt.ranking, fmt.ranking.results.repeats
    noted = {c.label for c in ranking.results.record.configs if c.note and c.scenario == scenario}

    def entry(detector: str) -> str:
        place = scenario, detector
        if ranking.not_run.at[place]:
            return "not run"
        if failed := ranking.failed.at[place]:
            return f"failed {failed}/{repeats}"
        text = fmt(ranking.mean.at[place])
        text += f" ± {fmt(ranking.std.at[place])}" if repeats > 1 else ""
        if fmt.style.ranks and not math.isnan(ranking.ranks.at[place]):
            text += f" ({ranking.ranks.at[place]:g})"
        is_degenerate = bool(ranking.metric.needs_threshold and ranking.degenerate.at[place])
        return text + "†" * is_degenerate + "‡" * (detector in noted)

    return bolded(list(map(entry, ranking.mean)), fmt.best(ranking.mean.loc[scenario]))


def _mean_ranks(ranking: Ranking) -> list[str]:
    ranks = ranking.ranks.mean()
    is_best = (ranks.round(3) == ranks.round(3).min()) & (len(ranks) > 1)
    return bolded(list(map(number_text, ranks)), is_best)


def _by_detector(fmt: Formatter, columns: dict[str, list[str]], notes: list[str]) -> TextTable:
    """A row for each detector, best first."""
    ranks = fmt.ranking.ranks.mean()
    cells = dict(zip(ranks.index, zip(*columns.values(), strict=True), strict=True))
    rows = [[name, *cells[name]] for name in ranks.sort_values(kind="stable").index]
    table = TextTable(fmt.title, ["Detector", *columns], rows, notes=notes, key="summary")
    return table.oriented(fmt.style.transpose)


def _notes(ranking: Ranking, style: TableStyle) -> list[str]:
    return [f"{_legend(ranking, style)} {protocol(ranking)}", *_marks(ranking), *_gaps(ranking)]


def _legend(ranking: Ranking, style: TableStyle) -> str:
    rank = " (rank)" * style.ranks
    if ranking.results.repeats == 1:
        return f"The value{rank} for {repeats_text(ranking)}."
    return f"Mean ± standard deviation{rank} over {repeats_text(ranking)}."


def _marks(ranking: Ranking) -> list[str]:
    notes = []
    if ranking.metric.needs_threshold and ranking.degenerate.any(axis=None):
        notes.append("† The threshold flagged nothing or everything in at least one repeat.")
    configs = ranking.results.record.configs
    return notes + first_of(f"‡ {c.label} on {c.scenario}: {c.note}" for c in configs if c.note)


def _gaps(ranking: Ranking) -> list[str]:
    notes = []
    if ranking.failed.any(axis=None):
        notes.append("Where any repeat failed there is no mean, and the detector has no rank.")
    if ranking.not_run.any(axis=None):
        notes.append("Means, ranks and tests are over the scenarios that every detector ran.")
    if dropped := ranking.whole.record.scenarios.keys() - set(ranking.results.runs["scenario"]):
        names = some_of(sorted(dropped))
        notes.append(f"Left out, because a detector did not finish there: {names}.")
    if unavailable := ranking.results.record.unavailable:
        notes.append(f"Left out, because the data was unavailable: {some_of(unavailable)}.")
    return notes


def wins_table(ranking: Ranking) -> TextTable | None:
    def tally(first: str, second: str) -> str:
        gains = paired_gains(ranking, first, second)
        return "" if first == second else f"{(gains > 0).sum()}–{(gains < 0).sum()}"

    names = list(ranking.mean_ranks.index)
    if len(names) < 2 or len(ranking.counted) < 2:
        return None
    rows = [[first, *(tally(first, second) for second in names)] for first in names]
    note = (
        f"The row's wins and losses against the column, over {len(ranking.counted)} scenarios. "
        "The rest are ties."
    )
    title = f"Wins and losses by {ranking.title}"
    return TextTable(title, ["Detector", *names], rows, notes=[note], key="wins", is_matrix=True)


def reference_table(ranking: Ranking, style: TableStyle = PLAIN) -> TextTable | None:
    if ranking.reference is None or ranking.mean.shape[1] < 2:
        return None
    fmt, is_sweep = Formatter(ranking, style), bool(ranking.parts[1:])
    rows = [
        [
            *[point_title(part.results)] * is_sweep,
            each.detector,
            fmt(each.difference, "+"),
            *map(str, (each.wins, each.ties, each.losses)),
            *map(p_cell, (each.p, each.p_holm)),
            each.finding,
        ]
        for part in ranking.parts
        for each in significance.differences(part).itertuples()
    ]
    unit = "scenarios" if len(ranking.parts[0].counted) > 1 else "repeats"
    notes = [
        f"The difference is the mean for {ranking.reference} less the other's. Wins and losses "
        f"count the {unit} in which {ranking.reference} did better, and worse.",
        *dict.fromkeys(significance.method(part) for part in ranking.parts if part.counted),
        *["Each point is corrected apart."] * is_sweep,
    ]
    if ranking.failed.any(axis=None):
        notes.append("A pair with a failure is counted where both finished, and is not tested.")
    header = ["Against", "Difference", "Wins", "Ties", "Losses", "p", "Holm's p", "Finding"]
    title = f"{ranking.reference} against each other detector. {fmt.title}"
    header = ["With"] * is_sweep + header
    return TextTable(title, header, rows, notes=[" ".join(notes)], key="reference")


def point_tests(ranking: Ranking) -> TextTable | None:
    if len(ranking.parts) <= MOST_POINTS:
        return None
    return TextTable("Tests within each point", [], [], notes=at_each_point(ranking))
