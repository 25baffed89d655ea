"""The plot of false alarms over time."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from occbench.benchmarks.analysis.drift import alarms_over_time, drifting_columns
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.report.plot_style import NORMAL, Picture, panels, short
from occbench.detectors.thresholds import is_rate

MOST_PANELS = 24


def drift_picture(results: Results) -> Picture | None:
    """A panel for each detector on each scenario whose rows are in time order."""
    curves = {
        (scenario, label): rates
        for scenario in results.record.scenarios
        for label, rates in alarms_over_time(results, scenario).items()
    }
    if not (shown := dict(list(curves.items())[:MOST_PANELS])):
        return None
    scenarios = list(dict.fromkeys(scenario for scenario, _ in shown))
    named = [
        f"{scenario}: {sentence}" if scenarios[1:] else sentence
        for scenario in scenarios
        if (sentence := drifting_columns(results, scenario))
    ]
    caption = (
        "The normal test rows of the first repeat, in equal stretches. "
        "A dashed line is the rate that the threshold was set for."
    )
    rules = {(config.scenario, config.label): config.threshold for config in results.record.configs}
    figure, grid = panels(len(shown), 1.4, share_y=True, extra_height=0.35)
    for axes, ((scenario, label), rates) in zip(grid, shown.items(), strict=True):
        axes.stairs(rates, np.linspace(0, 1, len(rates) + 1), fill=True, fc=NORMAL, alpha=0.7)
        if is_rate(rule := rules[scenario, label]):
            axes.axhline(float(rule), color="black", lw=1, ls="--")
        title = f"{short(label)}\n{short(scenario)}" if scenarios[1:] else short(label)
        axes.set(title=title, xlim=(0, 1))
        axes.set_xticks([0.1, 0.9], ["earlier", "later"])
        axes.tick_params(axis="x", length=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.supylabel("false alarms", fontsize="medium")
    return Picture("drift", "False alarms over time", figure, " ".join([*named, caption]))
