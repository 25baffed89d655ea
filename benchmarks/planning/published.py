"""A suite's ``published`` section: other people's results, to compare ours with."""

from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from occbench.benchmarks.planning.sections import Count, Names, Params, Section
from occbench.common.lists import as_list

Distance = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Published(Section):
    """Published results by one metric. Each mapping is by detector, and then by scenario."""

    source: str
    metric: Annotated[str, AfterValidator(lambda name: name.lower().replace("-", "_"))] = "macro_f1"
    figures: dict[str, dict[str, float]] = {}
    spreads: dict[str, dict[str, Distance]] = {}
    """The published standard deviations."""
    params: dict[str, dict[str, Params]] = {}
    tolerance: Distance = 0.02
    at: Params = {}
    """The point of a sweep that the results are for. By default, its first."""
    changes: Names = []
    """Suites that each vary this one, and so may explain a result that it does not reproduce."""
    also_tried: dict[str, Count] = {}
    """How many other changes were tried, by their kind. Each was a chance of a lucky match."""

    @model_validator(mode="after")
    def _spreads_have_values(self) -> Self:
        for detector, spreads in self.spreads.items():
            for scenario in spreads.keys() - self.figures.get(detector, {}).keys():
                raise ValueError(f"{detector} has a spread on {scenario}, but no figure")
        return self

    def is_for(self, point: Params) -> bool:
        return all(point.get(axis, value) == value for axis, value in self.at.items())

    def reach(self, detector: str, scenario: str) -> float:
        """How far from a published value ours may be, and still reproduce it."""
        return max(self.tolerance, 2 * self.spreads.get(detector, {}).get(scenario, 0))


def named_changes(blocks: list[Published]) -> list[str]:
    return list(dict.fromkeys(name for block in blocks for name in block.changes))


PublishedBlocks = Annotated[list[Published], BeforeValidator(lambda given: as_list(given or []))]
