"""What there is to choose from, for `occbench list`."""

import inspect
import textwrap

import yaml
from tabulate import tabulate

from occbench.benchmarks.metrics import METRICS
from occbench.benchmarks.suite_file import built_in_suites
from occbench.datasets import adbench, vision
from occbench.datasets.registry import DATASETS, SCENARIOS
from occbench.detectors import available


def catalogue() -> str:
    def classes(chosen: object) -> str:
        return ", ".join(map(str, chosen)) if isinstance(chosen, list) else f"the {chosen}"

    def family(prefix: str, about: str) -> dict[str, str]:
        names = ", ".join(name.removeprefix(prefix) for name in DATASETS if name.startswith(prefix))
        return {f"{prefix}NAME": textwrap.fill(f"{about}: {names}.", 75)}

    prefixes = adbench.PREFIX, vision.PREFIX
    single = {name: load for name, load in DATASETS.items() if not name.startswith(prefixes)}
    sections = {
        "Detectors": {name: _summary(kind) for name, kind in available().items()},
        "Data sets": {name: _summary(load) for name, load in single.items()}
        | family(adbench.PREFIX, "Each also a scenario")
        | family(vision.PREFIX, "With the vision extra"),
        "Scenarios": {
            name: f"{recipe.dataset}: {classes(recipe.normal)} against {classes(recipe.anomalous)}"
            for name, recipe in SCENARIOS.items()
            if not name.startswith(prefixes)
        },
        "Suites": {
            name: yaml.safe_load(path.read_bytes()).get("title", "")
            for name, path in built_in_suites().items()
        },
        "Metrics": {name: metric.title for name, metric in METRICS.items()},
    }
    return "\n\n".join(
        f"{title}\n{textwrap.indent(tabulate(entries.items(), tablefmt='plain'), '  ')}"
        for title, entries in sections.items()
    )


def _summary(thing: object) -> str:
    return inspect.cleandoc(thing.__doc__ or "").partition("\n")[0]
