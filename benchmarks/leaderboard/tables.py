"""The leaderboard's tables, and the sentences that go with them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from occbench.benchmarks.analysis.significance import BETTER, PHRASES
from occbench.benchmarks.leaderboard.board import (
    PUBLISHED,
    SHIPPED,
    Board,
    head_to_head,
    kinds_of_set,
    places,
    win_rates_by_kind,
)
from occbench.benchmarks.records import provenance
from occbench.benchmarks.report.markup import MISSING, Bold, TextTable, number_text, p_cell
from occbench.benchmarks.statistics import elo
from occbench.common.wording import capitalised, counted, listed, some_of, span
from occbench.detectors.thresholds import is_rate

MOST_FAILURES, MOST_IN_A_COLUMN, TOP = 20, 35, 15
# Past this distance from the anchor, a rating may be held only by the fit's penalty.
FAR = 2000
_whole = partial(number_text, decimals=0)


def opening(board: Board) -> list[str]:
    """Where each tested detector stands."""
    return [*_subset(board), *(_rank_sentence(board, name) for name in board.tested)]


def scope(board: Board) -> str:
    """What a figure is of, for when it is seen alone."""
    sets = f"{len(board.game_scores)} data sets" + ", the quick subset" * board.is_quick
    return " ".join([f"{board.track.suite.title}: {sets}.", *_subset(board)])


def standings_table(board: Board, *, is_compact: bool = False) -> TextTable:
    """The compact one fits a column of a paper."""
    rows = _compact_rows(board) if is_compact else board.standings
    rule, is_cut = board.track.suite.threshold[0], len(rows) < len(board.standings)
    marked = {"†": board.having("is_transductive"), "‡": board.having("is_developed_on")}
    names = [name + "".join(m for m in marked if name in marked[m]) for name in rows.index]
    ranks = {"Rank": rows["rank"].map(str)}
    columns = {"Detector": names} | (ranks if is_cut else {}) if is_compact else ranks
    columns |= {
        "Detector": names,
        "Elo": rows["elo"].map(_whole),
        "95% CI": [_interval(row, is_compact) for _, row in rows.iterrows()],
        "AUROC": rows["roc_auc"].map(number_text),
        "AUPRC": rows["average_precision"].map(number_text),
    }
    if is_rate(rule):
        columns["FA" if is_compact else "False alarms"] = rows["false_alarm_rate"].map(_percent)
        columns |= {} if is_compact else {"Detection": rows["detection_rate"].map(_percent)}
    if board.metric_name not in ("roc_auc", "average_precision"):
        columns[f"Mean {board.metric.title}"] = rows[board.metric_name].map(number_text)
    columns["Time (s)"] = rows["seconds"].map(_seconds)
    if rows["failed"].any():
        columns["Failed"] = rows["failed"].map(lambda count: str(count or MISSING))
    if rows["sets"].nunique() > 1:
        columns["Sets"] = rows["sets"].map(str)
    cells = [
        list(map(Bold if name in board.newcomers else str, row))
        for name, *row in zip(rows.index, *columns.values(), strict=True)
    ]
    title = f"Elo by {board.metric.title}, on {len(board.game_scores)} data sets"
    title += f": the first {TOP} of {len(board.standings)} detectors, and any new one" * is_cut
    table = TextTable(title, list(columns), cells, notes=[" ".join(_legend(board, is_compact))])
    return replace(table, title=f"{board.track.suite.title}. {title}") if is_compact else table


def description_table(board: Board, *, is_compact: bool = False) -> TextTable | None:
    """For the shipped detectors in the `standings_table` of the same form."""
    shown = _compact_rows(board) if is_compact else board.standings
    texts = board.track.descriptions.reindex(shown.index[shown["source"] == SHIPPED]).dropna()
    rows = [[str(name), text] for name, text in texts.items()]
    return TextTable("What each detector is", ["Detector", "Description"], rows) if rows else None


def kinds_table(board: Board, detector: str) -> TextTable:
    rates, values = win_rates_by_kind(board), board.counting_failures(board.metric_name)
    others = rates.drop(detector)
    baseline = others.index[0] if detector == board.anchor else board.anchor
    ranks, gains = rates.rank(method="min", ascending=False), values[detector] - values[baseline]
    rows = [
        [
            kind,
            str(len(sets)),
            _whole(ranks.at[detector, kind]),
            _percent(rates.at[detector, kind], 0),
            number_text(gains[sets].mean(), sign="+"),
            str(others[kind].idxmax()) if others[kind].notna().any() else MISSING,
        ]
        for kind, sets in kinds_of_set(board)
    ]
    gain = f"{capitalised(board.metric.title)} less {baseline}'s"
    note = (
        f"Ranks are among {len(rates)} detectors, by the share of games won. Anomalies are a share "
        "of the test rows, and duplicates are the normal test rows that equal a training row. "
        "These groups are small, and none is tested."
    )
    header = ["Data sets with", "Sets", "Rank", "Games won", gain, "Best of the others"]
    return TextTable(f"Where {detector} wins and loses", header, rows, notes=[note])


def head_to_head_table(board: Board, detector: str) -> TextTable:
    rows = [
        [other, *map(str, games), p_cell(p), finding]
        for other, *games, p, finding in head_to_head(board, detector).itertuples()
    ]
    header = ["Against", "Wins", "Ties", "Losses", "Holm's p", f"{detector} is"]
    note = (
        f"The test is Wilcoxon's, across the data sets, with {_correction(board)}. A failure "
        "counts as the largest loss."
    )
    note += " The results chose this detector, so every pair counts." * board.tests_the_leader
    return TextTable(f"{detector} against each other detector", header, rows, notes=[note])


def failure_table(board: Board) -> TextTable | None:
    failures = board.results.dropna(subset="failure")
    kinds = [str(reason).partition(":")[0] for reason in failures["failure"]]
    rows = [
        [detector, some_of(each["scenario"]), each["failure"].iloc[0]]
        for (detector, _), each in failures.assign(kind=kinds).groupby(["detector", "kind"])
    ]
    table = TextTable("Failures", ["Detector", "Data sets", "First reason of its kind"], rows)
    return table.truncated(MOST_FAILURES, "each entry's runs.csv") if rows else None


def _compact_rows(board: Board) -> pd.DataFrame:
    rows = board.standings
    if len(rows) <= MOST_IN_A_COLUMN:
        return rows
    return rows[(rows["rank"] <= TOP) | rows.index.isin([board.anchor, *board.newcomers])]


def _subset(board: Board) -> Iterator[str]:
    if board.n_left_out:
        count = len(board.rivals)
        yield (
            f"This is a chosen subset, with {count} of the {count + board.n_left_out} detectors on "
            "the board. Its ranks, ratings and tests are among those shown, and not the board's."
        )


def _correction(board: Board) -> str:
    return f"Holm's correction for {counted(len(board.tests) // 2, 'pair', 'pairs')}"


def _rank_sentence(board: Board, name: str) -> str:
    row, count = board.standings.loc[name], len(board.standings)
    best, worst = places(board, name)
    rank = str(best) if best == worst else f"between {best} and {worst}"
    among = f"the {count} shown" if board.n_left_out else str(count)
    text = f"{name} ranks {rank} of {among}"
    text += f", on the quick subset of {len(board.game_scores)} sets." if board.is_quick else "."
    if name != board.anchor:
        rating, low, high = map(_whole, row[["elo", "elo_low", "elo_high"]])
        text += f" Its Elo is {rating} ({low} to {high}), where {board.anchor} has 1000."
    if row["failed"]:
        text += f" It failed on {counted(row['failed'], 'set', 'sets')}."
    findings = head_to_head(board, name)["finding"]
    beaten = "all" if (findings == BETTER).all() else f"{(findings == BETTER).sum()} of"
    others = {kind: some_of(findings.index[findings == kind]) for kind in set(findings)}
    if BETTER in others:
        others[BETTER] = f"{beaten} the others"
    parts = [f"{phrase} {others[kind]}" for kind, phrase in PHRASES.items() if kind in others]
    return f"{text} By Wilcoxon's test with {_correction(board)}, it is {'; '.join(parts)}."


def _legend(board: Board, is_compact: bool) -> Iterator[str]:
    suite, rows = board.track.suite, board.standings
    if is_compact:  # The other forms open with it.
        yield from _subset(board)
    if board.is_quick:
        yield f"This is the quick subset of the {len(suite.scenarios)} sets."
    yield f"{board.anchor} is fixed at 1000; intervals are from a bootstrap over the sets."
    if (rows[["elo_low", "elo_high"]] - elo.ANCHOR_RATING).abs().max(axis=None) > FAR:
        yield "Where one side wins every game, even in a resample, the gap's size means nothing."
    chosen = " the chosen candidate" * bool(suite.budget)
    yield f"Time is the median processor time to fit and score{chosen}; the rest are means."
    rule = suite.threshold[0]
    if is_rate(rule):
        rates = "FA is the false-alarm rate" if is_compact else "The two rates are"
        yield f"{rates} at a threshold set for {float(rule):.0%} false alarms."
    for name, params in board.values("params").iloc[0].dropna().items():
        if params and (name in board.newcomers or not is_compact):
            yield f"{name} has {params}."
    yield from _other_processors(board)
    if rows["failed"].any() or not is_compact:
        yield (
            f"A fit that fails or takes over {suite.time_limit:,.0f} s loses to every one that "
            "finishes, and counts as chance in AUROC and AUPRC. The other columns leave it out."
        )
    if suite.budget:
        yield from _budgets(board)
    if PUBLISHED in set(rows["source"]):
        yield (
            "Published results are second-hand, from the repository jose-melo/kernel-contraction-"
            "matching, and have other splits and limits on training rows. They play only on the "
            "sets that they report, and every game is decided at three decimals."
        )
    if board.having("is_transductive"):
        yield "† Transductive: a row's score depends on the other test rows."
    if developed := board.having("is_developed_on"):
        details = "" if is_compact else f": {'; '.join(_developed(board, n) for n in developed)}"
        yield f"‡ Developed on some of these sets, which flatters it{details}."
    yield f"The shipped results have the hash {board.track.field_id}."


def _interval(row: pd.Series, is_compact: bool) -> str:
    rating, low, high = map(round, row[["elo", "elo_low", "elo_high"]])
    if low == high:
        return MISSING
    return f"−{rating - low}/+{high - rating}" if is_compact else f"{_whole(low)} to {_whole(high)}"


def _developed(board: Board, name: str) -> str:
    others = board.game_scores[~board.values("is_developed_on")[name].eq(True)]
    if others.empty:
        return f"{name} on all"
    text = f"{name} on {len(board.game_scores) - len(others)}"
    if name == board.anchor:
        return text
    rating = _whole(elo.point_ratings(others, board.anchor)[name])
    return f"{text}, without which its Elo is {rating}"


def _budgets(board: Board) -> Iterator[str]:
    counts, budget = board.values("n_candidates"), board.track.suite.budget
    short = [f"{name} ({span(counts[name])})" for name in counts if counts[name].min() < budget]
    exceptions = f", but for {listed(short)}, with no more to try" if short else ""
    yield f"Each detector tried {budget} candidates{exceptions}."


def _other_processors(board: Board) -> Iterator[str]:
    runs = [each for each in board.track.entries if each.runs["detector"].isin(board.rivals).any()]
    runs += filter(None, [board.newcomers_run])
    records = (provenance.load(each.folder).get("hardware", {}) for each in runs)
    processors = dict.fromkeys(str(each.get("processor")) for each in records)
    if len(processors) > 1:
        yield f"Times are a rough guide, being from different processors: {listed(processors)}."


def _percent(share: float, decimals: int = 1) -> str:
    return MISSING if math.isnan(share) else f"{share:.{decimals}%}"


def _seconds(seconds: float) -> str:
    return number_text(seconds, 3 if seconds < 0.1 else 2 if seconds < 10 else 1)
