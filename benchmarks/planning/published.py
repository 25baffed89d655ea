"""A suite's ``published`` section: other people's figures, which decide nothing."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from occbench.benchmarks.planning.sections import Params, Section, as_list


class Published(Section):
    """Figures by one metric. Each mapping is by detector, and then by scenario."""

    source: str
    metric: Annotated[str, AfterValidator(lambda name: name.lower().replace("-", "_"))] = "macro_f1"
    figures: dict[str, dict[str, float]] = {}
    spreads: dict[str, dict[str, float]] = {}
    """The published standard deviations."""
    params: dict[str, dict[str, Params]] = {}


def _as_blocks(value: Any) -> Any:
    return as_list(value) if value else []


PublishedBlocks = Annotated[list[Published], BeforeValidator(_as_blocks)]
