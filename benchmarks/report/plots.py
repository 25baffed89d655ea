"""The report's figures."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter, PercentFormatter

from occbench.benchmarks.analysis.advice import drifting_columns
from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.analysis.significance import Significance
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import Histogram
from occbench.benchmarks.report import plot_style as style
from occbench.benchmarks.report.plot_style import GREY, Picture, colours, markers, short
from occbench.benchmarks.statistics.p_values import ALPHA
from occbench.detectors.thresholds import LABELLED_RULES, is_rate

_SHORTEST = 1e-4  # A logarithmic axis has no zero.
_BAR: dict[str, Any] = {"color": "black", "lw": 3.5, "solid_capstyle": "round"}
_RING: dict[str, Any] = {"color": "black", "ls": "", "marker": "o", "ms": 11, "mfc": "none"}
_APART: dict[str, Any] = {"color": GREY, "ls": "", "ms": 6, "mfc": "white"}

MOST_PANELS = 24


def spread(ranking: Ranking) -> Figure:
    """Every repeat as a dot, with the mean and its confidence interval."""
    scenarios, detectors = ranking.mean.index, list(ranking.mean)
    figure, grid = style.panels(len(scenarios), 0.6 + 0.24 * len(detectors), share_y=True)
    runs, colour = ranking.results.runs.groupby(["scenario", "detector"]), colours(detectors)
    low, high = ranking.interval
    for axes, scenario in zip(grid, scenarios, strict=True):
        for row, detector in enumerate(detectors):
            if np.isnan(ranking.mean.at[scenario, detector]):
                why = _why_blank(ranking, scenario, detector)
                axes.text(0.03, row, why, transform=axes.get_yaxis_transform(), va="center")
                continue
            values = runs.get_group((scenario, detector))[ranking.metric_name]
            heights = row + np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
            axes.plot(values, heights, "o", color=colour[detector], ms=2.5, alpha=0.6, mew=0)
            place = scenario, detector
            axes.plot([low.at[place], high.at[place]], [row, row], color="black", lw=1)
            axes.plot(ranking.mean.at[place], row, "|", color="black", ms=8)
        style.name_rows(axes, detectors)
        axes.set(title=short(scenario))
        axes.locator_params(axis="x", nbins=3)
    figure.supxlabel(ranking.title, fontsize="medium")
    return figure


def against_published(ranking: Ranking, published: pd.DataFrame, tolerance: float) -> Figure:
    """Our value less the published one, wherever there are both."""
    gaps = (ranking.mean - published).reindex_like(ranking.mean).dropna(axis=1, how="all")
    gaps = gaps.dropna(how="all")
    figure, axes = style.one_panel(1.1 + 0.36 * len(gaps))
    colour, marker = colours(ranking.mean), markers(ranking.mean)
    axes.axvspan(-tolerance, tolerance, color="0.92", label=f"within {tolerance:g}")
    axes.axvline(0, color=GREY, lw=0.8)
    for shift, name in zip(np.linspace(-0.5, 0.5, gaps.shape[1] + 2)[1:-1], gaps, strict=True):
        rows = np.arange(len(gaps)) + shift
        axes.hlines(rows, 0, gaps[name].fillna(0), color=colour[name], lw=1)
        axes.plot(gaps[name], rows, marker[name], color=colour[name], ms=5, label=short(name))
    style.name_rows(axes, list(gaps.index))
    axes.set(xlabel=f"ours less the published: {ranking.title}")
    figure.legend(loc="outside upper center", ncols=5)
    return figure


def critical_difference(tests: Significance, title: str, newcomers: list[str]) -> Figure:
    """Demšar's diagram, for when every pair was tested."""
    ranks, count, cliques = tests.mean_ranks, len(tests.mean_ranks), tests.cliques()
    colour = colours([*newcomers, *(name for name in ranks.index if name in style.KNOWN)])
    first_label, on_left = 0.6 + 0.3 * len(cliques), math.ceil(count / 2)
    depth = first_label + 0.5 * on_left
    figure, axes = style.one_panel(1.3 + 0.5 * depth)
    margin = 0.32 * (count - 1)
    axes.set(xlim=(1 - margin, count + margin), ylim=(depth, -1.5))
    axes.set_axis_off()
    axes.set_title(f"mean rank by {title} (1 is best)")
    axes.plot([1, count], [0, 0], color="black", lw=1)
    for tick in range(1, count + 1, math.ceil(count / 20)):
        axes.plot([tick, tick], [0, -0.15], color="black", lw=1)
        axes.text(tick, -0.25, str(tick), ha="center")
    if (critical := tests.critical_difference) is not None:
        axes.plot([1, 1 + critical], [-0.9, -0.9], "|-", color=GREY)
        axes.text(1, -1.1, f"critical difference {critical:.2f}", color=GREY)
    for place, (name, rank) in enumerate(ranks.items()):
        is_left, is_new = place < on_left, name in newcomers and len(newcomers) < count
        height = first_label + 0.5 * (place if is_left else count - 1 - place)
        end = 1 - margin / 10 if is_left else count + margin / 10
        axes.plot(
            [rank, rank, end], [0, height, height], color=colour.get(name, GREY), lw=1 + is_new
        )
        beyond, side = (end - margin / 40, "right") if is_left else (end + margin / 40, "left")
        label = axes.text(beyond, height, f"{short(str(name))} ({rank:.2f})", ha=side, va="center")
        if is_new:
            label.set(color=colour[name], fontweight="bold")
    for place, clique in enumerate(cliques):
        axes.plot(ranks[clique], [0.35 + 0.3 * place] * len(clique), **_BAR)
    test = "Wilcoxon's test" if count == 2 else "Friedman's and Nemenyi's tests"
    meaning = f"a bar joins detectors that do not differ significantly, by {test} at {ALPHA:.0%}"
    if not cliques:
        meaning += "; here every pair differs"
    figure.legend([Line2D([], [], **_BAR)], [meaning], loc="outside lower center")
    return figure


def ranks_against(all_tests: Sequence[Significance], title: str, newcomers: list[str]) -> Figure:
    """Mean ranks, with a panel for each reference that was tested.

    Each detector has a row, since one bar across them all would take in any that differ from the
    reference but rank between two that do not.
    """
    ranks = all_tests[0].mean_ranks
    rows = pd.Series(range(len(ranks)), ranks.index)
    figure, grid = style.panels(
        len(all_tests), 0.8 + style.ROW_HEIGHT * len(ranks), share_y=True, extra_height=1.2
    )
    letters = 40 if len(grid) < 3 else 24  # As many as fit across a panel.
    for axes, tests in zip(grid, all_tests, strict=True):
        reference, tied = str(tests.reference), tests.tied_with_reference()
        axes.plot(ranks[tied], rows[tied], "o", color="black", ms=6)
        axes.plot(ranks[reference], rows[reference], **_RING)
        axes.axvline(ranks[reference], color="black", lw=0.8, zorder=1)
        for name in tied:
            axes.plot(ranks[[reference, name]], [rows[name]] * 2, **_BAR)
        better = [first for first, second in tests.different if second == reference]
        worse = [second for first, second in tests.different if first == reference]
        axes.plot(ranks[better], rows[better], marker="^", **_APART)
        axes.plot(ranks[worse], rows[worse], marker="v", **_APART)
        count = len(ranks)
        axes.set_title(textwrap.fill(f"against {short(reference)}", letters))
        axes.set_xlim(1 - 0.04 * count, 1.04 * count)
        axes.set_xticks(range(1, count + 1, math.ceil(count / 6)))
        axes.set_xlabel(textwrap.fill(f"mean rank by {title} (1 is best)", letters))
        axes.grid(axis="y", color="0.93", lw=0.6)
        axes.set_axisbelow(True)
    labels = [f"{short(str(name))} ({rank:.2f})" for name, rank in ranks.items()]
    style.name_rows(grid[0], list(ranks.index), newcomers, labels)
    marks = {
        "the one tested against": Line2D([], [], **_RING),
        "not significantly different": Line2D([], [], marker="o", **_BAR),
        "significantly better": Line2D([], [], marker="^", **_APART),
        "significantly worse": Line2D([], [], marker="v", **_APART),
    }
    test = f"Wilcoxon's test with Holm's correction, at {ALPHA:.0%}"
    figure.legend(marks.values(), marks, title=test, loc="outside lower center", ncols=2)
    return figure


def histograms(ranking: Ranking, scenarios: list[str]) -> Figure:
    """The first repeat's test scores, with the threshold."""
    configs = [config for config in ranking.results.record.configs if config.scenario in scenarios]
    figure, grid = style.panels(len(configs), 1.25, extra_height=0.3)
    for axes, config in zip(grid, configs, strict=True):
        names = [short(config.label)] + ([short(config.scenario)] if len(scenarios) > 1 else [])
        names += ["threshold from test labels"] * (config.threshold in LABELLED_RULES)
        axes.set(yticks=[])
        axes.set_title((", " if len("".join(names)) < 30 else "\n").join(names), fontsize=8)
        axes.spines["left"].set_visible(False)
        if config.histogram:
            _draw_histogram(axes, config.histogram)
        else:
            axes.set(xticks=[])
            axes.text(0.5, 0.5, _why_blank(ranking, config.scenario, config.label), ha="center")
    if drawn := [axes for axes in grid if axes.patches]:
        figure.legend(*drawn[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def time_against_quality(ranking: Ranking) -> Figure:
    seconds = ranking.mean_of("fit_seconds").clip(lower=_SHORTEST)
    figure, axes = style.one_panel(4)
    colour, marker = colours(seconds), markers(seconds)
    for name in seconds.dropna(axis=1, how="all"):
        x, y, look = seconds[name], ranking.mean[name], {"color": colour[name], "mew": 0}
        axes.plot(x, y, marker[name], ms=5, alpha=0.4, **look)  # type: ignore[arg-type]
        middle = np.exp(np.log(x).mean(skipna=False)), y.mean(skipna=False)
        axes.plot(*middle, marker[name], ms=11, label=short(name), **look)  # type: ignore[arg-type]
    _against_time(axes, seconds, "fit", ranking.title)
    return figure


def rank_against_time(ranking: Ranking) -> Figure:
    seconds = ranking.mean_of("fit_seconds") + ranking.mean_of("score_seconds")
    compared = seconds.loc[ranking.counted, ranking.contenders]
    quartiles = compared.clip(lower=_SHORTEST).quantile([0.25, 0.5, 0.75])
    figure, axes = style.one_panel(4)
    colour, marker = colours(seconds), markers(seconds)
    for name, rank in ranking.mean_ranks.items():
        low, middle, high = quartiles[name]
        axes.hlines(rank, low, high, color=colour[name], lw=1)
        axes.plot(middle, rank, marker[name], color=colour[name], ms=9, label=short(name))
    axes.set_ylim(len(ranking.contenders) + 0.1, 0.9)
    _against_time(axes, quartiles, "fit and score", f"mean rank by {ranking.title}")
    return figure


def shortfalls(ranking: Ranking) -> Figure:
    """How far each detector is from the best one, scenario by scenario."""
    means = ranking.mean.loc[ranking.counted, ranking.mean_ranks.index]
    best = ranking.metric.best(means, axis=1)
    gaps, colour = means.sub(best, axis=0).abs(), colours(ranking.mean)
    figure, axes = style.one_panel(0.7 + 0.4 * means.shape[1])
    for row, name in enumerate(gaps):
        heights = row + np.linspace(-0.3, 0.3, len(gaps))
        axes.plot(gaps[name], heights, "o", color=colour[name], ms=3, alpha=0.5, mew=0)
        axes.plot(gaps[name].mean(), row, "|", color="black", ms=20)
    style.name_rows(axes, list(gaps))
    axes.set(xlabel=f"distance from the best {ranking.title}")
    return figure


def _why_blank(ranking: Ranking, scenario: str, detector: str) -> str:
    return "not run" if ranking.not_run.at[scenario, detector] else "failed"


def _against_time(axes: Axes, seconds: pd.DataFrame, work: str, y_title: str) -> None:
    low, high = np.log10([seconds.min(axis=None), seconds.max(axis=None)])
    axes.set(xscale="log", xlabel=f"processor seconds to {work}", ylabel=y_title)
    axes.set_xlim(10 ** np.floor(low) * 0.9, 10 ** np.ceil(high) * 1.1)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.figure.legend(loc="outside right upper", labelspacing=1)


def _draw_histogram(axes: Axes, histogram: Histogram) -> None:
    edges = np.linspace(histogram.low, histogram.high, len(histogram.normal) + 1)
    for name, colour in ("normal", style.NORMAL), ("anomalous", style.ANOMALOUS):
        counts = getattr(histogram, name)
        heights = np.divide(counts, max(counts))
        axes.stairs(heights, edges, fill=True, fc=colour, alpha=0.55, label=name)
    axes.axvline(histogram.cut, color="black", lw=1, ls="--", label="threshold")
    axes.locator_params(axis="x", nbins=2)
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:.7g}")
    axes.tick_params(labelsize=7)


def drift_picture(results: Results) -> Picture | None:
    """A panel for each detector on each scenario whose rows are in time order."""
    curves = [config for config in results.record.configs if config.false_alarms_over_time]
    if not (shown := curves[:MOST_PANELS]):
        return None
    scenarios = list(dict.fromkeys(config.scenario for config in shown))
    named = [
        f"{scenario}: {sentence}" if scenarios[1:] else sentence
        for scenario in scenarios
        if (sentence := drifting_columns(results, scenario))
    ]
    caption = (
        "The normal test rows of the first repeat, in equal stretches. "
        "A dashed line is the rate that the threshold was set for."
    )
    if len(curves) > len(shown):
        caption += f" These are the first {len(shown)} of {len(curves):,} results."
    figure, grid = style.panels(len(shown), 1.4, share_y=True, extra_height=0.35)
    for axes, config in zip(grid, shown, strict=True):
        rates, label = config.false_alarms_over_time, short(config.label)
        axes.stairs(rates, np.linspace(0, 1, len(rates) + 1), fill=True, fc=style.NORMAL, alpha=0.7)
        if is_rate(config.threshold):
            axes.axhline(float(config.threshold), color="black", lw=1, ls="--")
        title = f"{label}\n{short(config.scenario)}" if scenarios[1:] else label
        axes.set(title=title, xlim=(0, 1))
        axes.set_xticks([0.1, 0.9], ["earlier", "later"])
        axes.tick_params(axis="x", length=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.supylabel("false alarms", fontsize="medium")
    return Picture("drift", "False alarms over time", figure, " ".join([*named, caption]))
