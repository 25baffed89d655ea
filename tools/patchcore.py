"""Score images with anomalib's PatchCore at its defaults, in an environment that has anomalib.

    python tools/patchcore.py TRAINING_FOLDER TEST_FOLDER SCORES.csv

It calls the model directly, so anomalib is not charged for its trainer, metrics or pictures.
"""

import csv
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import torch
from anomalib.data.utils import read_image
from anomalib.models import Patchcore

BATCH = 8


def main() -> None:
    training, test, out = map(Path, sys.argv[1:])
    torch.manual_seed(0)
    rival = Patchcore()
    prepare = rival.configure_pre_processor().transform

    def batches(paths: list[Path]) -> Iterator[torch.Tensor]:
        for start in range(0, len(paths), BATCH):
            images = (read_image(path, as_tensor=True) for path in paths[start : start + BATCH])
            yield torch.stack([prepare(image) for image in images])

    paths = sorted(test.rglob("*.png"))
    with torch.no_grad():
        for batch in batches(sorted(training.rglob("*.png"))):
            rival.model.train()(batch)
        rival.fit()
        scores = torch.cat([rival.model.eval()(batch).pred_score for batch in batches(paths)])
    with out.open("w", newline="") as file:
        names = (path.relative_to(test).as_posix() for path in paths)
        csv.writer(file).writerows(
            [("file", "anomaly_score"), *zip(names, scores.tolist(), strict=True)]
        )
    print(f"anomalib {version('anomalib')}")


if __name__ == "__main__":
    main()
