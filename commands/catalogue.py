"""What there is to choose from, for `occbench list`."""

import inspect
import textwrap
from collections.abc import Iterable
from pathlib import Path

import yaml
from tabulate import tabulate

from occbench.benchmarks.metrics import all_metrics
from occbench.benchmarks.planning.suite_file import built_in_suites
from occbench.common.wording import first_of
from occbench.datasets.builtin import vision
from occbench.datasets.registry import DATASETS, PREFIXES, SCENARIOS
from occbench.detectors import available
from occbench.detectors.third_party import SHORT_NAMES

_PREFIXES = tuple(PREFIXES)
_MOST_LISTED = 45


def catalogue() -> str:
    """Return a listing of the detectors, data sets, scenarios, suites and metrics."""

    def classes(chosen: object) -> str:
        return ", ".join(map(str, chosen)) if isinstance(chosen, list) else f"the {chosen}"

    def family(about: str, names: Iterable[str]) -> str:
        shown = first_of(sorted(names), _MOST_LISTED, "and {} more")
        return textwrap.fill(f"{about}: {', '.join(shown)}.", 75, break_on_hyphens=False)

    def under(prefix: str) -> list[str]:
        return [name.removeprefix(prefix) for name in DATASETS if name.startswith(prefix)]

    single = {name: load for name, load in DATASETS.items() if not name.startswith(_PREFIXES)}
    sections = {
        "Detectors": {name: _summary(kind) for name, kind in available().items()},
        "Other libraries' detectors": SHORT_NAMES,
        "Data sets": {name: _summary(load) for name, load in single.items()}
        | {f"{prefix}NAME": family("Each also a scenario", under(prefix)) for prefix in _PREFIXES}
        | {f"{vision.PREFIX}NAME": family("With the vision extra", vision.PARTS)},
        "Scenarios": {
            name: f"{recipe.dataset}: {classes(recipe.normal)} against {classes(recipe.anomalous)}"
            for name, recipe in SCENARIOS.items()
            if not name.startswith(_PREFIXES)
        },
        "Suites": {name: _title(path) for name, path in built_in_suites().items()},
        "Metrics": {name: metric.title for name, metric in all_metrics().items()},
    }
    return "\n\n".join(
        f"{title}\n{textwrap.indent(tabulate(entries.items(), tablefmt='plain'), '  ')}"
        for title, entries in sections.items()
    )


def _title(suite: Path) -> str:
    lines = (line for line in suite.read_text("utf-8").splitlines() if line.startswith("title:"))
    return str(yaml.safe_load(next(lines, "title: ''"))["title"])


def _summary(thing: object) -> str:
    return inspect.cleandoc(thing.__doc__ or "").partition("\n")[0]
