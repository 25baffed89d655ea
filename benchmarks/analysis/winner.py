"""Find how the winner of a comparison was run, so that a model can be fitted in the same way."""

import warnings

from occbench.benchmarks.analysis.advice import Performance, recommended
from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import ConfigRecord
from occbench.common.names import suggestion


def winning_configs(results: Results, label: str | None) -> list[ConfigRecord]:
    """Return a detector's configurations. With no label, those of the recommended detector."""
    ranking, folder = Ranking.of(results), results.folder
    if not (label := label or recommended(results)):
        raise ValueError(f"no detector finished in {folder}, so none won")
    if label not in ranking.mean:  # It may be a detector that ran under a label.
        labels = [each.label for each in results.record.configs if each.detector == label]
        label = labels[0] if len(set(labels)) == 1 else label
    if label not in ranking.mean:
        raise ValueError(f"{folder} did not run {label!r}{suggestion(label, ranking.mean)}")
    if label not in ranking.contenders:
        raise ValueError(f"{label} failed in {folder}, so no parameters won")
    if len(ranking.mean) == 1 and not Performance.of(ranking, label).works:
        warnings.warn(f"In {folder}, {label} was not shown to beat chance.", stacklevel=2)
    return [config for config in results.record.configs if config.label == label]
