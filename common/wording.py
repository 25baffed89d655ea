"""Names, lists, ranges and p-values, as a message has them."""

import difflib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

MOST_LISTED = 30


MOST_NAMED = 8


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


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def some_of(items: Iterable[str]) -> str:
    """Like `listed`, for what may run to hundreds."""
    names = list(dict.fromkeys(items))
    return listed(first_of(names, MOST_NAMED // 2, "{} more") if names[MOST_NAMED:] else names)


def first_of(items: Iterable[str], most: int = 5, rest: str = "And {} more.") -> list[str]:
    """Keep the first few distinct items, and end with a count of any others."""
    distinct = list(dict.fromkeys(items))
    return distinct[:most] + [rest.format(f"{len(distinct) - most:,}")] * (len(distinct) > most)


def assignments(params: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in params.items())


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def span(values: Iterable[float], text: Callable[[float], str] = "{:,.0f}".format) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys([text(ordered[0]), text(ordered[-1])]))


def percentage(share: float) -> str:
    return f"{round(share * 100, 1 if share >= 0.01 else 2):g}%"


def p_text(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
