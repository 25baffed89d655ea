"""Curves: a metric against an axis of a sweep, and a detector's loss against its epochs."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from occbench.benchmarks.analysis.ranking import MEASURED, Ranking, point_title
from occbench.benchmarks.analysis.significance import why_no_interval
from occbench.benchmarks.records.runs_csv import in_columns
from occbench.benchmarks.report.plot_style import PALETTE, Picture, colours, markers, panels, short
from occbench.benchmarks.report.protocol_note import fixed_split_note
from occbench.benchmarks.statistics.confidence_intervals import Estimate, t_interval
from occbench.common.lists import grouped
from occbench.common.wording import percentage

MAX_PANELS = 12
MAX_LOSS_LINES = 8
_AXIS_TITLES = {"contamination": "anomalies in training", "train_rows": "training rows"}
Line = list[Ranking]
"""The points of a sweep that differ in one axis alone."""


def sweep_pictures(ranking: Ranking) -> Iterator[Picture]:
    """For each axis, the mean over the scenarios. A lone axis also gets a panel for each."""
    results, scenarios = ranking.results, list(ranking.parts[0].mean.index)
    for axis in (axis for axis, values in results.record.axes.items() if values[1:]):
        lines: dict[str, Line] = {}
        for part in ranking.parts:
            others = {a: v for a, v in part.results.points[0].items() if a != axis}
            lines.setdefault(point_title(results.at(others), without=axis), []).append(part)
        name, subject = re.sub(r"[^\w.]+", "-", axis, flags=re.ASCII), _AXIS_TITLES.get(axis, axis)
        shown = [(title, line, scenarios) for title, line in lines.items()][:MAX_PANELS]
        more = [f"These are {len(shown)} of the {len(lines)} panels."] * (len(lines) > len(shown))
        caption = " ".join([*_caption(ranking, scenarios), *more])
        yield Picture(f"curve-{name}", f"Against {subject}", _curves(ranking, axis, shown), caption)
        if len(lines) == 1 and 1 < len(scenarios) <= MAX_PANELS:
            each = [(short(scenario), ranking.parts, [scenario]) for scenario in scenarios]
            yield Picture(
                f"curve-{name}-scenarios",
                f"Against {subject}, in each scenario",
                _curves(ranking, axis, each),
                " ".join(_caption(ranking, scenarios[:1])),
            )


def mean_with_interval(part: Ranking, scenarios: list[str]) -> pd.DataFrame:
    """Each detector's mean over some scenarios at one point, and the ends of its 95% interval."""
    means = part.mean.loc[scenarios]
    ends = pd.DataFrame({"mean": means.mean(skipna=False), "low": np.nan, "high": np.nan})
    for name in means:
        if all((scenario, name) in part.estimates for scenario in scenarios):
            own = [part.estimates[scenario, name] for scenario in scenarios]
            average = Estimate.weighted(own, [1 / len(own)] * len(own))
            ends.loc[name, ["low", "high"]] = average.interval()
        elif part.results.repeats == 1 < len(means):
            ends.loc[name, ["low", "high"]] = t_interval(means[name])
    return ends.clip(part.metric.smallest, part.metric.largest)


def loss_picture(ranking: Ranking, where: str) -> Picture | None:
    """A panel for each detector that keeps a ``loss_curve_``, since losses have their own units."""
    configs = (each for each in ranking.results.record.configs if each.loss_curve)
    if not (curves := grouped((each.label, (each.scenario, each.loss_curve)) for each in configs)):
        return None
    scenarios = list(dict.fromkeys(name for each in curves.values() for name, _ in each))
    colour = dict(zip(scenarios[:MAX_LOSS_LINES], PALETTE, strict=False))
    figure, grid = panels(len(curves), 2.4, extra_height=0.7)
    for axes, (label, own) in zip(grid, curves.items(), strict=True):
        drawn = {name: losses for name, losses in own if name in colour}
        for name, losses in drawn.items():
            epochs, dots = np.arange(len(losses)) + 1, "." if len(losses) < 3 else ""
            axes.plot(epochs, losses, color=colour[name], marker=dots, lw=1.2, label=short(name))
        axes.set(title=short(label), xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        if _spans_decades([loss for losses in drawn.values() for loss in losses]):
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_locator(NullLocator())
    _finish(figure, grid, "training loss")
    which = f", on the first {len(colour)} scenarios" if len(scenarios) > len(colour) else ""
    return Picture("loss", f"Training loss{where}", figure, f"The first repeat{which}.")


def _curves(ranking: Ranking, axis: str, shown: list[tuple[str, Line, list[str]]]) -> Figure:
    is_grid = len({tuple(scenarios) for *_, scenarios in shown}) == 1
    figure, grid = panels(len(shown), 2.2 if shown[1:] else 2.8, share_y=is_grid, extra_height=0.8)
    colour, marker = colours(ranking.mean), markers(ranking.mean)
    for axes, (title, line, scenarios) in zip(grid, shown, strict=True):
        # A curve is over the same scenarios all along, so one that is lost at a point is left out.
        kept = [name for name in scenarios if all(name in p.counted for p in line)] or scenarios
        x = _lay_out_axis(axes, axis, line, kept)
        order = np.argsort(x, kind="stable")
        means = [mean_with_interval(line[place], kept) for place in order]
        for name in ranking.mean:
            mean, low, high = np.array([each.loc[name] for each in means]).T
            label = short(name) + " (failed in places)" * bool(ranking.failed[name].any())
            axes.fill_between(x[order], low, high, color=colour[name], alpha=0.15, lw=0)
            axes.plot(x[order], mean, color=colour[name], marker=marker[name], ms=4, label=label)
        axes.set_title(title.replace(", ", "\n"))
    figure.supxlabel(_AXIS_TITLES.get(axis, axis), fontsize="medium")
    _finish(figure, grid, ranking.title)
    return figure


def _lay_out_axis(axes: Axes, axis: str, line: Line, scenarios: list[str]) -> np.ndarray:
    """Return the position of each point: the value that its trials really had."""
    values = [in_columns(part.results.points[0])[axis] for part in line]
    if any(isinstance(value, str) for value in values):
        axes.set_xticks(range(len(values)), [short(str(value)) for value in values])
        return np.arange(len(values))
    x = np.array(values, dtype=float)
    if axis in MEASURED:
        real = np.array([p.mean_of(MEASURED[axis]).loc[scenarios].mean(axis=None) for p in line])
        x = np.where(np.isnan(real), x, real)
    if _spans_decades(list(x), 8):
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    text = {"contamination": percentage, "train_rows": "{:,.0f}".format}.get(axis, "{:g}".format)
    axes.xaxis.set_major_formatter(lambda value, _: text(value))
    places = np.sort(np.log(x) if axes.get_xscale() == "log" else x)
    if np.diff(places).min() > np.ptp(places) / 8:  # There is room for a label at each point.
        axes.set_xticks(x)
    return x


def _spans_decades(values: list[float], ratio: float = 100) -> bool:
    return bool(values) and 0 < ratio * min(values) <= max(values)


def _finish(figure: Figure, grid: list[Axes], y_title: str) -> None:
    lines = {str(line.get_label()): line for axes in grid for line in axes.lines}
    figure.supylabel(y_title.replace(" (", "\n("), fontsize="medium", ma="center")
    across = int(figure.get_figwidth() / (0.6 + 0.07 * max(map(len, lines), default=0)))
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=max(1, across))


def _caption(ranking: Ranking, scenarios: list[str]) -> Iterator[str]:
    if scenarios[1:]:
        yield f"The mean over {len(scenarios)} scenarios."
    if ranking.results.repeats > 1:
        reason = why_no_interval(ranking)
        has_bands = any(
            all((scenario, label) in part.estimates for scenario in scenarios)
            for part in ranking.parts
            for label in part.mean
        )
        if has_bands:
            yield "A band is the 95% confidence interval."
            yield from fixed_split_note(ranking.results)
        if reason:
            where = " in some scenario" * bool(scenarios[1:] and ranking.estimates)
            yield f"{'Some have' if has_bands else 'There is'} no band, because{where} {reason}."
    elif scenarios[1:]:
        yield "With one repeat, a band is the 95% confidence interval across the scenarios."
    else:
        yield "One repeat gives no interval."
