"""Size limits on a user's data, so that it gets a clear error before memory runs out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

FILE_BYTES = 4_000_000_000
LINE_CHARACTERS = 10_000_000
COLUMNS = 20_000
CATEGORIES = 1_000
VALUES = 500_000_000
"""Rows × columns to learn from, counting a column for each category."""
# Encoded categories, and a sheet's empty cells, take far more memory than the file's size suggests.
# Past these sizes, they may be only GROWTH times the cells that hold something.
ENCODED_VALUES, SHEET_CELLS, GROWTH = 50_000_000, 2_000_000, 10


class TooLargeError(ValueError):
    pass


def check(subject: object, amount: int, limit: int, unit: str, advice: str = "") -> None:
    if amount > limit:
        raise TooLargeError(
            f"{subject} is too large: it has {amount:,} {unit} or more, and the limit is {limit:,}"
            + (f"; {advice}" if advice else "")
        )


@contextmanager
def reading(path: object, kind: str) -> Iterator[None]:
    try:
        yield
    except TooLargeError:
        raise
    except Exception as error:  # Each library has errors of its own for a damaged file.
        raise ValueError(f"{path} cannot be read as {kind}: {error}") from error


@contextmanager
def archive(path: Path | BinaryIO) -> Iterator[ZipFile]:
    with ZipFile(path) as opened:
        size = sum(member.file_size for member in opened.infolist())
        check(opened.filename or "its detector", size, FILE_BYTES, "bytes when unpacked")
        yield opened
