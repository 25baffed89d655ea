"""Where a detector wins and loses: on kinds of data set, and against each other detector."""

import math
from collections.abc import Iterator

import pandas as pd

from occbench.benchmarks.analysis.significance import BETTER, WORSE, Standing
from occbench.benchmarks.leaderboard.board import Board
from occbench.benchmarks.statistics import elo

BANDS = {
    "width": {
        "Up to 5 columns": 6,
        "6 to 15 columns": 16,
        "16 to 40 columns": 41,
        "Over 40 columns": math.inf,
    },
    "size": {
        "Under 500 training rows": 500,
        "500 to 1,999 training rows": 2000,
        "2,000 training rows or more": math.inf,
    },
    "anomalies": {
        "Under 5% anomalies": 0.05,
        "5% to 20% anomalies": 0.2,
        "20% anomalies or more": math.inf,
    },
    "duplicates": {
        "Under 1% duplicates": 0.01,
        "1% to 20% duplicates": 0.2,
        "20% duplicates or more": math.inf,
    },
}
"""For each column of `Track.sets`, its bands, and the value below which each ends."""


def kinds_of_set(board: Board) -> Iterator[tuple[str, pd.Index]]:
    sets = board.track.sets.loc[board.merits.index]
    for column, ends in BANDS.items():
        bands = pd.cut(sets[column], [0, *ends.values()], right=False, labels=list(ends))
        yield from ((band, sets.index[bands == band]) for band in ends if (bands == band).any())


def win_rates_by_kind(board: Board) -> pd.DataFrame:
    """A row for each detector, best first, and a column for each kind of set."""
    rates = {kind: elo.win_rates(board.merits.loc[sets]) for kind, sets in kinds_of_set(board)}
    return pd.DataFrame(rates).loc[board.standings.index]


def head_to_head(board: Board, detector: str) -> pd.DataFrame:
    """The tests of one of `Board.tested`, with a row for each other detector, best first."""
    return board.tests.xs(detector).loc[board.standings.index.drop(detector)]


def places(board: Board, detector: str) -> tuple[int, int]:
    """The best and worst ranks that its tests leave open, and always its rank by Elo."""
    findings, rank = head_to_head(board, detector)["finding"], board.standings.at[detector, "rank"]
    best = 1 + (findings == WORSE).sum()
    worst = len(board.standings) - (findings == BETTER).sum()
    return min(best, rank), max(worst, rank)


def by_mean_rank(board: Board, detector: str) -> Standing:
    """The mean ranks, and the detector's tests. A failure ranks last."""
    # A rank is one more than the games lost. Put so, it also serves those that lack some sets.
    ranks = (1 + (len(board.standings) - 1) * (1 - board.standings["win_rate"])).round(9)
    findings = head_to_head(board, detector)["finding"]
    pairs = [(detector, other) for other in findings.index[findings == BETTER]]
    pairs += [(other, detector) for other in findings.index[findings == WORSE]]
    return Standing(ranks.sort_values(kind="stable"), pairs, "", reference=detector)
