"""UCI's cardiac arrhythmia set, by Guvenir and others, in the ODDS library's one-class form."""

import numpy as np

from occbench.datasets.dataset import Dataset
from occbench.datasets.files import GITHUB, DataFile
from occbench.datasets.registry import SCENARIOS, BuiltInScenario, register_dataset

PYOD = f"{GITHUB}yzhao062/pyod/34f7996effac700a5166d882d5e94c6e6078fae3/"
FILE = DataFile(
    "odds/arrhythmia.mat",
    "e4d47e499591ae31e5d7f0cd983367092353eac240f48e14c9b36457edb3460d",
    (f"{PYOD}examples/data/arrhythmia.mat",),
)

SCENARIOS["arrhythmia"] = BuiltInScenario("arrhythmia", [0], [1])


@register_dataset("arrhythmia")
def load() -> Dataset:
    """452 patients in 274 columns; class 1 is the 66 with the eight rarest diagnoses."""
    from scipy.io import loadmat

    arrays = loadmat(FILE.open())
    X = np.ascontiguousarray(arrays["X"], dtype=np.float64)
    return Dataset(X, arrays["y"].ravel().astype(np.int64), needs_preparing=True)
