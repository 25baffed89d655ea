"""A fitted detector, together with all that turns a table's cells into its rows."""

from dataclasses import dataclass

from occbench.datasets.preparation.coding import Coding
from occbench.datasets.tables.columns import Column
from occbench.detectors import Detector
from occbench.detectors._numerics.rows import Array


@dataclass(frozen=True)
class Model:
    name: str
    """The detector's name in the registry, or its dotted path."""
    detector: Detector
    columns: tuple[Column, ...]
    preparation: Coding
    probes: Array
    """A few made-up rows, whose scores show whether a stored model still works as it did."""
    summary: str = ""
    """How the table was read and the model trained, as text to print."""
