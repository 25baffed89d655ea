"""Let consecutive fits on the same rows reuse what they have in common.

Several detectors need the same neighbours, and a search tries many candidates that start from the
same k-means or differ only in how long they train. Reuse never changes a result, and is off
outside `sharing`.
"""

import hashlib
import pickle
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

KEPT = 4  # Enough for the neighbours of a split's training, calibration, validation and test rows.


@dataclass(frozen=True)
class _Work:
    state: Any
    epochs: int
    seconds: float
    warned: list[Warning | str]


@dataclass
class SharedWork:
    """The latest few results of each function, oldest first."""

    latest: dict[Hashable, dict[bytes, _Work]] = field(default_factory=lambda: defaultdict(dict))
    seconds_saved: float = 0.0
    """What the reused work first cost, so that a reported time can include it."""


_active: ContextVar[SharedWork | None] = ContextVar("shared_work", default=None)


@contextmanager
def sharing(work: SharedWork) -> Iterator[None]:
    token = _active.set(work)
    try:
        yield
    finally:
        _active.reset(token)


def is_sharing() -> bool:
    return _active.get() is not None


def shared(function: Callable[..., T], *inputs: Any) -> T:
    """Return ``function(*inputs)``, from a recent fit if that had the same inputs.

    A lambda or a nested function can depend on more than its inputs, so it is always called.
    """
    return shared_training(function, inputs, run_epoch=lambda _: None, settings=(), epochs=0)


def shared_training(
    start: Callable[..., T],
    inputs: tuple[Any, ...],
    run_epoch: Callable[[T], None],
    settings: object,
    epochs: int,
) -> T:
    """Return ``start(*inputs)`` after ``epochs`` epochs, carrying on from a shorter training.

    ``settings`` must hold all else that decides what ``run_epoch`` does.
    """
    work = _active.get()
    key = _digest((start, inputs, settings)) if work else None
    # A function that is defined again keeps its name, but not its code.
    code = getattr(getattr(start, "func", start), "__code__", None)  # A partial has a `func`.
    kept = work.latest[code] if work and key else {}
    earlier = kept.pop(key, None) if key else None
    began = processor_time()
    if work and earlier and earlier.epochs <= epochs:
        state, done, warned = deepcopy(earlier.state), earlier.epochs, earlier.warned
        work.seconds_saved += earlier.seconds
        began -= earlier.seconds
    elif key:
        with warnings.catch_warnings(record=True) as caught:
            state = start(*inputs)
        done, warned = 0, [each.message for each in caught]
    else:
        state, done, warned = start(*inputs), 0, []
    for warning in warned:  # Each fit that shares the work gets its warnings.
        warnings.warn(warning, stacklevel=2)
    for _ in range(done, epochs):
        run_epoch(state)
    if key:
        kept[key] = _Work(deepcopy(state), epochs, processor_time() - began, warned)
        if len(kept) > KEPT:
            del kept[next(iter(kept))]
    return state


def _digest(call: object) -> bytes | None:
    """Hash a function with its arguments, or return None if they cannot be pickled."""
    digest = hashlib.sha256()
    try:
        digest.update(pickle.dumps(call, 5, buffer_callback=lambda data: digest.update(data.raw())))
    except (pickle.PicklingError, AttributeError, TypeError):
        return None
    return digest.digest()


def processor_time() -> float:
    """Leave out what numba spends on compiling a loop or loading it, which it does only once."""
    compiling = _compiler_timer().seconds if "numba" in sys.modules else 0
    return time.process_time() - compiling


@cache
def _compiler_timer() -> Any:
    from numba.core import event

    class Timer(event.Listener):
        seconds, depth = 0.0, 0

        def on_start(self, _: object) -> None:
            self.seconds -= 0 if self.depth else time.process_time()
            self.depth += 1

        def on_end(self, _: object) -> None:
            self.depth -= 1
            self.seconds += 0 if self.depth else time.process_time()

    timer = Timer()
    event.register("numba:compiler_lock", timer)
    return timer
