"""List names in a message, and help someone who has mistyped one."""

import difflib
from collections.abc import Collection, Iterable, Sequence

MOST_LISTED = 30


def check_name(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise ValueError(f"there is no {kind} {name!r}{suggestion(name, known)}")


def suggestion(name: str, known: Iterable[str]) -> str:
    """Finish a message about an unknown name with the nearest known one, or with a choice."""
    by_lower_case = {choice.lower(): choice for choice in known}
    if nearest := difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        return f"; did you mean {by_lower_case[nearest[0]]!r}?"
    choices = list(by_lower_case.values())
    return f"; choose from {first_few(choices, MOST_LISTED)}" if choices else ""


def first_few(items: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    rest = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return separator.join([*items[:most], *rest])
