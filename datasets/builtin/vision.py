"""torchvision's classification sets, as torchvision:NAME. They need the vision extra."""

import os
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from occbench.datasets.dataset import Dataset, RowMetadata
from occbench.datasets.files import DataUnavailableError, cache_folder
from occbench.datasets.images import pixels

PREFIX = "torchvision:"


def _splits(*names: str) -> list[dict[str, Any]]:
    return [{"split": name} for name in names]


_TRAIN_AND_TEST: list[dict[str, Any]] = [{"train": True}, {"train": False}]
# The arguments for each labelled part of a set. Of several, the last is the official test part.
PARTS: dict[str, list[dict[str, Any]]] = {
    **dict.fromkeys(
        ["CIFAR10", "CIFAR100", "FashionMNIST", "KMNIST", "MNIST", "QMNIST", "USPS"],
        _TRAIN_AND_TEST,
    ),
    **{name: [{}] for name in ["Caltech101", "Caltech256", "EuroSAT", "SEMEION"]},
    **dict.fromkeys(["GTSRB", "STL10", "SVHN"], _splits("train", "test")),
    **dict.fromkeys(["DTD", "Flowers102", "RenderedSST2"], _splits("train", "val", "test")),
    **dict.fromkeys(["FGVCAircraft", "OxfordIIITPet"], _splits("trainval", "test")),
    "EMNIST": [{"split": "balanced", **part} for part in _TRAIN_AND_TEST],
    "Imagenette": _splits("train", "val"),
}


def load(name: str) -> Dataset:
    try:
        import torchvision
    except (ImportError, RuntimeError) as error:  # The second is a torch of another version.
        raise DataUnavailableError(
            f"{PREFIX}{name} needs torchvision, which cannot be imported ({error}); "
            "install occbench's vision extra: pip install '.[vision]'"
        ) from error
    parts = _open(getattr(torchvision.datasets, name), name)
    pairs = (part[index] for part in parts for index in range(len(part)))
    dataset = pixels.from_images(PREFIX + name, ((image, int(label)) for image, label in pairs))
    if len(parts) == 1:
        return dataset
    is_test = np.arange(len(dataset.X)) >= len(dataset.X) - len(parts[-1])
    return replace(dataset, metadata=RowMetadata(is_test=is_test))


def _open(kind: type, name: str) -> list[Any]:
    def parts(root: Path, download: bool = False) -> list[Any]:
        return [kind(str(root), download=download, **part) for part in PARTS[name]]

    cached = cache_folder() / "torchvision" / name
    folder = os.environ.get("OCCBENCH_DATA")
    roots = [Path(folder, "torchvision"), cached] if folder else [cached]
    # The Caltech sets create their folder when they look for it, and OCCBENCH_DATA is read-only.
    needed = name.lower() if name.startswith("Caltech") else ""
    for root in (root for root in roots if (root / needed).is_dir()):
        with suppress(RuntimeError, OSError):  # That is how torchvision says "not here".
            return parts(root)

    advice = f"download it with torchvision.datasets.{name}, using the root {roots[0]}"
    if os.environ.get("OCCBENCH_OFFLINE"):
        raise DataUnavailableError(f"OCCBENCH_OFFLINE is set and {name} is missing; {advice}")
    cached.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=cached.parent, prefix=".partial-") as scratch:
            parts(Path(scratch, name), download=True)
            with suppress(OSError):  # Another process finished first.
                Path(scratch, name).rename(cached)
        return parts(cached)
    except (RuntimeError, OSError) as error:
        raise DataUnavailableError(f"{name} could not be fetched ({error}); {advice}") from error
