"""scikit-learn's isolation forest and local outlier factor, under their usual short names."""

from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor

from occbench.detectors.registry import register

register("iforest")(IsolationForest)
register("lof")(LocalOutlierFactor)
