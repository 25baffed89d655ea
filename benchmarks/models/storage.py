"""The model file: a zip archive of model.json and, in skops's format, the fitted detector.

Files of every earlier format must keep opening. tests/models/stored has one of each.
"""

import json
import zipfile
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from occbench.benchmarks.models import trust
from occbench.benchmarks.models.model import Model
from occbench.common.writing import replacing
from occbench.datasets import limits
from occbench.datasets.preparation.coding import Coding
from occbench.datasets.tables.columns import Column

FORMAT = 1
DESCRIPTION, DETECTOR = "model.json", "detector.skops"
LIBRARIES = ("occbench", "scikit-learn", "numpy", "skops")


def save(model: Model, path: str | Path) -> None:
    """Write a model. It replaces an earlier one only once it has been read back and checked."""
    detector = trust.dumps(model.detector, model.name)
    preparation = model.preparation
    description = {
        "format": FORMAT,
        "versions": {library: version(library) for library in LIBRARIES},
        "detector": model.name,
        "summary": model.summary,
        "columns": [asdict(column) for column in model.columns],
        "fill": preparation.fill.tolist(),
        "mean": preparation.mean.tolist(),
        "scale": preparation.scale.tolist(),
        "codes": [codes.tolist() for codes in preparation.categories],
        "probes": model.probes.tolist(),
        "probe_scores": model.detector.score_samples(model.probes).tolist(),
    }
    with replacing(Path(path)) as partial:
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(DESCRIPTION, json.dumps(description))
            archive.writestr(DETECTOR, detector)
        try:
            _model(*_contents(partial))
        except Exception as error:
            raise ValueError(f"{model.name} cannot be stored: when read back, {error}") from error


def load(path: str | Path) -> Model:
    """Open a model file. No code in it is run; a plug-in's detector must be registered first."""
    description, detector = _contents(Path(path))
    try:
        trust.trusted_class(description["detector"])
    except ValueError as error:
        raise ValueError(
            f"{path} needs the detector {description['detector']!r}; "
            f"if that comes from a plug-in, give it with --plugin ({error})"
        ) from error
    try:
        return _model(description, detector)
    except Exception as error:  # A damaged file can fail anywhere in skops or in the detector.
        raise ValueError(f"{path} cannot be used: {error}") from error


def _contents(path: Path) -> tuple[dict[str, Any], bytes]:
    if not path.is_file():
        raise ValueError(f"there is no model file {path}")
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.check(path, size, limits.FILE_BYTES, "bytes when unpacked")
            description = json.loads(archive.read(DESCRIPTION))
            if (found := description["format"]) == FORMAT:
                description["detector"] = str(description["detector"])
                return description, archive.read(DETECTOR)
    except Exception as error:
        raise ValueError(f"{path} is not an occbench model, or is damaged ({error})") from error
    raise ValueError(
        f"{path} is a model of format {found}, and this release reads format {FORMAT}; "
        "upgrade occbench"
    )


def _model(description: dict[str, Any], stored_detector: bytes) -> Model:
    columns = tuple(
        Column(entry["name"], entry["categories"] and tuple(entry["categories"]), entry["decimal"])
        for entry in description["columns"]
    )
    is_categorical = np.array([column.categories is not None for column in columns])
    preparation = Coding(
        numeric=np.flatnonzero(~is_categorical),
        fill=np.array(description["fill"]),
        mean=np.array(description["mean"]),
        scale=np.array(description["scale"]),
        categorical=tuple(np.flatnonzero(is_categorical).tolist()),
        categories=tuple(map(np.array, description["codes"])),
    )
    name, probes = description["detector"], np.array(description["probes"])
    detector = trust.loads(stored_detector, name)
    expected = np.array(description["probe_scores"])
    # Another processor rounds single-precision products differently.
    tolerance = 1e-3 * max(detector.calibration_.std, np.ptp(expected))
    if not np.allclose(detector.score_samples(probes), expected, rtol=1e-6, atol=tolerance):
        versions = ", ".join(f"{key} {value}" for key, value in description["versions"].items())
        raise ValueError(
            f"it gives other scores than when it was saved (with {versions}); "
            "the detector's code has changed, or it scores at random"
        )
    return Model(name, detector, columns, preparation, probes, description["summary"])
