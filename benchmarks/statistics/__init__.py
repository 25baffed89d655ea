"""Confidence intervals and p-values, as functions of numbers alone."""
