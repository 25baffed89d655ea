"""Unfair advantages in a ranking: tuning on its data, transductive scoring, a larger search."""

from collections.abc import Iterator

from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.planning.changes import listed_changes
from occbench.benchmarks.records.results import Results
from occbench.common.lists import grouped
from occbench.common.wording import counted, listed, some_of, span

FEW_ANOMALIES = 10


def advantages(ranking: Ranking) -> list[str]:
    """Caveats, for wherever the ranking is shown."""
    kinds = _overridden, _developed, _transductive, _searched
    return [sentence for kind in kinds for sentence in kind(ranking)]


def _overridden(ranking: Ranking) -> Iterator[str]:
    overrides = ranking.results.record.overrides
    if shown := [each for each in overrides if each.detector in (None, *ranking.mean)]:
        yield f"Changed from the suite: {listed_changes(shown)}."


def _developed(ranking: Ranking) -> Iterator[str]:
    scenarios = set(ranking.results.runs["scenario"])
    configs = ranking.results.record.configs
    for label, names in grouped(
        (c.label, c.scenario) for c in configs if c.is_developed_on
    ).items():
        own = set(names)
        where = f"{len(own)} of these {len(scenarios)} scenarios"
        if own == scenarios:
            where = "these scenarios" if len(own) > 1 else "this scenario"
        text = f"{label} was developed on {where}, which flatters it"
        rest = ranking.mean.drop(index=list(own), errors="ignore")
        if own != scenarios and not ranking.parts[1:] and label in ranking.contenders:
            means = rest.loc[rest.index.isin(ranking.counted), ranking.contenders].mean()
            place = means.rank(method="min", ascending=not ranking.metric.higher_is_better)[label]
            if means.count() > 1:
                mean = ranking.text(means[label])
                text += f"; on the rest its mean is {mean}, in place {place:.0f} of {len(means)}"
        yield f"{text}."


def transductive(results: Results) -> list[str]:
    """On a rare scenario, rounding alone can make a score depend on its batch."""
    found = grouped((each.label, each.is_transductive) for each in results.configs_run)
    return [label for label, flags in found.items() if sum(flags) > 0.1 * len(flags)]


def _transductive(ranking: Ranking) -> Iterator[str]:
    if labels := transductive(ranking.results):
        verbs = ("are", "they score") if labels[1:] else ("is", "it scores")
        yield (
            f"{listed(labels)} {verbs[0]} transductive: {verbs[1]} each test row in the light of "
            "the others, which a model that judges new rows one by one cannot."
        )


def _searched(ranking: Ranking) -> Iterator[str]:
    counts = grouped((each.label, each.n_candidates) for each in ranking.results.configs_run)
    budgets = grouped((span(sizes), label) for label, sizes in counts.items())
    if len(budgets) > 1:
        sizes = (f"{size} for {some_of(labels)}" for size, labels in budgets.items())
        yield f"The searches are unequal, in their numbers of candidates: {'; '.join(sizes)}."
    scarce = [
        f"{counted(count, 'anomaly', 'anomalies')} on {config.scenario}"
        for config in ranking.results.record.configs
        if (count := config.n_choosing_anomalies) and count < FEW_ANOMALIES
    ]
    if scarce:
        yield f"The search chose by only {some_of(scarce)}, so its choice is largely luck."
