"""Turn fitted state into JSON and arrays, and back, without running anything that it names."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any
from zipfile import ZipFile

import numpy as np

from occbench.detectors import Detector
from occbench.models.model_file import earlier_steps, migrations, tags

PLAIN_KINDS = "biufU"


def rebuilt(tag: str | None, state: dict[str, Any], *, is_old: bool) -> Any:
    if tag and tag in migrations.PARTS:
        return migrations.PARTS[tag](**(migrations.upgraded(tag, state) if is_old else state))
    if not (tag and (kind := tags.class_of(tag))):
        raise ValueError("it holds a class that is not known to be safe to load")
    state = migrations.upgraded(tag, state) if is_old else state
    if tag == "preprocessor" and any(isinstance(s, earlier_steps.History) for s in state["stages"]):
        kind = earlier_steps.LogPreprocessor
    if not issubclass(kind, Detector):
        return kind(**state)
    if "device" in state:  # Wherever it was trained, it must score on any machine.
        state = state | {"device": "cpu"}
    detector: Any = kind(
        **{key: state[key] for key in state.keys() & inspect.signature(kind).parameters}
    )
    vars(detector).update(state)
    return detector


@dataclass
class Writer:
    archive: ZipFile
    dump_foreign: Callable[[Any], bytes]
    _written: dict[int, tuple[Any, str]] = field(default_factory=dict)

    def write(self, value: Any) -> Any:
        """Put a value's arrays in the archive, and return the rest of it as JSON."""
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if kind is list:
            return [self.write(part) for part in value]
        if kind is tuple:
            return {"tuple": self.write(list(value))}
        if kind is dict:
            return {"dict": self.write([list(item) for item in value.items()])}
        if isinstance(value, np.generic) and value.dtype.kind in PLAIN_KINDS:
            return {"scalar": self.write(value.item()), "dtype": value.dtype.str}
        if kind is np.ndarray and value.dtype.kind in PLAIN_KINDS:
            return {"array": self._array(value)}
        if tag := tags.by_path().get(tags.path_of(kind)):
            state = _state(value)
            return {"tag": tag, "fields": {key: self.write(state[key]) for key in state}}
        name = f"foreign/{len(self.archive.filelist)}.skops"
        self.archive.writestr(name, self.dump_foreign(value))
        return {"foreign": name}

    def _array(self, array: Any) -> str:
        if id(array) not in self._written:  # An ensemble's members may share their rows.
            name = f"arrays/{len(self.archive.filelist)}.npy"
            with self.archive.open(name, "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)
            self._written[id(array)] = array, name
        return self._written[id(array)][1]


def read(root: Any, archive: ZipFile, load_foreign: Callable[[bytes], Any]) -> Any:
    """Undo `Writer.write`."""

    @cache
    def array(name: str) -> Any:
        with archive.open(name) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def value(node: Any) -> Any:
        match node:
            case list():
                return [value(part) for part in node]
            case {"float": text}:
                return float(text)
            case {"tuple": parts}:
                return tuple(value(parts))
            case {"dict": items}:
                return dict(value(items))
            case {"scalar": number, "dtype": dtype} if np.dtype(dtype).kind in PLAIN_KINDS:
                return np.dtype(dtype).type(value(number))
            case {"array": name} if array(name).dtype.kind in PLAIN_KINDS:
                return array(name)
            case {"fields": stored}:
                is_old = "class" in node  # Format 2 named a class by its path.
                tag = migrations.tag_for(node["class"]) if is_old else node["tag"]
                return rebuilt(tag, {key: value(stored[key]) for key in stored}, is_old=is_old)
            case {"foreign": name}:
                return load_foreign(archive.read(name))
            case dict():
                raise ValueError(
                    f"it holds {str(node)[:80]}, which is not known to be safe to load"
                )
        return node

    return value(root)


def _state(value: Any) -> dict[str, Any]:
    if isinstance(value, Detector):
        return dict(vars(value))
    names = [f.name for f in fields(value) if f.init] if is_dataclass(value) else value._fields
    return {name: getattr(value, name) for name in names}
