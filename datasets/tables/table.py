"""Open a user's table, in any format, as headings and blocks of cells."""

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from occbench.common.names import check_name
from occbench.datasets import limits
from occbench.datasets.spelling import canonical
from occbench.datasets.tables import parsing
from occbench.datasets.tables.layout import Row, find_table
from occbench.datasets.tables.parsing import Cells
from occbench.datasets.tables.text_file import TextFile

Source = Any  # A path, or a pandas DataFrame.

BLOCK_CELLS = 500_000


@dataclass(frozen=True)
class Block:
    columns: list[Cells]
    lines: NDArray[np.intp]
    """Where each row is in the file, counting from 1."""


@dataclass(frozen=True)
class Table:
    name: str
    headings: list[str]
    """As the file spells them."""
    blocks: Iterator[Block]
    """These can be read once."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about the reading. It grows as the blocks are read."""
    delimiter: str | None = None
    is_plain_utf8: bool = True

    @property
    def names(self) -> list[str]:
        return [heading.strip() or f"column {at}" for at, heading in enumerate(self.headings, 1)]

    def places(self, wanted: Iterable[str]) -> list[list[int]]:
        """For each name, the columns that have it: exactly or, if none does, in any spelling."""
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            exact.setdefault(name, []).append(place)
            loose.setdefault(canonical(name), []).append(place)
        return [exact.get(name) or loose.get(canonical(name), []) for name in wanted]

    def find(self, wanted: list[str]) -> list[int]:
        """Return the one column that has each name."""
        found = self.places(wanted)
        for name, places in zip(wanted, found, strict=True):
            if not places:
                others = [other for other in self.names if other not in wanted]
                check_name(f"column in {self.name} named", name, others)
            if len(places) > 1:
                raise ValueError(
                    f"{self.name} has {len(places)} columns named {name!r}; "
                    "give each its own heading"
                )
        return [places[0] for places in found]

    def whole(self) -> Block:
        blocks, rows = [], 0
        for block in self.blocks:
            blocks.append(block)
            rows += len(block.lines)
            limits.check(self.name, rows * len(self.headings), limits.VALUES, "cells")
        if not rows:
            raise ValueError(f"{self.name} has headings but no rows")
        columns = zip(*(block.columns for block in blocks), strict=True)
        lines = np.concatenate([block.lines for block in blocks])
        return Block([pa.chunked_array(parts) for parts in columns], lines)


def open_table(source: Source) -> Table:
    if not isinstance(source, str | PathLike):
        return _from_frame(source)
    path = Path(source)
    if path.is_dir():
        raise ValueError(f"{path} is a folder, not a table")
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    if not (size := path.stat().st_size):
        raise ValueError(f"{path} is empty")
    limits.check(path, size, limits.FILE_BYTES, "bytes")
    if (suffix := path.suffix.lower()) not in _READERS:
        raise ValueError(f"{path} is not a known kind of table; those end in {', '.join(_READERS)}")
    return _READERS[suffix](path)


def read_npz(path: Path) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Return X, and y if there is one."""
    _check_unpacked_size(path, "a NumPy .npz file")
    with _reading(path, "a NumPy .npz file"), np.load(path, allow_pickle=False) as arrays:
        names, X, y = list(arrays), arrays.get("X"), arrays.get("y")
    if X is None:
        raise ValueError(f"{path} has no array named X, only {', '.join(names)}")
    if X.ndim < 2 or X.dtype.kind not in "biuf":
        raise ValueError(
            f"X in {path} must be a matrix of numbers, not {X.dtype} of shape {X.shape}"
        )
    if y is not None and y.size != len(X):
        raise ValueError(f"{path} has {len(X):,} rows in X but {y.size:,} labels in y")
    return X, None if y is None else y.ravel()


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each library has errors of its own for a damaged file.
        raise ValueError(f"{path} cannot be read as {kind}: {error}") from error


def _check_unpacked_size(path: Path, kind: str) -> None:
    with _reading(path, kind), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.check(path, size, limits.FILE_BYTES, "bytes when unpacked")


def _block_rows(width: int) -> int:
    return max(BLOCK_CELLS // max(width, 1), 500)


def _from_columns(name: str, headings: list[str], columns: list[Any], count: int) -> Table:
    limits.check(name, len(headings), limits.COLUMNS, "columns")
    lines, size = np.arange(1, count + 1), _block_rows(len(headings))
    parts = (slice(start, start + size) for start in range(0, count, size))
    blocks = (Block([pa.array(column[part]) for column in columns], lines[part]) for part in parts)
    return Table(name, headings, blocks)


def _from_frame(frame: Any) -> Table:
    import pandas as pd

    frame = pd.DataFrame(frame)
    columns = [
        column.to_numpy()
        if isinstance(column.dtype, np.dtype) and column.dtype != object
        else parsing.from_values(column.astype(object).where(column.notna(), None).tolist())
        for _, column in frame.items()
    ]
    return _from_columns("the table", list(map(str, frame.columns)), columns, len(frame))


def _from_npz(path: Path) -> Table:
    X, y = read_npz(path)
    if X.ndim > 2:
        raise ValueError(f"X in {path} must have two dimensions to be a table, not {X.ndim}")
    limits.check(path, X.shape[1], limits.COLUMNS, "columns")
    named = {f"x{place}": column for place, column in enumerate(X.T.astype(np.float64))}
    named |= {} if y is None else {"y": y}
    return _from_columns(str(path), list(named), list(named.values()), len(X))


def _from_parquet(path: Path) -> Table:
    import pyarrow.parquet

    with _reading(path, "Parquet"):
        file = pyarrow.parquet.ParquetFile(path, pre_buffer=False)
    headings = file.schema_arrow.names
    limits.check(path, len(headings), limits.COLUMNS, "columns")

    def blocks() -> Iterator[Block]:
        done = 0
        with _reading(path, "Parquet"), file:
            for batch in file.iter_batches(_block_rows(len(headings))):
                yield Block(batch.columns, done + np.arange(1, len(batch) + 1))
                done += len(batch)

    return Table(str(path), headings, blocks())


def _from_workbook(path: Path) -> Table:
    from python_calamine import CalamineWorkbook

    _check_unpacked_size(path, "an xlsx workbook")
    limits.check(path, _declared_cells(path), limits.SHEET_CELLS, "cells, empty ones included,")
    with _reading(path, "an xlsx workbook"), CalamineWorkbook.from_path(path) as workbook:
        sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in workbook.sheet_names
        ]
        largest = max(sheet.height * sheet.width for sheet in sheets)
        sheet = next(sheet for sheet in sheets if 10 * sheet.height * sheet.width >= largest)
        values = sheet.to_python(skip_empty_area=True)
    notes = [f"Read the sheet {sheet.name!r}, one of {len(sheets)}."] if len(sheets) > 1 else []
    first_line = 1 + (sheet.start[0] if sheet.start else 0)
    whole = ([int(c) if type(c) is float and c.is_integer() else c for c in row] for row in values)
    rows = (Row(line, row) for line, row in enumerate(whole, first_line))
    headings, body = find_table(str(path), rows, notes)
    # In one block, so that a column has one type throughout.
    return Table(str(path), headings, _blocks(body, len(values), parsing.from_values), notes)


def _declared_cells(path: Path) -> int:
    """The area of a workbook's sheets, which one stray cell in a far corner can make vast."""
    area = 0
    with _reading(path, "an xlsx workbook"), zipfile.ZipFile(path) as archive:
        for name in filter(re.compile(r"xl/worksheets/[^/]+$").match, archive.namelist()):
            with archive.open(name) as sheet:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if corner:
                letters = enumerate(reversed(corner[1]))
                area += int(corner[2]) * sum((letter - 64) * 26**at for at, letter in letters)
    return area


def _from_text(path: Path) -> Table:
    text = TextFile.of(path)
    notes = [] if text.encoding.startswith("utf_8") else [f"Read the text as {text.encoding}."]
    headings, body = find_table(str(path), text.rows(), notes)
    blocks = _blocks(body, _block_rows(len(headings)), lambda column: pa.array(column, pa.string()))
    return Table(str(path), headings, blocks, notes, text.delimiter, text.encoding == "utf_8")


def _blocks(rows: Iterator[Row], size: int, convert: Callable[[Any], Cells]) -> Iterator[Block]:
    while batch := list(islice(rows, size)):
        columns = zip(*(row.cells for row in batch), strict=True)
        yield Block(list(map(convert, columns)), np.array([row.line for row in batch]))


_READERS: dict[str, Callable[[Path], Table]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".data"], _from_text),
    **dict.fromkeys([".xlsx", ".xlsm"], _from_workbook),
    **dict.fromkeys([".parquet", ".pq"], _from_parquet),
    ".npz": _from_npz,
}
