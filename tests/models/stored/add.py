"""Add a small model, and its scores, for each detector that has none in the current format.

The files here stand for those that users hold. Never remake one to get a test to pass.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from occbench.benchmarks import models
from occbench.detectors import available

SMALL = {"iforest": {"n_estimators": 2, "max_samples": 16}}


def main() -> None:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal([5, 900], [1, 50], (100, 2)).round(1), columns=["a", "b"])
    table["kind"] = rng.choice(["x", "y"], len(table))
    new = pd.DataFrame({"a": [5, None, 7, 12], "b": [900, 880, 990, 900], "kind": list("xyxz")})
    for name in available():
        path = Path(__file__).with_name(f"{models.storage.FORMAT}-{name}.model")
        if not path.exists():
            models.save(model := models.fit(table, name, params=SMALL.get(name)), path)
            new.join(models.score(model, new)).to_csv(path.with_suffix(".csv"), index=False)


if __name__ == "__main__":
    main()
