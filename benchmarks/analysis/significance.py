"""Which differences between detectors are more than chance, and a plain sentence that says so."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.records.run_json import ConfigRecord
from occbench.benchmarks.statistics import p_values
from occbench.benchmarks.statistics.confidence_intervals import Estimate, why_no_variance
from occbench.benchmarks.statistics.p_values import (
    ALPHA,
    bonferroni,
    fewest_pairs_for_wilcoxon,
    holm,
)
from occbench.common.lists import grouped
from occbench.common.wording import MOST_NAMED, listed, p_text
from occbench.detectors.thresholds import LABELLED_RULES

FEW_REPEATS = 3
_UNITS = {"random": "one distinct row", "grouped": "one subject's", "ordered": "one incident"}
PAIRED_T = "paired t-tests that count the sampling of the repeats and of the rows"

BETTER, WORSE, NOT_SIGNIFICANT, UNTESTED = "better", "worse", "not significant", "not tested"
PHRASES = {
    BETTER: "significantly better than",
    WORSE: "significantly worse than",
    NOT_SIGNIFICANT: "not significantly different from",
}


@dataclass(frozen=True, eq=False)
class PairedTest:
    """Two detectors on the scenarios that both finished, or on a lone scenario's repeats."""

    gains: pd.Series
    """Positive where the first did better."""
    p: float
    """NaN where no valid test is possible."""
    favours_first: bool

    @classmethod
    def of(cls, ranking: Ranking, first: str, second: str) -> Self:
        gains = paired_gains(ranking, first, second)
        if untestable(ranking) or not {first, second} <= set(ranking.contenders):
            return cls(gains, math.nan, gains.mean() > 0)
        if len(ranking.counted) == 1:
            pair = [ranking.estimates[ranking.counted[0], name] for name in (first, second)]
            return cls(gains, Estimate.weighted(pair, [1, -1]).p_value(), gains.mean() > 0)
        return cls(gains, *p_values.wilcoxon(gains))

    @property
    def tally(self) -> list[int]:
        """The first's wins, ties and losses."""
        return [int((np.sign(self.gains) == sign).sum()) for sign in (1, 0, -1)]

    def finding(self, corrected_p: float) -> str:
        if math.isnan(corrected_p):
            return UNTESTED
        return NOT_SIGNIFICANT if corrected_p >= ALPHA else BETTER if self.favours_first else WORSE


@dataclass(frozen=True, eq=False)
class Significance:
    mean_ranks: pd.Series
    """Best first."""
    different: list[tuple[str, str]]
    """The pairs that differ significantly, with the better one first."""
    sentence: str
    critical_difference: float | None = None
    reference: str | None = None
    """If it is set, only the pairs that have this detector were tested."""

    def tied_with_reference(self) -> list[str]:
        """The reference, and all that do not differ significantly from it, at whatever rank."""
        reference = str(self.reference)
        return [name for name in self.mean_ranks.index if not self._differs(name, [reference])]

    def cliques(self) -> list[list[str]]:
        """The bars of a critical-difference diagram: runs of ranks in which no pair differs."""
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
    values = ranking.mean.loc[ranking.counted]
    if len(ranking.counted) == 1:
        runs, (scenario,) = ranking.results.runs, ranking.counted
        own = runs[runs["scenario"] == scenario]
        values = own.pivot(index="repeat", columns="detector", values=ranking.metric_name)
        values[ranking.mean.columns[ranking.mean.loc[scenario].isna()]] = np.nan
    return (ranking.metric.sign * (values[first] - values[second])).dropna().round(12)


def untestable(ranking: Ranking) -> str | None:
    """Say why no difference here can be tested, if none can."""
    if len(ranking.counted) != 1:
        return None
    if ranking.results.repeats < 2:
        return "One split of one scenario is too little to test a difference."
    if all((ranking.counted[0], name) in ranking.estimates for name in ranking.contenders):
        return None
    return f"No difference is tested, because {why_no_interval(ranking)}."


def why_no_interval(ranking: Ranking) -> str | None:
    """Give the reasons, if any configuration has a mean but no confidence interval."""
    reasons = (
        _reason(part, config)
        for part in ranking.parts
        for config in part.results.record.configs
        if (config.scenario, config.label) not in part.estimates
        and not math.isnan(part.mean.at[config.scenario, config.label])
    )
    return ", or ".join(dict.fromkeys(reasons)) or None


def _reason(ranking: Ranking, config: ConfigRecord) -> str:
    if ranking.results.repeats < 2:
        return "one repeat does not show what another would give"
    unit = _UNITS[ranking.results.record.scenarios[config.scenario].dependence]
    return {
        "sequential": "this metric depends on the rows' sequence, which a jackknife would break",
        "unrecorded": "its run did not record the sampling of the rows",
        "uncounted": "this metric swings with a threshold that the test rows set"
        if config.threshold in LABELLED_RULES
        else "the metric fails on other sets of rows",
        "anomalous": f"all or most of the anomalies are {unit}",
        "normal": f"all or most of the normal test rows are {unit}",
    }[why_no_variance(config.jackknife, ranking.metric_name) or "unrecorded"]


def compare_all_pairs(ranking: Ranking) -> Significance:
    """Test the detectors at one point of a sweep: across scenarios, or one scenario's repeats."""
    order = ranking.mean_ranks
    ranks = ranking.ranks.loc[ranking.counted, ranking.contenders]
    if len(order) < 2:
        return Significance(order, [], "There is no other detector to compare it with.")
    if (ranks.nunique(axis=1) == 1).all():
        return Significance(
            order, [], "The detectors tie everywhere, so no difference is significant."
        )
    if reason := untestable(ranking):
        return Significance(order, [], reason)
    if len(ranks) == 1:
        return _across_repeats(ranking, order)
    return _wilcoxon(ranking, order) if len(order) == 2 else friedman_and_nemenyi(ranks, order)


def friedman_and_nemenyi(ranks: pd.DataFrame, order: pd.Series) -> Significance:
    p, critical = p_values.friedman(ranks), p_values.nemenyi_critical_difference(*ranks.shape)
    test = f"Friedman's test across {len(ranks)} scenarios"
    if p >= ALPHA:
        sentence = f"{test} finds no significant difference among the detectors ({p_text(p)})."
        return Significance(order, [], sentence, critical)
    pairs = [(a, b) for a, b in combinations(order.index, 2) if order[b] - order[a] > critical]
    differ = f"{test} finds that the detectors differ ({p_text(p)})."
    return Significance(
        order, pairs, f"{differ} By Nemenyi's test, {_wins(pairs, order)}", critical
    )


def _wilcoxon(ranking: Ranking, order: pd.Series) -> Significance:
    first, second = order.index
    test = PairedTest.of(ranking, first, second)
    wins, _, losses = test.tally
    tally = (
        f"{first} beats {second} in {wins} of {len(test.gains)} scenarios and loses in "
        f"{losses}. Wilcoxon's signed-rank test finds"
    )
    if test.p >= ALPHA:
        return Significance(order, [], f"{tally} no significant difference ({p_text(test.p)}).")
    pair = (first, second) if test.favours_first else (second, first)
    return Significance(
        order, [pair], f"{tally} {pair[0]} significantly better ({p_text(test.p)})."
    )


def beaten_by_leader(ranking: Ranking) -> list[str]:
    """For one scenario. The data chose the leader, so the correction is for all possible pairs."""
    leader, *others = order = ranking.mean_ranks.index
    p = {other: PairedTest.of(ranking, leader, other).p for other in others}
    return [other for other in others if bonferroni(p[other], math.comb(len(order), 2)) < ALPHA]


def low_power(ranking: Ranking) -> list[str]:
    """A caution for after a difference that was not significant, if the test was a weak one."""
    repeats = ranking.results.repeats
    is_weak = len(ranking.counted) == 1 and not ranking.fixed and repeats <= FEW_REPEATS
    return [f"With only {repeats} repeats, the test can miss even a large difference."] * is_weak


def _across_repeats(ranking: Ranking, order: pd.Series) -> Significance:
    (leader, *others), beaten = order.index, beaten_by_leader(ranking)
    unbeaten = [other for other in others if other not in beaten]
    parts = [f"significantly better than {listed(beaten)}"] if beaten else []
    parts += [f"not significantly better than {listed(unbeaten)}"] if unbeaten else []
    test = f"By {PAIRED_T}, corrected for the number of pairs"
    sentence = f"{test}, {leader} is {', but '.join(parts)} on data like this."
    sentence = " ".join([sentence, *(low_power(ranking) if unbeaten else ())])
    return Significance(order, [(leader, other) for other in beaten], sentence)


def _wins(pairs: list[tuple[str, str]], order: pd.Series) -> str:
    if not pairs:
        return "no single pair differs significantly."
    if len(order) > MOST_NAMED:  # The diagram of mean ranks has every pair.
        leader, *others = order.index
        unbeaten = [name for name in others if (leader, name) not in pairs]
        return f"{leader} beats every other{f' but {listed(unbeaten)}' if unbeaten else ''}."
    wins = "; ".join(f"{one} beats {listed(others)}" for one, others in grouped(pairs).items())
    return f"{wins}. No other pair differs significantly."


def differences(ranking: Ranking) -> pd.DataFrame:
    """Compare the reference with each other detector, at one point of a sweep.

    ``difference`` is the reference's mean less the other's, on the scenarios that both finished.
    The wins and the finding are the reference's too. With one scenario, wins count repeats.
    """
    if (reference := ranking.reference) is None:
        raise ValueError("name a reference detector, in the suite or as reference=NAME")
    others, means = ranking.mean.columns.drop(reference), ranking.mean.loc[ranking.counted]
    tests = [PairedTest.of(ranking, reference, name) for name in others]
    corrected = holm(pd.Series([test.p for test in tests], dtype=float))
    rows = [
        [name, (means[reference] - means[name]).mean(), *test.tally, test.p, p, test.finding(p)]
        for name, test, p in zip(others, tests, corrected, strict=True)
    ]
    columns = ["detector", "difference", "wins", "ties", "losses", "p", "p_holm", "finding"]
    return pd.DataFrame(rows, columns=columns)


def method(ranking: Ranking) -> str:
    """Say what was tested, and what that can show."""
    if reason := untestable(ranking):
        return reason
    if (count := len(ranking.counted)) == 1:
        return (
            f"With one scenario, these are {PAIRED_T}, with Holm's correction. They speak for "
            "data like this alone."
        )
    text = f"The test is Wilcoxon's, across {count} scenarios, with Holm's correction."
    if count < (needed := fewest_pairs_for_wilcoxon(max(1, len(ranking.contenders) - 1))):
        text += f" With fewer than {needed} scenarios, even a win on each cannot be significant."
    return text


def significance_of(ranking: Ranking) -> Significance:
    """Test one point of a sweep: the reference against the others, or else every pair."""
    reference = ranking.reference
    if reference is None or reference not in ranking.contenders or len(ranking.contenders) < 2:
        return compare_all_pairs(ranking)
    if reason := untestable(ranking):
        return Significance(ranking.mean_ranks, [], reason)
    found = grouped(differences(ranking)[["finding", "detector"]].itertuples(index=False))
    pairs = [(reference, name) for name in found.get(BETTER, ())]
    pairs += [(name, reference) for name in found.get(WORSE, ())]
    parts = [f"{text} {listed(found[kind])}" for kind, text in PHRASES.items() if kind in found]
    sentence = f"{reference} is {'; '.join(parts)}. {method(ranking)}"
    sentence = " ".join([sentence, *(low_power(ranking) if NOT_SIGNIFICANT in found else ())])
    return Significance(ranking.mean_ranks, pairs, sentence, reference=reference)
