"""Tables that set a ranking beside other figures: a paper's, or another run's."""

import math

import pandas as pd

from occbench.benchmarks.analysis.ranking import Ranking, ranked
from occbench.benchmarks.planning.published import Published
from occbench.benchmarks.report.markup import TextTable

MISSING = "–"


def published_figures(ranking: Ranking) -> pd.DataFrame:
    """A column for each detector that has figures for this metric and these scenarios."""
    published = _block(ranking)
    if published is None:
        return pd.DataFrame(index=ranking.mean.index)
    figures = pd.DataFrame(published.figures, dtype=float).reindex(ranking.mean.index)
    return figures.dropna(axis=1, how="all")


def published_table(ranking: Ranking) -> TextTable | None:
    published, figures = _block(ranking), published_figures(ranking)
    if published is None or figures.empty:
        return None
    note = f"Each cell is ours / published (the difference). Source: {published.source}."
    return _beside(ranking, figures, "Ours beside the published figures", [note])


def other_run_table(ranking: Ranking, other: Ranking) -> TextTable:
    figures = other.mean.reindex(ranking.mean.index).filter(items=list(ranking.mean))
    if figures.isna().all(axis=None):
        raise ValueError(f"{other.results.folder} has none of these scenarios and detectors")
    titles = (f"“{run.results.record.title}”" for run in (ranking, other))
    note = "Each cell is {} / {} (the difference).".format(*titles)
    return _beside(ranking, figures, "Two runs side by side", [note])


def figure_text(value: float) -> str:
    return MISSING if math.isnan(value) else f"{value:.3f}"


def _block(ranking: Ranking) -> Published | None:
    blocks = ranking.results.record.published
    return next((block for block in blocks if block.metric == ranking.metric_name), None)


def _beside(ranking: Ranking, theirs: pd.DataFrame, title: str, notes: list[str]) -> TextTable:
    theirs = theirs.dropna(how="all")
    ours = ranking.mean.reindex(index=theirs.index, columns=theirs.columns)
    both = [name for name in theirs if name in ranking.mean]

    def pair(own: float, other: float) -> str:
        gap = "" if math.isnan(own - other) else f" ({own - other:+.3f})".replace("-", "−")
        return f"{figure_text(own)} / {figure_text(other)}{gap}"

    rows = [[name, *map(pair, ours.loc[name], theirs.loc[name])] for name in theirs.index]
    totals = [["Mean", *map(pair, ours.mean(skipna=False), theirs.mean(skipna=False))]]
    if len(both) > 1 and theirs[both].notna().all(axis=None):
        own_ranks, their_ranks = (
            ranked(figures[both], ranking.metric).mean().reindex(theirs.columns)
            for figures in (ours, theirs)
        )
        ranks = zip(own_ranks, their_ranks, strict=True)
        totals.append(["Mean rank", *(f"{figure_text(a)} / {figure_text(b)}" for a, b in ranks)])
        notes = [*notes, "Each side's mean ranks are computed here, among these detectors alone."]
    return TextTable(title, ["Scenario", *theirs.columns], rows, totals, notes)
