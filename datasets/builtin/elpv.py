"""Electroluminescence images of solar cells, by Buerhop-Lutz, Deitsch and others.

They are under CC BY-NC-SA 4.0, and come in their makers' package, elpv-dataset.
"""

import hashlib
from importlib.util import find_spec
from pathlib import Path

from occbench.datasets.dataset import Dataset
from occbench.datasets.files import DataUnavailableError
from occbench.datasets.images.decoding import ImageFiles
from occbench.datasets.images.pixels import from_photos
from occbench.datasets.registry import SCENARIOS, BuiltInScenario, register_dataset

LABELS_SHA256 = "0abe6fe7700aea571717d7d7dfec005a47c6207b4cde26a4556b6807a115483d"
CLASSES = {"0.0": "good", "1.0": "defective"}

SCENARIOS["elpv"] = BuiltInScenario("elpv", ["good"], ["defective"])


@register_dataset("elpv")
def load() -> Dataset:
    """2,624 photographs of solar cells; good, defective, and uncertain."""
    if (package := find_spec("elpv_dataset")) is None or package.origin is None:
        raise DataUnavailableError("the solar cells come in a package: pip install elpv-dataset")
    folder = Path(package.origin).with_name("data")
    listing = (folder / "labels.csv").read_bytes()
    if hashlib.sha256(listing).hexdigest() != LABELS_SHA256:
        raise DataUnavailableError("elpv-dataset has other labels than its release 1.0.0.post1")
    files, probabilities, _ = zip(*map(str.split, listing.decode().splitlines()), strict=True)
    labels = [CLASSES.get(probability, "uncertain") for probability in probabilities]
    return from_photos("elpv", ImageFiles.of(folder / file for file in files), labels)
