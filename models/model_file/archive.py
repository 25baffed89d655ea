"""The model file: a zip archive of model.json and the arrays that it names.

Files of every earlier format must keep opening. tests/models/stored has some of each.
"""

import json
import zlib
from collections.abc import Iterable, Sequence
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np

from occbench.benchmarks.planning.fingerprint import library_versions
from occbench.common.writing import check_replaceable, replacing
from occbench.datasets import limits
from occbench.detectors import Adapter, registry
from occbench.models.model_file import format_1, serialisation, third_party
from occbench.models.model_file.contents import Contents

FORMAT = 4
DESCRIPTION = "model.json"


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """A model may replace an earlier model, and nothing else."""
    check_replaceable(path, _is_model, "a model", inputs)


def _is_model(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return "occbench" in json.loads(archive.read(DESCRIPTION))["versions"]
    except (BadZipFile, zlib.error, ValueError, KeyError, TypeError):
        return False


def save(model: Contents, path: str | Path) -> None:
    """Write a model. It replaces an earlier one only once it has been read back and checked."""
    with replacing(Path(path), _is_model, "a model") as unchecked:
        try:
            with ZipFile(unchecked, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                description = _written(model, archive)
        except ValueError as error:
            raise ValueError(f"{model.name} cannot be stored: {error}") from error
        try:
            _model(unchecked, description)
        except Exception as error:
            raise ValueError(f"{model.name} cannot be stored: when read back, {error}") from error


def _written(model: Contents, archive: ZipFile) -> dict[str, Any]:
    params = model.detector.get_params(deep=False)
    candidates = registry.detectors_in(model.name, params, registry.names())
    blobs: list[bytes] = []

    def dump(value: Any) -> bytes:
        blobs.append(third_party.dumps(value, candidates))
        return blobs[-1]

    def is_held(name: str) -> bool:
        """A plug-in's parameter may only happen to have a detector's name."""
        spelt = f'"{registry.detector_class(name).__name__}"'.encode()
        return name in (model.name, *registry.in_package()) or any(spelt in each for each in blobs)

    writer = serialisation.Writer(archive, dump)
    parts = {part: writer.write(getattr(model, part)) for part in ("schema", "trained", "probes")}
    detectors = list(filter(is_held, candidates))
    description = {
        "format": FORMAT,
        "versions": _versions(detectors),
        "detectors": detectors,
        "summary": model.summary,
        "probe_scores": model.detector.score_samples(model.probes).tolist(),
        **parts,
    }
    archive.writestr(DESCRIPTION, json.dumps(description))
    return description


def load(path: str | Path) -> Contents:
    """Open a model file. No code in it is run; a plug-in's detector must be registered first."""
    path = Path(path)
    description = _description(path)
    for name in description["detectors"]:
        try:
            third_party.trusted_class(name)
        except ValueError as error:
            where = (
                "" if "." in name else "; if that is your own, register it or give it with --plugin"
            )
            raise ValueError(
                f"{path} needs the detector {name!r}{where} ({error}){_needed(description)}"
            ) from error
    try:
        return _model(path, description)
    except Exception as error:  # A damaged file can fail anywhere in the detector.
        raise ValueError(f"{path} cannot be used: {error}{_needed(description)}") from error


def _description(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise ValueError(f"there is no model file {path}")
    try:
        with limits.archive(path) as archive:
            description = json.loads(archive.read(DESCRIPTION))
        if (found := description["format"]) in range(1, FORMAT + 1):
            names = [description["detector"]] if found == 1 else description["detectors"]
            versions = dict(description["versions"])
            return description | {"detectors": list(map(str, names)), "versions": versions}
    except Exception as error:
        raise ValueError(f"{path} is not an occbench model, or is damaged ({error})") from error
    raise ValueError(
        f"{path} is a model of format {found}, and this release reads up to format {FORMAT}; "
        "upgrade occbench"
    )


def _model(path: Path, description: dict[str, Any]) -> Contents:
    detectors = description["detectors"]
    with ZipFile(path) as archive:
        if description["format"] == 1:
            model = format_1.read(description, archive)
        else:
            schema_key = "intake" if description["format"] == 2 else "schema"
            nodes = [description[part] for part in ("trained", schema_key, "probes")]
            load_foreign = partial(third_party.loads, detectors=detectors)
            trained, schema, probes = serialisation.read(nodes, archive, load_foreign)
            model = Contents(detectors[0], trained, schema, probes, str(description["summary"]))
    _check(model, np.array(description["probe_scores"]))
    return model


def _check(model: Contents, probe_scores: Any) -> None:
    detector = model.detector
    inner = detector.estimator_ if type(detector) is Adapter else detector
    if type(inner) is not registry.detector_class(model.name):
        raise ValueError(f"it holds a {type(inner).__name__}, not the detector {model.name}")
    if not np.isfinite(float(detector.offset_)):
        raise ValueError("it has no threshold")
    with np.errstate(all="ignore"):
        model.trained.score_samples(model.schema.typical)
        # Another processor rounds single-precision products differently.
        tolerance = 1e-3 * max(detector.calibration_.std, np.ptp(probe_scores))
        if not np.allclose(detector.score_samples(model.probes), probe_scores, 1e-6, tolerance):
            raise ValueError(
                "it gives other scores than when it was saved; the file or the detector's code "
                "has changed, or it scores at random"
            )


def _versions(detectors: Sequence[str]) -> dict[str, str]:
    libraries = ["occbench", "numpy", "scikit-learn"]
    if not registry.BUILT_IN.issuperset(detectors):
        modules = (
            third_party.trusted_class(name).__module__.partition(".")[0] for name in detectors
        )
        libraries += ["skops", *(name for module in modules for name in library_versions(module))]
    return {library: metadata.version(library) for library in libraries}


def _needed(description: dict[str, Any]) -> str:
    """Say which releases a foreign detector was saved with, where others are installed."""
    if not (foreign := [n for n in description["detectors"] if n not in registry.BUILT_IN]):
        return ""
    installed = {each.name: each.version for each in metadata.distributions()}
    changed = [
        f"{library}=={version} (here it is {installed.get(library, 'missing')})"
        for library, version in description["versions"].items()
        if library != "occbench" and installed.get(library) != version
    ]
    advice = f". {', '.join(foreign)} needs {', '.join(changed)}; install that, or fit it again"
    return advice if changed else ""
