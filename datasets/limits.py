"""How large a user's data may be. Past these, a clear refusal beats an exhausted machine."""

FILE_BYTES = 4_000_000_000
LINE_CHARACTERS = 10_000_000
COLUMNS = 20_000
CATEGORIES = 1_000
VALUES = 500_000_000
"""Rows × columns to learn from, counting a column for each category."""
SHEET_CELLS = 100_000_000
"""A workbook is read whole, empty cells included."""


def check(subject: object, amount: int, limit: int, unit: str, advice: str = "") -> None:
    if amount > limit:
        raise ValueError(
            f"{subject} is too large: it has {amount:,} {unit} or more, and the limit is {limit:,}"
            + (f"; {advice}" if advice else "")
        )
