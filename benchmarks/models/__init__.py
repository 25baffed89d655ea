"""A model to keep: fit it to normal rows, save it, and score new ones. Or scan an input itself."""

from occbench.benchmarks.models.describing import schema
from occbench.benchmarks.models.evaluation import Tally
from occbench.benchmarks.models.fitting import fit
from occbench.benchmarks.models.model import Model, load
from occbench.benchmarks.models.model_file.archive import save
from occbench.benchmarks.models.monitor import Monitor
from occbench.benchmarks.models.scanning import scan
from occbench.benchmarks.models.scoring import score, score_file

__all__ = [
    "Model",
    "Monitor",
    "Tally",
    "fit",
    "load",
    "save",
    "scan",
    "schema",
    "score",
    "score_file",
]
