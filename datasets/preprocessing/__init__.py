"""Preprocessing: imputation, scaling, encoding and validation, fitted on training rows alone."""

from occbench.datasets.preprocessing.pipeline import Preprocessor, Recipe
from occbench.datasets.preprocessing.steps import check_step

__all__ = ["Preprocessor", "Recipe", "check_step"]
