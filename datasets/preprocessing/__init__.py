"""Preprocessing: imputation, scaling, encoding and validation, fitted on training rows alone."""

from occbench.datasets.preprocessing.pipeline import Preprocessor, Recipe
from occbench.datasets.preprocessing.steps import BASELINE, HISTORY, WINDOW, check_step

__all__ = ["BASELINE", "HISTORY", "WINDOW", "Preprocessor", "Recipe", "check_step"]
