"""A trained detector, together with all that turns a user's data into its rows."""

from pathlib import Path
from typing import Any

import numpy as np

from occbench.common.arrays import Array
from occbench.models.model_file import archive
from occbench.models.model_file.contents import Contents
from occbench.models.scoring import Scoring
from occbench.models.settings import Settings


class Model(Contents):
    """What `fit` returns, and `load` reads back. Print its ``summary`` to see what it learned.

    Its methods have scikit-learn's signs. They take whatever `fit` does, or one record as a dict.
    """

    @property
    def offset_(self) -> float:
        """The threshold: a row that scores lower is an alarm."""
        return self.detector.offset_

    def score_samples(self, X: Any) -> Array:
        """Return one score per row; higher is more normal."""
        return np.concatenate([-v["anomaly_score"] for _, v in Scoring(self, X, Settings())])

    def decision_function(self, X: Any) -> Array:
        """Return the scores less the threshold; negative is anomalous."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """Return +1 for each normal row and −1 for each anomalous one."""
        return np.where(self.score_samples(X) < self.offset_, -1, 1)

    def save(self, path: str | Path) -> None:
        """Write the model. It replaces an earlier model, and no other file."""
        archive.save(self, path)

    def __repr__(self) -> str:
        return f"<Model: {self.name}>\n{self.summary}"


def load(path: str | Path) -> Model:
    """Open a model file. No code in it is run, so a class of your own must be registered first."""
    return Model(**vars(archive.load(path)))
