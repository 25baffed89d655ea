"""Turn a data set's rows into a detector's, by steps that learn from the training rows alone."""

from occbench.datasets.preparation.pipeline import Preparation, Recipe
from occbench.datasets.preparation.steps import check_step

__all__ = ["Preparation", "Recipe", "check_step"]
