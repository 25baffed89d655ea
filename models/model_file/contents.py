"""What a model file holds."""

from dataclasses import dataclass

from occbench.common.arrays import Array
from occbench.detectors import Detector
from occbench.models.inputs.base import Learned
from occbench.training.trained import Trained


@dataclass(frozen=True)
class Contents:
    name: str
    """The detector's name in the registry, or its dotted path."""
    trained: Trained
    schema: Learned
    probes: Array
    """A few made-up rows, whose scores show whether a stored detector still works as it did."""
    summary: str = ""
    """How the data was read and the model trained, as text to print."""

    @property
    def detector(self) -> Detector:
        return self.trained.detector
