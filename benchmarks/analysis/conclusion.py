"""What a run found, in the few sentences with which every document opens."""

from collections import Counter

import numpy as np

from occbench.benchmarks.analysis.advantages import advantages
from occbench.benchmarks.analysis.ranking import Ranking, point_title
from occbench.benchmarks.analysis.significance import standing
from occbench.common.lists import grouped
from occbench.common.wording import counted, listed, some_of

MOST_POINTS = 3
"""A sweep with more points gets a summary, and a paragraph for each point after the tables."""


def conclusion(ranking: Ranking) -> list[str]:
    found = [_over_points(ranking)] if len(ranking.parts) > MOST_POINTS else at_each_point(ranking)
    return [*found, *filter(None, [" ".join(advantages(ranking))])]


def at_each_point(ranking: Ranking) -> list[str]:
    """A paragraph for each point: which detector leads, whether significantly, and which failed."""
    return [" ".join([*_standing(part), *_failures(part)]) for part in ranking.parts]


def leaders(ranking: Ranking) -> list[str]:
    ranks = ranking.mean_ranks
    return list(ranks.index[np.isclose(ranks, ranks.min())])


def _standing(ranking: Ranking) -> list[str]:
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
        standing(ranking).sentence,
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
