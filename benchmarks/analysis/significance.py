"""Which differences between detectors are more than chance, and a plain sentence that says so."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.analysis.wording import listed, p_text

ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class Duel:
    """Two detectors on the scenarios that both finished, or on a lone scenario's repeats."""

    gains: pd.Series
    """Positive where the first did better."""
    p: float
    """NaN where no test would be honest."""
    favours_first: bool

    @classmethod
    def of(cls, ranking: Ranking, first: str, second: str) -> Self:
        gains = paired_gains(ranking, first, second)
        if untestable(ranking) or not {first, second} <= set(ranking.contenders):
            return cls(gains, math.nan, gains.mean() > 0)
        if (decided := gains[gains != 0]).empty:
            return cls(gains, 1.0, False)
        if len(ranking.counted) > 1:
            signed_ranks = np.sign(decided) * decided.abs().rank()
            return cls(gains, float(stats.wilcoxon(gains).pvalue), signed_ranks.sum() > 0)
        error = gains.std() * ranking.error_factor.loc[ranking.counted[0], [first, second]].max()
        t = abs(gains.mean()) / error if error else math.inf
        return cls(gains, float(2 * stats.t.sf(t, len(gains) - 1)), gains.mean() > 0)

    @property
    def wins(self) -> int:
        return int((self.gains > 0).sum())

    @property
    def losses(self) -> int:
        return int((self.gains < 0).sum())


@dataclass(frozen=True, eq=False)
class Standing:
    mean_ranks: pd.Series
    """Best first."""
    different: list[tuple[str, str]]
    """The pairs that differ significantly, with the better one first."""
    sentence: str
    critical_difference: float | None = None

    def cliques(self) -> list[list[str]]:
        """The longest runs of the order within which no pair differs."""
        order, runs, reached = list(self.mean_ranks.index), [], 0
        for start in range(len(order)):
            stop = start + 1
            while stop < len(order) and not self._differs(order[stop], order[start:stop]):
                stop += 1
            if stop > max(reached, start + 1):
                runs.append(order[start:stop])
            reached = max(reached, stop)
        return runs

    def _differs(self, name: str, others: list[str]) -> bool:
        return any({name, other} == set(pair) for other in others for pair in self.different)


def paired_gains(ranking: Ranking, first: str, second: str) -> pd.Series:
    figures = ranking.mean
    if len(ranking.counted) == 1:
        runs, (scenario,) = ranking.results.runs, ranking.counted
        own = runs[runs["scenario"] == scenario]
        figures = own.pivot(index="repeat", columns="detector", values=ranking.metric_name)
        figures[ranking.mean.columns[ranking.mean.loc[scenario].isna()]] = np.nan
    sign = 1 if ranking.metric.higher_is_better else -1
    return (sign * (figures[first] - figures[second])).dropna().round(12)


def untestable(ranking: Ranking) -> str | None:
    """Say why no difference here can be tested, if none can."""
    if len(ranking.counted) != 1:
        return None
    if ranking.results.repeats < 2:
        return "One split of one scenario is too little to test a difference."
    if ranking.counted[0] in ranking.fixed:
        return (
            "No difference is tested, because repeats of one fixed split show only each "
            "detector's own randomness."
        )
    return None


def judge(ranking: Ranking) -> Standing:
    """Test the contenders at one point of a sweep: across scenarios, or a lone one's repeats."""
    order = ranking.mean_ranks
    ranks = ranking.ranks.loc[ranking.counted, ranking.contenders]
    if len(order) < 2:
        return Standing(order, [], "There is no other detector to compare it with.")
    if (ranks.nunique(axis=1) == 1).all():
        return Standing(order, [], "The detectors tie everywhere, so no difference is significant.")
    if reason := untestable(ranking):
        return Standing(order, [], reason)
    if len(ranks) == 1:
        return _across_repeats(ranking, order)
    return _wilcoxon(ranking, order) if len(order) == 2 else _friedman(ranks, order)


def _friedman(ranks: pd.DataFrame, order: pd.Series) -> Standing:
    n, k = ranks.shape
    p = stats.friedmanchisquare(*ranks.to_numpy().T).pvalue
    spread = stats.studentized_range.ppf(1 - ALPHA, k, np.inf)
    critical = float(spread * math.sqrt(k * (k + 1) / (12 * n)))
    test = f"Friedman's test across {n} scenarios"
    if p >= ALPHA:
        sentence = f"{test} finds no significant difference among the detectors ({p_text(p)})."
        return Standing(order, [], sentence, critical)
    pairs = [(a, b) for a, b in combinations(order.index, 2) if order[b] - order[a] > critical]
    sentence = (
        f"{test} finds that the detectors differ ({p_text(p)}). By Nemenyi's test, {_wins(pairs)}"
    )
    return Standing(order, pairs, sentence, critical)


def _wilcoxon(ranking: Ranking, order: pd.Series) -> Standing:
    first, second = order.index
    duel = Duel.of(ranking, first, second)
    tally = (
        f"{first} beats {second} in {duel.wins} of {len(duel.gains)} scenarios and loses in "
        f"{duel.losses}. Wilcoxon's signed-rank test finds"
    )
    if duel.p >= ALPHA:
        return Standing(order, [], f"{tally} no significant difference ({p_text(duel.p)}).")
    pair = (first, second) if duel.favours_first else (second, first)
    return Standing(order, [pair], f"{tally} {pair[0]} significantly better ({p_text(duel.p)}).")


def _across_repeats(ranking: Ranking, order: pd.Series) -> Standing:
    leader, *others = order.index
    level = ALPHA / math.comb(len(order), 2)  # The data picked the leader, so all pairs count.
    beaten = [other for other in others if Duel.of(ranking, leader, other).p < level]
    level_with = [other for other in others if other not in beaten]
    parts = [f"significantly better than {listed(beaten)}"] if beaten else []
    parts += [f"not significantly better than {listed(level_with)}"] if level_with else []
    test = "By paired t-tests, corrected for overlapping splits and for the number of pairs"
    sentence = f"{test}, {leader} is {', but '.join(parts)} on these rows."
    return Standing(order, [(leader, other) for other in beaten], sentence)


def _wins(pairs: list[tuple[str, str]]) -> str:
    if not pairs:
        return "no single pair differs significantly."
    beaten: dict[str, list[str]] = {}
    for winner, loser in pairs:
        beaten.setdefault(winner, []).append(loser)
    wins = "; ".join(f"{winner} beats {listed(losers)}" for winner, losers in beaten.items())
    return f"{wins}. No other pair differs significantly."
