"""One adapter for each kind of input. `fit`, `score` and `scan` never ask which kind they have.

A new kind is a file here, with an `Input` and its schema, and a place in `KINDS`. Its schema
needs a tag in `model_file/tags`, and for `compare` it needs a reader in `datasets/user_files`.
"""

from collections.abc import Collection
from typing import Any

from occbench.common.lists import unrolled
from occbench.models.inputs.base import Input
from occbench.models.inputs.images import ImageInput
from occbench.models.inputs.tables import TableInput

KINDS: tuple[type[Input], ...] = ImageInput, TableInput


def kind_of(source: Any) -> type[Input]:
    return next(kind for kind in KINDS if kind.accepts(source))


def open_input(source: Any, expected: Collection[str] = ()) -> Input:
    source = unrolled(source)
    return kind_of(source)(source, expected)
