"""The choices that fit a table to a paper, and how its numbers are then printed."""

import math
import re
from dataclasses import dataclass

import pandas as pd

from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.analysis.wording import capitalised
from occbench.benchmarks.report.markup import MISSING, bolded

MAX_DECIMALS = 12


@dataclass(frozen=True)
class TableStyle:
    decimals: int | None = None
    """By default three, or one for percentages."""
    percent: bool = False
    transpose: bool = False
    ranks: bool = True
    math: bool = False
    """Whether whatever stands between two dollar signs in a name is mathematics."""
    label: str | None = None
    """LaTeX's label for the first table. The others add a word to it."""

    def __post_init__(self) -> None:
        if self.decimals is not None and self.decimals not in range(MAX_DECIMALS + 1):
            raise ValueError(f"decimals must be from 0 to {MAX_DECIMALS}, not {self.decimals!r}")
        if self.label is not None and not re.fullmatch(r"[\w:./-]+", self.label, re.ASCII):
            raise ValueError(f"a label has letters, digits and _:./-, unlike {self.label!r}")


PLAIN = TableStyle()


@dataclass(frozen=True)
class Formatter:
    """Prints one metric's values."""

    ranking: Ranking
    style: TableStyle = PLAIN

    def __post_init__(self) -> None:
        metric = self.ranking.metric
        if self.style.percent and metric.smallest == 0 and metric.largest is None:
            raise ValueError(f"{metric.title} cannot be a percentage")

    def __call__(self, value: float, sign: str = "") -> str:
        decimals, is_percent = self.style.decimals, self.style.percent
        if decimals is None:
            decimals = self.ranking.decimals - 2 * is_percent
        return number_text(value * 100 if is_percent else value, decimals, sign)

    @property
    def title(self) -> str:
        unit = ", in percent" if self.style.percent else ""
        direction = "" if self.ranking.metric.higher_is_better else ", lower is better"
        return capitalised(self.ranking.title) + unit + direction

    def best(self, values: pd.Series) -> pd.Series:
        """Which values equal the best, once they are rounded."""
        best = self.ranking.metric.best(values)
        return (values.map(self) == self(best)) & values.notna() & (len(values) > 1)

    def row(self, values: pd.Series) -> list[str]:
        return bolded(list(map(self, values)), self.best(values))


def number_text(value: float, decimals: int = 3, sign: str = "") -> str:
    return MISSING if math.isnan(value) else f"{value:{sign}z.{decimals}f}".replace("-", "−")
