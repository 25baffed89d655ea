"""Lists, ranges and p-values, as a sentence has them."""

from collections.abc import Callable, Iterable, Mapping

MOST_NAMED = 8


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
