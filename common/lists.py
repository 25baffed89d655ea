"""Let one value stand for a list of one, and group values by their keys."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from typing import Any, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


def as_list(value: Any) -> list[Any]:
    """Text, a mapping and an estimator each count as one value, and None as no value."""
    is_one = isinstance(value, str | bytes | Mapping) or hasattr(value, "fit")
    return (
        [] if value is None else [value] if is_one or not isinstance(value, Iterable) else [*value]
    )


def unrolled(source: Any) -> Any:
    """An iterator, such as ``Path.glob`` gives, as a list that can be read more than once."""
    if not isinstance(source, Iterator):
        return source
    if not (items := list(source)):
        raise ValueError("the iterator gave no files or rows; if it is a glob, nothing matches it")
    return items


def are_paths(given: Any) -> bool:
    """Whether this is one path or several, and not data."""
    each = given if isinstance(given, list | tuple) and given else [given]
    return all(isinstance(path, str | PathLike) for path in each)


def names_by_reason(reasons: dict[str, str], most: int = 3) -> dict[str, str]:
    """Give each distinct reason once, with the names that share it, as in "a, b, c and 7 more"."""
    sharing: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        sharing.setdefault(reason, []).append(name)
    return {
        reason: ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
        for reason, names in sharing.items()
    }


def grouped(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    """Keys and values keep the order in which they came."""
    groups: dict[Key, list[Value]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups
