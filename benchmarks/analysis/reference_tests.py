"""One detector against each of the others: a method against its baselines, or its ablations."""

import math
from dataclasses import asdict, dataclass

import pandas as pd

from occbench.benchmarks.analysis import significance
from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.analysis.significance import PAIRED_T, PairedTest, Standing, untestable
from occbench.benchmarks.analysis.wording import listed
from occbench.benchmarks.records.runs_csv import in_columns
from occbench.benchmarks.statistics.p_values import ALPHA, fewest_pairs_for_wilcoxon, holm
from occbench.common.grouping import grouped

BETTER, WORSE, LEVEL, UNTESTED = "better", "worse", "not significant", "not tested"
_PHRASES = {
    BETTER: "significantly better than",
    WORSE: "significantly worse than",
    LEVEL: "not significantly different from",
}


@dataclass(frozen=True)
class Difference:
    detector: str
    difference: float
    """The reference's mean less this detector's, on the scenarios that both finished."""
    wins: int
    """The reference's wins, counted in scenarios, or in repeats if there is one scenario."""
    ties: int
    losses: int
    p: float
    p_holm: float
    finding: str
    """Whether the reference is better than this detector, worse, or neither."""


def differences(ranking: Ranking) -> list[Difference]:
    """Compare the reference with each other detector, at one point of a sweep."""
    if (reference := ranking.reference) is None:
        raise ValueError("name a reference detector, in the suite or as reference=NAME")
    others = ranking.mean.columns.drop(reference)
    tests = {name: PairedTest.of(ranking, reference, name) for name in others}
    corrected = holm(pd.Series({name: test.p for name, test in tests.items()}, dtype=float))
    means = ranking.mean.loc[ranking.counted]
    return [
        Difference(
            detector=name,
            difference=(means[reference] - means[name]).mean(),
            wins=test.wins,
            ties=len(test.gains) - test.wins - test.losses,
            losses=test.losses,
            p=test.p,
            p_holm=corrected[name],
            finding=_finding(test, corrected[name]),
        )
        for name, test in tests.items()
    ]


def difference_frame(ranking: Ranking) -> pd.DataFrame:
    return pd.DataFrame(
        in_columns(part.results.points[0]) | asdict(difference)
        for part in ranking.parts
        for difference in differences(part)
    )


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


def standing(ranking: Ranking) -> Standing:
    """Test one point of a sweep: the reference against the others, or else every pair."""
    reference = ranking.reference
    if reference is None or reference not in ranking.contenders or len(ranking.contenders) < 2:
        return significance.judge(ranking)
    if reason := untestable(ranking):
        return Standing(ranking.mean_ranks, [], reason)
    found = grouped((each.finding, each.detector) for each in differences(ranking))
    pairs = [(reference, name) for name in found.get(BETTER, ())]
    pairs += [(name, reference) for name in found.get(WORSE, ())]
    parts = [f"{text} {listed(found[kind])}" for kind, text in _PHRASES.items() if kind in found]
    sentence = f"{reference} is {'; '.join(parts)}. {method(ranking)}"
    sentence = " ".join([sentence, *(significance.low_power(ranking) if LEVEL in found else ())])
    return Standing(ranking.mean_ranks, pairs, sentence, reference=reference)


def _finding(test: PairedTest, p: float) -> str:
    if math.isnan(p):
        return UNTESTED
    return LEVEL if p >= ALPHA else BETTER if test.favours_first else WORSE
