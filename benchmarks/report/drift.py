"""The plot of false alarms over time."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from occbench.benchmarks.analysis.drift import drifting_columns
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.report.plot_style import NORMAL, Picture, panels, short
from occbench.detectors.thresholds import is_rate

MOST_PANELS = 24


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
    figure, grid = panels(len(shown), 1.4, share_y=True, extra_height=0.35)
    for axes, config in zip(grid, shown, strict=True):
        rates, label = config.false_alarms_over_time, short(config.label)
        axes.stairs(rates, np.linspace(0, 1, len(rates) + 1), fill=True, fc=NORMAL, alpha=0.7)
        if is_rate(config.threshold):
            axes.axhline(float(config.threshold), color="black", lw=1, ls="--")
        title = f"{label}\n{short(config.scenario)}" if scenarios[1:] else label
        axes.set(title=title, xlim=(0, 1))
        axes.set_xticks([0.1, 0.9], ["earlier", "later"])
        axes.tick_params(axis="x", length=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.supylabel("false alarms", fontsize="medium")
    return Picture("drift", "False alarms over time", figure, " ".join([*named, caption]))
