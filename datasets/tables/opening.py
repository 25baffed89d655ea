"""Open a user's table, in any format, as headings and blocks of cells."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from occbench.common.arrays import tiles
from occbench.common.lists import are_paths, as_list
from occbench.datasets import limits
from occbench.datasets.in_memory import as_frame, is_pair, pair_labels
from occbench.datasets.spelling import canonical, natural_order, some
from occbench.datasets.tables import arff, arrays, frames, json_lines, parsing, units, workbook
from occbench.datasets.tables.headings import are_positions
from occbench.datasets.tables.layout import INFLUX_HEADINGS, SAMPLE_ROWS, find_table, is_filled
from occbench.datasets.tables.table import Block, Table, block_rows
from occbench.datasets.tables.text_file import TextFile
from occbench.datasets.tables.text_lines import is_pipe

Source = Any  # A file, a folder or a list of them; a DataFrame, an array, (X, y) or a record.

HIDDEN = re.compile(r"(^|/)(\.|__|~\$)")
PROSE = re.compile(r"(^|/)(readme|licen[cs]e)", re.IGNORECASE)


def open_table(source: Source, expected: Collection[str] = ()) -> Table:
    """A pipe is read live if the names of some of its columns are ``expected``."""
    if isinstance(source, Table):
        return source
    if is_pair(source):
        return _from_pair(*source)
    if not are_paths(source):
        return _from_frame(source)
    given, notes = as_list(source), list[str]()
    paths = [file for path in map(Path, given) for file in _tables_in(path, notes) or [path]]
    name = str(given[0]) + f" and {len(given) - 1} more" * (len(given) > 1)
    if not paths[1:]:
        table = _open_file(paths[0], expected)
    elif all(path.is_file() and _suffix(path) in json_lines.SUFFIXES for path in paths):
        table = replace(_from_json_lines(*paths), name=name)
    else:
        table = _joined(name, paths)
    table.notes.extend(notes)
    return table


def files_in(folder: Path) -> list[Path]:
    """The files in and below a folder that may be tables, in the order of their names."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in _READERS)
    shown = (path for path in found if not HIDDEN.search(path.relative_to(folder).as_posix()))
    return sorted(filter(Path.is_file, shown), key=natural_order)


def _tables_in(folder: Path, notes: list[str]) -> list[Path]:
    """A file that is named like a README or a licence counts only if it has the others' columns."""
    paths = files_in(folder)
    doubtful = {path for path in paths if PROSE.search(path.relative_to(folder).as_posix())}
    if not doubtful or not (others := [path for path in paths if path not in doubtful]):
        return paths
    names = _open_file(others[0]).names
    prose = [path for path in paths if path in doubtful and not _has_columns(path, names)]
    notes.extend(f"Skipped {path}, which lacks the other files' columns." for path in prose)
    return [path for path in paths if path not in prose]


def _has_columns(path: Path, names: list[str]) -> bool:
    try:
        return all(_open_file(path).places(names))
    except ValueError:
        return False


def _suffix(path: Path) -> str:
    return Path(re.sub(r"(\.(arff|jsonl|ndjson))\.gz$", r"\1", path.name.lower())).suffix


def _open_file(path: Path, expected: Collection[str] = ()) -> Table:
    if is_pipe(path):
        return _from_text(path, expected)
    if not path.exists():
        raise ValueError(f"there is no file {path}")
    if path.is_dir() or not path.stat().st_size:
        raise ValueError(f"{path} holds no tables" if path.is_dir() else f"{path} is empty")
    limits.check(path, path.stat().st_size, limits.FILE_BYTES, "bytes")
    if (suffix := _suffix(path)) not in _READERS:
        raise ValueError(f"{path} is not a known kind of table; those end in {', '.join(_READERS)}")
    return _READERS[suffix](path)


def _joined(name: str, paths: list[Path]) -> Table:
    """One file's rows after another's, in the first's columns and any that the last gained."""
    first, last = _open_file(paths[0]), _open_file(paths[-1])
    gained = [each for each in last.names if not first.has(each)]
    if are_positions(last.names) or "anomaly_score" in gained:  # Shifted columns, or scored copies.
        gained = []
    notes = [f"Joined {len(paths):,} files, from {first.name} to {last.name}."]
    if gained:
        notes.append(f"Only later files have {some(gained)}, which is empty in the others.")
    all_units = {n: last.units[n] for n in gained if n in last.units} | dict(first.units)
    whole = replace(first, headings=[*first.headings, *gained], units=all_units)

    def blocks() -> Iterator[Block]:
        for table in chain([first], map(_open_file, paths[1:-1]), [last]):
            if extra := [each for each in table.names if not whole.has(each)]:
                raise ValueError(
                    f"{table.name} has a column {extra[0]!r}, which {first.name} lacks"
                )
            found = [*table.find(first.names), *table.places(gained)]
            for column, unit in table.units.items():
                if not units.are_same(unit, usual := whole.units.get(whole.spell(column), unit)):
                    raise ValueError(
                        f"{column!r} is in {usual} in {first.name}, but in {unit} in {table.name}"
                    )
            is_alike = table.names == whole.names
            for block in table.blocks:
                empty = pa.nulls(len(block.lines), pa.string())
                columns = (table.cells(block, at) if at else empty for at in found)
                lines = block.lines.astype(str).astype(object) + f" of {table.name}"
                yield Block(block.columns if is_alike else list(columns), lines)
            notes.extend(f"In {table.name}: {note}" for note in table.notes)

    return replace(whole, name=name, blocks=blocks(), notes=notes)


def _from_columns(name: str, headings: Iterable[Any], columns: list[Any], **facts: Any) -> Table:
    lines, size = np.arange(len(columns[0]) if columns else 0) + 1, block_rows(len(columns))
    parts = tiles(len(lines), size)
    blocks = (Block([pa.array(column[part]) for column in columns], lines[part]) for part in parts)
    return Table(name, list(map(str, headings)), blocks, **facts)


def _from_frame(data: Any) -> Table:
    is_record = isinstance(data, Mapping) and all(map(pd.api.types.is_scalar, data.values()))
    is_row = isinstance(data, pd.Series) and data.index.inferred_type == "string"
    if is_record or is_row:  # Making a frame would take longer than scoring it.
        cells = [parsing.from_values([None if pd.isna(cell) else cell]) for _, cell in data.items()]
        blocks = iter([Block(cells, np.ones(1, int))] if cells else [])
        return Table("the record", list(map(str, data.keys())), blocks)
    try:
        frame = as_frame(data)
    except (TypeError, ValueError) as error:
        raise ValueError(f"this {type(data).__name__} cannot be read as a table: {error}") from None
    levels, columns = frames.read_frame(frame)
    is_array = not (levels or hasattr(data, "columns")) and isinstance(frame.columns, pd.RangeIndex)
    headings = [*(level.heading for level in levels), *frame.columns]
    origin = "array" if is_array else "table"
    table = _from_columns("the table", headings, columns, is_array=is_array, origin=origin)
    return _indexed(table, levels)


def _indexed(table: Table, levels: list[frames.Level]) -> Table:
    """Mark the first columns as the levels of an index."""
    names = dict(zip(table.names, levels, strict=False))
    row_ids = tuple(name for name, level in names.items() if level.is_row_id)
    return replace(table, index=tuple(names), is_frame=True, row_ids=row_ids)


def _from_pair(X: Any, y: Any) -> Table:
    frame = as_frame(X)
    label = label_among(frame.columns)
    table = _from_frame(frame.assign(**{label: pair_labels(X, y)}))
    is_array = not hasattr(X, "columns")
    return replace(table, label=label, is_array=is_array, origin="array" if is_array else "pair")


def label_among(headings: Iterable[Any]) -> str:
    """A heading for a pair's ``y`` that is none of these."""
    taken, label = set(map(canonical, headings)), "y"
    while label in taken:
        label += "_"
    return label


def _from_arrays(path: Path) -> Table:
    X, y = arrays.load(path)
    if X.ndim > 2:
        raise ValueError(f"X in {path} must have two dimensions to be a table, not {X.ndim}")
    limits.check(path, X.shape[1], limits.COLUMNS, "columns")
    named = {f"x{place}": column for place, column in enumerate(X.T.astype(np.float64))}
    named |= {} if y is None else {"y": y}
    label = None if y is None else "y"
    return _from_columns(str(path), named, list(named.values()), label=label, origin="array")


def _from_arff(path: Path) -> Table:
    return _from_columns(str(path), *arff.read_columns(path))


def _from_json_lines(*paths: Path) -> Table:
    """Any line may lack a key, so several files are read as one."""
    records, lines, notes = [], list[Any](), list[str]()
    for path in paths:
        for number, record in json_lines.read_records(path, notes):
            records.append(record)
            lines.append(f"{number} of {path}" if paths[1:] else number)
    records = json_lines.in_one_spelling(records)
    if not (keys := list(dict.fromkeys(chain.from_iterable(records)))):
        raise ValueError(f"{paths[0]} is empty")
    limits.check(paths[0], len(keys) * len(records), limits.VALUES, "cells")
    with limits.reading(paths[0], "JSON Lines"):
        columns = [parsing.from_values([record.get(key) for record in records]) for key in keys]
    blocks = Block(columns, np.array(lines, object if paths[1:] else int)).parts(
        block_rows(len(keys))
    )
    return Table(str(paths[0]), keys, blocks, notes, omits_empty_cells=True)


def _from_parquet(path: Path) -> Table:
    file = frames.ParquetFile(path)
    headings = [*(level.heading for level in file.levels), *file.headings]

    def blocks() -> Iterator[Block]:
        done = 0
        for columns in file.batches(block_rows(len(headings))):
            yield Block(columns, done + np.arange(1, len(columns[0]) + 1))
            done += len(columns[0])

    return _indexed(Table(str(path), headings, blocks(), declared_rows=file.n_rows), file.levels)


def _from_workbook(path: Path) -> Table:
    rows, notes = workbook.read_sheet(path)
    found = find_table(str(path), [r for r in rows if is_filled(r.cells)][:SAMPLE_ROWS], notes)
    body = {
        row.line: row.cells[: len(found.headings)] for row in rows if row.line >= found.first_line
    }
    text = [pa.array(list(map(str, cells))) for cells in zip(*body.values(), strict=True)]
    lines = [
        at for block in found.data([Block(text, np.array([*body], int))]) for at in block.lines
    ]
    # Only the rows that are data decide a column's type.
    columns = list(map(parsing.from_values, zip(*map(body.get, lines), strict=True)))
    blocks = Block(columns, np.array(lines)).parts(block_rows(len(columns)))
    return Table(str(path), found.headings, blocks, notes, units=found.units)


def _from_text(path: Path, expected: Collection[str] = ()) -> Table:
    text = TextFile(path, expected)
    found = find_table(text.name, text.sample, text.notes, expected)
    return Table(
        text.name,
        found.headings,
        found.data(text.blocks(found)),
        text.notes,
        text.delimiter.replace(" ", "\t"),  # For writing: spaces cannot show an empty cell.
        text.is_plain_utf8,
        row_ids=tuple(found.headings[1:3]) if found.headings[:3] == INFLUX_HEADINGS else (),
        units=found.units,
        is_live=bool(expected),
    )


_READERS: dict[str, Callable[[Path], Table]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".data", ".dat", ".gz"], _from_text),
    **dict.fromkeys([".xlsx", ".xlsm"], _from_workbook),
    **dict.fromkeys([".parquet", ".pq"], _from_parquet),
    **dict.fromkeys([".npz", ".mat"], _from_arrays),
    **dict.fromkeys(json_lines.SUFFIXES, _from_json_lines),
    ".arff": _from_arff,
}
