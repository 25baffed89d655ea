"""Which differences between detectors are more than chance, and a plain sentence that says so."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from occbench.benchmarks.analysis.ranking import Ranking

ALPHA = 0.05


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


def judge(ranking: Ranking, scenarios: list[str]) -> Standing:
    """Test across scenarios, each counted once. A lone scenario is tested across its repeats."""
    ranks = ranking.ranks.loc[scenarios]
    order = ranks.mean().sort_values(kind="stable")
    if len(order) < 2:
        return Standing(order, [], "There is no other detector to compare it with.")
    if (ranks.nunique(axis=1) == 1).all():
        return Standing(order, [], "The detectors tie everywhere, so no difference is significant.")
    if len(scenarios) == 1:
        return _across_repeats(ranking, scenarios[0], order)
    if len(order) == 2:
        return _wilcoxon(ranking, scenarios, order)
    return _friedman(ranks, order)


def conclusion(ranking: Ranking) -> list[str]:
    """One paragraph for each group of scenarios: who leads, and whether that means anything."""
    paragraphs = []
    for group, scenarios in ranking.groups().items():
        standing = judge(ranking, scenarios)
        best = standing.mean_ranks.iloc[0]
        leaders = list(standing.mean_ranks.index[np.isclose(standing.mean_ranks, best)])
        means = ranking.mean.loc[scenarios].mean(skipna=False)
        if ranking.mean.loc[scenarios].isna().all(axis=None):
            paragraphs.append("Every detector failed, so there is nothing to rank.")
            continue
        lead = f"{listed(leaders)} {'ranks first' if len(leaders) == 1 else 'tie for first'}"
        details = [f"mean rank {best:.2f}"] if len(scenarios) > 1 else []
        if len(leaders) == 1 and not math.isnan(mean := means[leaders[0]]):
            details.append(f"mean {ranking.metric.title} {mean:.3f}")
        opening = f"With {group}, " if group else f"By {ranking.metric.title}, "
        brackets = f" ({', '.join(details)})" if details else ""
        paragraphs.append(f"{opening}{lead}{brackets}. {standing.sentence}")
        shown = means.dropna().round(3)  # A lead too small to print is not worth a sentence.
        top = shown[shown == (shown.max() if ranking.metric.higher_is_better else shown.min())]
        if len(top) and not top.index.isin(leaders).any():
            paragraphs[-1] += f" The best mean, though, is {top.index[0]}'s {top.iloc[0]:.3f}."
    return paragraphs


def listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def _friedman(ranks: pd.DataFrame, order: pd.Series) -> Standing:
    n, k = ranks.shape
    p = stats.friedmanchisquare(*ranks.to_numpy().T).pvalue
    spread = stats.studentized_range.ppf(1 - ALPHA, k, np.inf)
    critical = float(spread * math.sqrt(k * (k + 1) / (12 * n)))
    test = f"Friedman's test across {n} scenarios"
    if p >= ALPHA:
        sentence = f"{test} finds no significant difference among the detectors ({_p(p)})."
        return Standing(order, [], sentence, critical)

    from scikit_posthocs import posthoc_nemenyi_friedman  # Slow to import.

    pairwise = posthoc_nemenyi_friedman(ranks.to_numpy()).to_numpy()
    place = ranks.columns.get_loc
    pairs = [
        (a, b) for a, b in combinations(order.index, 2) if pairwise[place(a), place(b)] < ALPHA
    ]
    sentence = (
        f"{test} finds that the detectors differ ({_p(p)}). By Nemenyi's test, {_wins(pairs)}"
    )
    return Standing(order, pairs, sentence, critical)


def _wilcoxon(ranking: Ranking, scenarios: list[str], order: pd.Series) -> Standing:
    first, second = order.index
    means = ranking.mean.loc[scenarios]
    gains = (means[first] - means[second]) * (1 if ranking.metric.higher_is_better else -1)
    # A failure loses by more than any figure can.
    lost = means[second].isna().astype(int) - means[first].isna().astype(int)
    gains = gains.fillna(lost * (1 + np.nan_to_num(gains.abs().max()))).round(12)
    test = stats.wilcoxon(gains)
    tally = (
        f"It beats {second} in {(gains > 0).sum()} of {len(gains)} scenarios and loses in "
        f"{(gains < 0).sum()}. Wilcoxon's signed-rank test finds"
    )
    if test.pvalue >= ALPHA:
        return Standing(order, [], f"{tally} no significant difference ({_p(test.pvalue)}).")
    signed_ranks = np.sign(gains[gains != 0]) * gains[gains != 0].abs().rank()
    pair = (first, second) if signed_ranks.sum() > 0 else (second, first)
    return Standing(order, [pair], f"{tally} {pair[0]} significantly better ({_p(test.pvalue)}).")


def _across_repeats(ranking: Ranking, scenario: str, order: pd.Series) -> Standing:
    runs = ranking.results.runs
    figures = runs[runs["scenario"] == scenario].pivot(
        index="repeat", columns="detector", values=ranking.metric_name
    )
    leader, *others = (name for name in order.index if not ranking.failed.loc[scenario, name])
    if len(figures) < 2 or not others:
        return Standing(order, [], "There is too little here to test for a significant difference.")
    pairs = []
    for other in others:
        gaps = figures[leader] - figures[other]
        # The data picked the leader, so the correction is for all pairs.
        level = ALPHA / math.comb(len(others) + 1, 2)
        needed = stats.t.isf(level / 2, len(gaps) - 1) * gaps.std() * ranking.error_factor
        if abs(gaps.mean()) > needed + 1e-12:
            pairs.append((leader, other))
    beaten = [other for _, other in pairs]
    level_with = [other for other in others if other not in beaten]
    parts = [f"significantly better than {listed(beaten)}"] if beaten else []
    parts += [f"not significantly better than {listed(level_with)}"] if level_with else []
    test = "By paired t-tests, corrected for overlapping splits and for the number of pairs"
    return Standing(order, pairs, f"{test}, {leader} is {', but '.join(parts)} on these rows.")


def _wins(pairs: list[tuple[str, str]]) -> str:
    if not pairs:
        return "no single pair differs significantly."
    beaten: dict[str, list[str]] = {}
    for winner, loser in pairs:
        beaten.setdefault(winner, []).append(loser)
    wins = "; ".join(f"{winner} beats {listed(losers)}" for winner, losers in beaten.items())
    return f"{wins}. No other pair differs significantly."


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"
