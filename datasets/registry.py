"""Find data sets and the built-in scenarios by name."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from occbench.common.wording import check_name
from occbench.datasets.builtin import vision
from occbench.datasets.dataset import Classes, Dataset, Scenario

Loader = Callable[[], Dataset]

DATASETS: dict[str, Loader] = {}
PREFIXES: list[str] = []
"""Of the data sets that come many to a source, and are listed together."""


@dataclass(frozen=True)
class BuiltInScenario:
    dataset: str
    normal: Classes
    anomalous: Classes


SCENARIOS: dict[str, BuiltInScenario] = {}
ON_REQUEST: dict[str, BuiltInScenario] = {}
"""Those that are found by name, but are too many to list or for a pattern to match."""


def built_in_scenario(name: str, others: Iterable[str] = ()) -> BuiltInScenario:
    """A mistyped name may also have been meant for one of the ``others``."""
    if name in ON_REQUEST:
        return ON_REQUEST[name]
    check_name("scenario", name, [*others, *SCENARIOS])
    return SCENARIOS[name]


def register_dataset(name: str) -> Callable[[Loader], Loader]:
    def add(loader: Loader) -> Loader:
        DATASETS[name] = loader
        return loader

    return add


def register_family(
    prefix: str, load: Callable[[Any], Dataset], sources: Mapping[str, Any]
) -> None:
    """Make each ``load(source)`` a data set, and a scenario of its class 0 against its class 1."""
    PREFIXES.append(prefix)
    for name, source in sources.items():
        DATASETS[prefix + name] = partial(load, source)
        SCENARIOS[prefix + name] = BuiltInScenario(prefix + name, [0], [1])


def load_dataset(name: str) -> Dataset:
    """Return a built-in data set, downloading it if need be."""
    check_dataset_name(name)
    return DATASETS[name]() if name in DATASETS else vision.load(name.removeprefix(vision.PREFIX))


def load_scenario(name: str) -> Scenario:
    """Return the normal and anomalous rows of a built-in scenario, such as "mnist-7-1"."""
    recipe = built_in_scenario(name)
    return load_dataset(recipe.dataset).scenario(recipe.normal, recipe.anomalous)


def check_dataset_name(name: str) -> None:
    check_name("data set", name, [*DATASETS, *(vision.PREFIX + kind for kind in vision.PARTS)])
