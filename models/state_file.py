"""Keep a `State` in a file, which is only ever replaced whole and belongs to one model."""

import hashlib
import json
import os
from collections import OrderedDict
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from occbench.common.writing import replacing
from occbench.models.model_file import serialisation
from occbench.models.model_file.contents import Contents
from occbench.models.state import State

FORMAT, MEMBER = 1, "state.json"


def load(path: Path, model: Contents) -> State:
    """A file that does not exist yet is a new state."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return State()
    try:
        with ZipFile(path) as archive:
            stored = json.loads(archive.read(MEMBER))
            if stored["format"] > FORMAT:
                raise ValueError(f"{path} is the state of a later occbench; upgrade to use it")
            if stored["model"] != _digest(model):
                raise ValueError(
                    f"{path} is the state of another model; give --state a new file for this one"
                )
            state: State = serialisation.read(stored["state"], archive, _refuse)
    except (BadZipFile, KeyError, json.JSONDecodeError):
        raise ValueError(
            f"{path} is damaged, or is no state that occbench wrote; give --state another name"
        ) from None
    return replace(state, series=OrderedDict(state.series))


def save(state: State, path: Path, model: Contents) -> None:
    columns = state.recent.columns.items()
    plain = {name: each.astype(str) if each.dtype == object else each for name, each in columns}
    state = replace(state, series=dict(state.series), recent=replace(state.recent, columns=plain))
    # It was found to be a state when it was loaded.
    with replacing(path, lambda _: True, "a state") as partial, partial.open("wb") as file:
        with ZipFile(file, "w") as archive:
            content = serialisation.Writer(archive, _refuse).write(state)
            stored = {"format": FORMAT, "model": _digest(model), "state": content}
            archive.writestr(MEMBER, json.dumps(stored))
        file.flush()
        os.fsync(file.fileno())  # Or a power cut could leave the new name on an empty file.


def _digest(model: Contents) -> str:
    known = model.detector.calibration_
    numbers = np.concatenate([model.probes.ravel(), known.held_out, [known.mean, known.std]])
    names = json.dumps([model.name, *model.schema.order]).encode()
    return hashlib.sha256(names + numbers.astype("<f8").tobytes()).hexdigest()


def _refuse(_: Any) -> Any:
    raise ValueError("a state holds only occbench's own records")
