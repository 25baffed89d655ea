"""Write a scored table as text, a workbook or Parquet, over nothing but an earlier one."""

import math
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from datetime import date, datetime, time
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from occbench.common.spreadsheets import escaped
from occbench.common.writing import check_replaceable, replacing
from occbench.datasets import limits
from occbench.datasets.heading_line import heading_line
from occbench.datasets.images.folders import holds_photos
from occbench.datasets.tables import parsing
from occbench.datasets.tables.opening import files_in
from occbench.datasets.tables.table import BLOCK_CELLS, Block, Table

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767
# What a spreadsheet can hold as a number: no leading zeros, and no long account numbers.
PLAIN_NUMBER = {mark: re.compile(rf"-?(0|[1-9][0-9]{{0,14}})([{mark}][0-9]+)?") for mark in ".,"}


SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
KIND, REPORT_KIND = "a table of scores", "a report of alarms"
_ADDED = re.compile(
    r"(^|\W)anomaly_score\Wis_anomaly"
    r"(\W(anomaly_rank|incident_number|moved|explanation|nearest_kernel|heat_map))*\Z"
)


def _headings(table: Table, added: list[str]) -> list[str]:
    """A column with one of the new names may hold the true labels, so it is renamed, not lost."""
    kept = list(table.headings if any(table.headings) else table.names)
    for place, heading in enumerate(table.headings):
        if heading.strip() in added:
            while kept[place].strip() in added or kept.count(kept[place]) > 1:
                kept[place] = f"input_{kept[place].strip()}"
            warnings.warn(f"The input's column {heading!r} is now {kept[place]!r}.", stacklevel=2)
    return kept + added


def write(
    scored: Iterator[tuple[Block, Mapping[str, Any]]],
    out: Path | None,
    source: Table,
    decimal: Callable[[], str],
) -> None:
    """Text keeps the source's separator and its ``decimal`` mark, which reading reveals."""
    blocks = _joined(scored, source)
    delimiter = source.delimiter or ","
    if out is None:
        stdout = sys.stdout
        stdout.flush()
        with redirect_stdout(sys.stderr):  # A plug-in may print while it scores.
            _write_text(blocks, stdout.buffer, delimiter, "utf_8", decimal)
        return
    if (suffix := out.suffix.lower()) in (".parquet", ".xlsx"):
        with replacing(out, is_scored_table, KIND) as partial:
            if suffix == ".parquet":
                _write_parquet(blocks, partial)
            else:
                _write_workbook(blocks, partial, decimal if source.delimiter else None)
        return
    delimiter = {".tsv": "\t", ".csv": delimiter.replace("\t", ",")}.get(suffix, delimiter)
    # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
    encoding = "utf_8" if source.is_plain_utf8 else "utf_8_sig"
    with ExitStack() as files:
        with replacing(out, is_scored_table, KIND) as partial:
            file = files.enter_context(partial.open("wb"))
            _write_text(
                islice(blocks, 1) if source.is_live else blocks, file, delimiter, encoding, decimal
            )
        # A stream's file takes its name with the first verdict, so that a kill loses none.
        _write_text(blocks, file, delimiter, encoding, decimal, has_begun=True)


def _joined(scored: Iterator[tuple[Block, Mapping[str, Any]]], source: Table) -> Iterator[pa.Table]:
    headings: list[str] = []
    for block, verdicts in scored:
        headings = headings or _headings(source, list(verdicts))
        added = [pa.array(c, pa.string() if c.dtype == object else None) for c in verdicts.values()]
        cells = block.columns or [pa.array([], pa.string())] * len(source.headings)
        whole, size = pa.table([*cells, *added], headings), 1 + BLOCK_CELLS // len(headings)
        yield from (whole.slice(start, size) for start in range(0, len(whole) or 1, size))


def _write_text(
    blocks: Iterator[pa.Table],
    file: BinaryIO,
    delimiter: str,
    encoding: str,
    decimal: Callable[[], str],
    has_begun: bool = False,
) -> None:
    mark = decimal() if has_begun else None
    for block in blocks:
        heading = []
        if is_first := mark is None:
            mark = decimal()
            heading = [
                delimiter.join(_as_text(pa.array(block.column_names), mark, delimiter).to_pylist())
            ]
        cells = (_as_text(column, mark, delimiter) for column in block.columns)
        lines = [*heading, *pc.binary_join_element_wise(*cells, delimiter).to_pylist(), ""]
        data = memoryview("\r\n".join(lines).encode(encoding if is_first else "utf_8"))
        while data:  # An unbuffered file may take only a part, and fail on the rest.
            data = data[file.write(data) :]
        file.flush()  # Whoever reads a stream's verdicts is waiting for them.


def _as_text(column: parsing.Cells, decimal: str | None, delimiter: str) -> parsing.Cells:
    """Escaped for a spreadsheet, and quoted as `csv` would."""
    text = parsing.text(column)
    if parsing.is_quantity(column):
        text = pc.replace_substring(text, ".", decimal)
    elif parsing.are_plain_numbers(column) and not _has_nan(text):
        return text
    elif pa.types.is_timestamp(column.type):
        text = pc.replace_substring_regex(text, r"\.0+\b", "")
    else:
        text = escaped(text)
    needs_quotes = pc.match_substring_regex(text, f'["\r\n{delimiter}]')
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, text)


def _has_nan(text: parsing.Cells) -> bool:
    """Arrow reads -nan(a) as a number, and a spreadsheet as a formula."""
    return any(pc.any(pc.match_substring(text, letter)).as_py() for letter in "nN")


def _write_parquet(blocks: Iterator[pa.Table], path: Path) -> None:
    import pyarrow.parquet

    first, names = next(blocks), list[str]()
    for place, name in enumerate(first.column_names, 1):  # Its readers need distinct names.
        names.append(name if name and name not in names else f"{name or 'column'} {place}")
    schema = first.rename_columns(names).schema
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for block in chain([first], blocks):
            try:  # Several files may not agree on a column's type.
                writer.write_table(block.rename_columns(names).cast(schema))
            except pa.ArrowException as error:
                raise ValueError(
                    f"the files' columns differ in type; write a .csv file ({error})"
                ) from error


def _write_workbook(
    blocks: Iterator[pa.Table], path: Path, decimal: Callable[[], str] | None
) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "remove_timezone": True, "tmpdir": path.parent}
    advice = "write a .csv or .parquet file instead"
    with _as_os_error(), xlsxwriter.Workbook(path, options) as workbook:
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


@contextmanager
def _as_os_error() -> Iterator[None]:
    """XlsxWriter wraps a full disk in an error of its own."""
    from xlsxwriter.exceptions import FileCreateError

    try:
        yield
    except FileCreateError as error:
        raise error.args[0] from None


def _number(cell: Any, mark: str | None) -> float | None:
    """A text file's numerals are numbers. Elsewhere, text that a number would alter is text."""
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None
    if not PLAIN_NUMBER[mark or "."].fullmatch(text := str(cell)):
        return None
    number = float(text.replace(",", "."))
    is_kept = mark or not isinstance(cell, str) or repr(number) in (text, f"{text}.0")
    return number if is_kept else None


def check_destination(out: Path | None, *inputs: Any) -> None:
    if out is None:
        return
    check_replaceable(out, is_scored_table, KIND, files_among(*inputs))
    if out.suffix.lower() not in SUFFIXES:
        raise ValueError(f"{out} must end in one of {', '.join(SUFFIXES)}")


def report_path(out: Path | None, *inputs: Any) -> Path:
    """The page goes beside the scores, under their name."""
    path = (out or Path("scores.csv")).with_suffix(".html")
    check_replaceable(path, is_incident_page, REPORT_KIND, files_among(*inputs))
    return path


def is_incident_page(path: Path) -> bool:
    return b'<section class="conclusion" aria-label="Alarms">' in path.read_bytes()


def files_among(*inputs: Any) -> Iterator[Path]:
    for given in inputs:
        if isinstance(given, list | tuple):
            yield from files_among(*given)
        elif isinstance(given, str | PathLike):
            path = Path(given)
            yield path
            yield from () if holds_photos(path) else files_in(path)


def is_scored_table(path: Path) -> bool:
    """Its last columns are the ones that scoring adds. A column after them is someone's work."""
    return bool(added_columns(path))


def added_columns(path: Path) -> list[str]:
    found = _ADDED.search(heading_line(path))
    return re.findall(r"\w+", found[0]) if found else []
