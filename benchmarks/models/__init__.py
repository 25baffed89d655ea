"""A model to keep: fit it to a table of normal rows, save it, and score new tables."""

from occbench.benchmarks.models.building import fit, fit_file
from occbench.benchmarks.models.model import Model
from occbench.benchmarks.models.scoring import Tally, score, score_file
from occbench.benchmarks.models.storage import load, save

__all__ = ["Model", "Tally", "fit", "fit_file", "load", "save", "score", "score_file"]
