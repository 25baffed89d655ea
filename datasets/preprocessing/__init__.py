"""Turn a data set's rows into a detector's, by steps that learn from the training rows alone."""

from occbench.datasets.preprocessing.pipeline import Preprocessor, Recipe
from occbench.datasets.preprocessing.steps import check_step

__all__ = ["Preprocessor", "Recipe", "check_step"]
