"""Write a scored table as text, a workbook or Parquet, whole or not at all."""

import csv
import io
import math
import re
import sys
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from occbench.common.writing import replacing
from occbench.datasets import limits
from occbench.datasets.tables import parsing
from occbench.datasets.tables.table import Table

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767
FORMULA = r"^\s*[=+\-@]"
# These start like a formula, but hold nothing that could be run.
HARMLESS = r"(?i)^\s*[+-]+[\d\s.,'’%\p{Sc}]*(e[+-]?\d+|inf|infinity)?\s*$"
# What a spreadsheet can hold as a number: no leading zeros, and no long account numbers.
PLAIN_NUMBER = {mark: re.compile(rf"-?(0|[1-9][0-9]{{0,14}})([{mark}][0-9]+)?") for mark in ".,"}


def check_destination(out: Path, *inputs: object) -> None:
    if out.is_dir():
        raise ValueError(f"{out} is a folder; give --out the name of a file")
    for path in (Path(given) for given in inputs if isinstance(given, str | Path)):
        if out.exists() and path.exists() and out.samefile(path):
            raise ValueError(f"writing {out} would overwrite an input; give --out another name")


def write(
    blocks: Iterator[pa.Table], out: Path | None, source: Table, decimal: Callable[[], str]
) -> None:
    """Text keeps the source's separator and its ``decimal`` mark, which reading reveals."""
    if out is None:
        sys.stdout.flush()
        _write_text(blocks, sys.stdout.buffer, source.delimiter or ",", "utf_8", decimal)
        return
    if (suffix := out.suffix.lower()) not in SUFFIXES:
        raise ValueError(f"{out} must end in one of {', '.join(SUFFIXES)}")
    with replacing(out) as partial:
        if suffix == ".parquet":
            _write_parquet(blocks, partial)
        elif suffix == ".xlsx":
            _write_workbook(blocks, partial, decimal if source.delimiter else None)
        else:
            delimiter = source.delimiter or ","
            delimiter = {".tsv": "\t", ".csv": delimiter.replace("\t", ",")}.get(suffix, delimiter)
            # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
            encoding = "utf_8" if source.is_plain_utf8 else "utf_8_sig"
            with partial.open("wb") as file:
                _write_text(blocks, file, delimiter, encoding, decimal)


def _write_text(
    blocks: Iterator[pa.Table],
    file: BinaryIO,
    delimiter: str,
    encoding: str,
    decimal: Callable[[], str],
) -> None:
    mark = None
    for block in blocks:
        writer = csv.writer(text := io.StringIO(), delimiter=delimiter)
        if is_first := mark is None:
            mark = decimal()
            writer.writerow(_as_text(pa.array(block.column_names), mark))
        writer.writerows(zip(*(_as_text(column, mark) for column in block.columns), strict=True))
        file.write(text.getvalue().encode(encoding if is_first else "utf_8"))
    file.flush()


def _as_text(column: parsing.Cells, decimal: str | None) -> list[str]:
    text = parsing.text(column)
    if parsing.is_quantity(column):
        return pc.replace_substring(text, ".", decimal).to_pylist()
    if pa.types.is_timestamp(column.type):
        text = pc.replace_substring_regex(text, r"\.0+\b", "")
    is_risky = pc.and_not(
        pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, HARMLESS)
    )
    return pc.if_else(is_risky, pc.binary_join_element_wise("'", text, ""), text).to_pylist()


def _write_parquet(blocks: Iterator[pa.Table], path: Path) -> None:
    import pyarrow.parquet

    first = next(blocks)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for block in chain([first], blocks):
            writer.write_table(block)


def _write_workbook(
    blocks: Iterator[pa.Table], path: Path, decimal: Callable[[], str] | None
) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "remove_timezone": True, "tmpdir": path.parent}
    advice = "write a .csv or .parquet file instead"
    with xlsxwriter.Workbook(path, options) as workbook:
        sheet, line = workbook.add_worksheet("scores"), 0
        patterns = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}
        styles = {kind: workbook.add_format({"num_format": p}) for kind, p in patterns.items()}

        def write_cell(place: int, cell: Any, mark: str | None) -> None:
            if isinstance(cell, bool):
                sheet.write_boolean(line, place, cell)
            elif style := next((styles[kind] for kind in styles if isinstance(cell, kind)), None):
                sheet.write_datetime(line, place, cell, style)
            elif line and (number := _number(cell, mark)) is not None:
                sheet.write_number(line, place, number)
            elif cell not in (None, ""):
                limits.check("a cell", len(str(cell)), CELL_CHARACTERS, "characters", advice)
                sheet.write_string(line, place, str(cell))

        for block in blocks:
            limits.check("the workbook", block.num_columns, SHEET_COLUMNS, "columns", advice)
            limits.check("the workbook", (line or 1) + len(block), SHEET_ROWS, "rows", advice)
            mark = decimal() if decimal else None
            rows = zip(*(column.to_pylist() for column in block.columns), strict=True)
            for row in chain([] if line else [block.column_names], rows):
                for place, cell in enumerate(row):
                    write_cell(place, cell, mark)
                line += 1


def _number(cell: Any, mark: str | None) -> float | None:
    """A text file's numerals are numbers. Elsewhere, text that a number would alter is text."""
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None
    if not PLAIN_NUMBER[mark or "."].fullmatch(text := str(cell)):
        return None
    number = float(text.replace(",", "."))
    is_kept = mark or not isinstance(cell, str) or repr(number) in (text, f"{text}.0")
    return number if is_kept else None
