"""Help someone who has mistyped a name."""

import difflib
from collections.abc import Collection, Iterable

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
    more = ", …" if len(choices) > MOST_LISTED else ""
    return f"; choose from {', '.join(choices[:MOST_LISTED])}{more}" if choices else ""
