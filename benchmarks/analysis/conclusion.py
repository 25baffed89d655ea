"""What a run found, and what favours a detector: the sentences with which a document opens."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from occbench.benchmarks.analysis.ranking import Ranking, point_title
from occbench.benchmarks.analysis.significance import significance_of
from occbench.benchmarks.planning.changes import listed_changes
from occbench.benchmarks.records.results import Results
from occbench.common.lists import grouped
from occbench.common.wording import counted, listed, some_of, span

MOST_POINTS = 3
"""A sweep with more points gets a summary, and a paragraph for each point after the tables."""
FEW_ANOMALIES = 10


def conclusion(ranking: Ranking) -> list[str]:
    found = [_over_points(ranking)] if len(ranking.parts) > MOST_POINTS else at_each_point(ranking)
    return [*found, *filter(None, [" ".join(caveats(ranking))])]


def at_each_point(ranking: Ranking) -> list[str]:
    """A paragraph for each point: which detector leads, whether significantly, and which failed."""
    return [" ".join([*_lead(part), *_failures(part)]) for part in ranking.parts]


def leaders(ranking: Ranking) -> list[str]:
    ranks = ranking.mean_ranks
    return list(ranks.index[np.isclose(ranks, ranks.min())])


def _lead(ranking: Ranking) -> list[str]:
    point = point_title(ranking.results)
    opening = f"With {point}, by {ranking.title}," if point else f"By {ranking.title},"
    if not ranking.counted:
        is_split = ranking.not_run.any(axis=1).all()
        why = "no scenario was run by every detector" if is_split else "every detector failed"
        return [f"{opening} there is nothing to rank: {why}."]
    if not (first := leaders(ranking)):
        return [f"{opening} there is no ranking: no detector finished every scenario."]
    means = ranking.overall.dropna().round(ranking.decimals)
    if len(ranking.contenders) == 1 < ranking.mean.shape[1]:
        return [f"{opening} only {first[0]} finished, with {ranking.text(means.iloc[0])}."]

    details = [f"mean rank {ranking.mean_ranks.iloc[0]:.2f}"] if len(ranking.counted) > 1 else []
    if len(first) == 1:
        details.append(f"mean {ranking.text(means[first[0]])}")
    lead = f"{listed(first)} {'ranks first' if len(first) == 1 else 'tie for first'}"
    sentences = [
        f"{opening} {lead} ({', '.join(details)})." if details else f"{opening} {lead}.",
        significance_of(ranking).sentence,
    ]
    top = means[means == ranking.metric.best(means)]
    if not top.index.isin(first).any():
        name, best = top.index[0], ranking.text(top.iloc[0])
        sentences.append(f"The best mean, though, is {best} for {name}.")
    return sentences


def _failures(ranking: Ranking) -> list[str]:
    if not ranking.counted:
        return []
    means, sentences = ranking.mean.loc[ranking.counted], []
    unshared = list(ranking.mean.index[ranking.not_run.any(axis=1)])
    if unshared:
        lacking = grouped((label, name) for name, label in ranking.results.gaps)
        gaps = (f"{name} on {some_of(lacking[name])}" for name in means if name in lacking)
        shared = counted(len(ranking.mean) - len(unshared), "scenario", "scenarios")
        sentences.append(f"This is over {shared}, since the merged runs lack {'; '.join(gaps)}.")
    if lost := [name for name in ranking.mean.index if name not in ranking.counted + unshared]:
        sentences.append(f"Every detector failed on {some_of(lost)}, which no mean or test counts.")
    apart = "no part in the ranks or the tests"
    if absent := list(means.columns[means.isna().all()]):
        verb = "take" if absent[1:] else "takes"
        sentences.append(f"{listed(absent)} failed, and {verb} {apart}.")
    for name in means.columns.difference([*absent, *ranking.contenders], sort=False):
        mean = means[means[name].notna()].mean().map(ranking.text)
        beside = "".join(f", against {mean[best]} for {best}" for best in leaders(ranking)[:1])
        sentences.append(
            f"{name} failed on {means[name].isna().sum()} of {len(means)} scenarios, and takes "
            f"{apart}; on the rest, its mean is {mean[name]}{beside}."
        )
    return sentences


def _over_points(ranking: Ranking) -> str:
    contested = (part for part in ranking.parts if len(part.contenders) > 1)
    firsts = Counter(name for part in contested for name in leaders(part))
    points = f"the sweep's {len(ranking.parts)} points"
    text = f"By {ranking.title}, there are no detectors to compare at any of {points}."
    if firsts:
        (name, count), *others = firsts.most_common()
        lead = f"{name} ranks first at {count} of {points}"
        tally = listed([lead, *(f"{other} at {times}" for other, times in others)])
        text = f"By {ranking.title}, {tally}. Each point is tested apart, below."
    if failed := list(ranking.failed.columns[ranking.failed.any()]):
        text += f" {listed(failed)} failed in places, with no rank at those points."
    return text


def caveats(ranking: Ranking) -> list[str]:
    """What may favour a detector: changed settings, tuning on this data, or a larger search."""
    kinds = _overridden, _developed_on, _transductive, _search_caveats
    return [sentence for kind in kinds for sentence in kind(ranking)]


def _overridden(ranking: Ranking) -> Iterator[str]:
    overrides = ranking.results.record.overrides
    if shown := [each for each in overrides if each.detector in (None, *ranking.mean)]:
        yield f"Changed from the suite: {listed_changes(shown)}."


def _developed_on(ranking: Ranking) -> Iterator[str]:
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
    """Those that are so on over a tenth of scenarios. On fewer, rounding may be the cause."""
    found = grouped((each.label, each.is_transductive) for each in results.configs_run)
    return [label for label, flags in found.items() if sum(flags) > 0.1 * len(flags)]


def _transductive(ranking: Ranking) -> Iterator[str]:
    if labels := transductive(ranking.results):
        verbs = ("are", "they score") if labels[1:] else ("is", "it scores")
        yield (
            f"{listed(labels)} {verbs[0]} transductive: {verbs[1]} each test row in the light of "
            "the others, which a model that judges new rows one by one cannot."
        )


def _search_caveats(ranking: Ranking) -> Iterator[str]:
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
