"""Let consecutive fits on the same rows reuse what they have in common.

A search tries many candidates that start from the same k-means, need the same neighbours, or
differ only in how long they train. Reuse never changes a result, and is off outside `sharing`.
"""

import hashlib
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from occbench.detectors._numerics.rows import Array

T = TypeVar("T")


@dataclass(frozen=True)
class _Work:
    inputs: Hashable
    state: Any
    epochs: int
    seconds: float


@dataclass
class SharedWork:
    """The latest result of each kind of work."""

    latest: dict[str, _Work] = field(default_factory=dict)
    seconds_saved: float = 0.0
    """What the reused work first cost, so that a fit's reported time can include it."""


_active: ContextVar[SharedWork | None] = ContextVar("shared_work", default=None)


@contextmanager
def sharing(work: SharedWork) -> Iterator[None]:
    token = _active.set(work)
    try:
        yield
    finally:
        _active.reset(token)


def shared(function: Callable[..., T], *inputs: Any) -> T:
    """Return ``function(*inputs)``, from the previous fit if that had the same inputs."""
    return shared_training(function, inputs, run_epoch=lambda _: None, epochs=0)


def shared_training(
    start: Callable[..., T], inputs: tuple[Any, ...], run_epoch: Callable[[T], None], epochs: int
) -> T:
    """Return ``start(*inputs)`` after ``epochs`` epochs, carrying on from a shorter training.

    ``inputs`` must hold all that decides the training, apart from its length.
    """
    work = _active.get()
    kind = f"{start.__module__}.{start.__qualname__}"
    key = tuple(map(_identity, inputs)) if work else None
    earlier = work.latest.get(kind) if work else None
    began = time.process_time()
    if work and earlier and earlier.inputs == key and earlier.epochs <= epochs:
        state, done = deepcopy(earlier.state), earlier.epochs
        work.seconds_saved += earlier.seconds
        began -= earlier.seconds
    else:
        state, done = start(*inputs), 0
    for _ in range(done, epochs):
        run_epoch(state)
    if work:
        work.latest[kind] = _Work(key, deepcopy(state), epochs, time.process_time() - began)
    return state


def _identity(value: Array | Hashable) -> Hashable:
    if isinstance(value, np.ndarray):
        return value.shape, hashlib.sha256(np.ascontiguousarray(value).data).digest()
    return value
