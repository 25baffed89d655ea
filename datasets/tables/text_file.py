"""Find a text file's separator and first rows, and have Arrow read the rest."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from occbench.datasets.tables import layout, parsing, units
from occbench.datasets.tables.headings import Row, are_expected, are_positions, count_among
from occbench.datasets.tables.layout import Layout
from occbench.datasets.tables.table import Block
from occbench.datasets.tables.text_lines import Text, split_lines

DELIMITERS = [",", ";", "\t", "|"]
SPACED_NUMBER = re.compile(r'\n.*(\d"? | [-+."]*\d)')
SPACED_UNIT = re.compile(r'\d (1/|[^\d"+.-])')
BINARY = re.compile(r".?\0|.{,7}[\x01-\x08]")
INFLUX_ANNOTATION = re.compile(r"(?m)^#(group|datatype|default|constant|timezone)[, ].*")
NUMBERED = re.compile(r"#\w*\d\w*\s")  # Such as #1 or #A7.
LINE_END = r"(?:\r\n?|\n|\Z)"
SAMPLE_CHARACTERS = 2**16


class TextFile:
    """With ``expected`` headings it is a live stream, and does not wait for a full sample."""

    def __init__(self, path: Path, expected: Collection[str] = ()) -> None:
        source, text = Text(path, is_live=bool(expected)), ""
        self.name, self._parts, self._is_live = source.name, iter(source), bool(expected)
        for part in self._parts:
            text += part
            top = [*islice(split_lines(text), layout.SAMPLE_ROWS)]
            if len(top) == layout.SAMPLE_ROWS:
                break
            if expected and (_delimiter_between(expected, top) or are_positions(expected)):
                self._find_dialect(text, expected)
                if self.sample and layout.has_begun(self.sample, expected):
                    break
        self._find_dialect(text, expected)
        self.is_plain_utf8 = source.encoding.startswith("utf-8") and text[:1] != "\ufeff"
        self.notes = (
            [] if source.encoding[:5] == "utf-8" else [f"Read the text as {source.encoding}."]
        )

    def _find_dialect(self, text: str, expected: Collection[str]) -> None:
        if BINARY.match(text):
            raise ValueError(
                f"{self.name} is binary, or UTF-16 without its mark; save it as UTF-8 text"
            )
        if (text := text.removeprefix("\ufeff")).startswith('{"'):
            raise ValueError(f"{self.name} holds JSON, which is read only from a .jsonl file")
        top = [*islice(split_lines(text), layout.SAMPLE_ROWS // 2)]
        self._is_annotated = any(map(INFLUX_ANNOTATION.match, top))
        below = [line for line in top[1:] if line.strip()]
        self._is_numbered = sum(bool(NUMBERED.match(line)) for line in below) > len(below) / 2
        data = [line for line in top if not self._is_comment(line)]
        sample = "\n".join(re.sub(" +", " ", line.strip(" \r\n")) for line in data)
        self.delimiter = _delimiter_between(expected, top) or _detect_delimiter(sample)
        self._is_padded = f'{self.delimiter} "' in sample
        is_aligned = data and len(top[0][1:].split()) == len(data[0].split())
        if self.delimiter == " " and is_aligned and self._is_comment(top[0]):
            text = text[1:]  # NumPy writes headings as a comment.
        self._comments, self._n_lines = list[int](), 0
        self._text, self.sample, line = self._cleaned(text), list[Row](), 1
        rows = csv.reader(
            islice(split_lines(self._text), 10 * layout.SAMPLE_ROWS), delimiter=self.delimiter
        )
        try:
            for cells in islice(rows, layout.SAMPLE_ROWS):
                if layout.is_filled(cells):
                    self.sample.append(Row(line, cells))
                line = rows.line_num + 1
        except csv.Error:
            raise self._unclosed(line) from None

    def blocks(self, found: Layout) -> Iterator[Block]:
        """The rows below the headings. Those of another width go to ``found`` to be judged."""
        # Arrow would let a stray quotation mark swallow rows, so it gets only whole records.
        edge = rf"{re.escape(self.delimiter)}\r\n"
        quoted = rf'(?<![^{edge}])"(?:[^"]++|"")*+'
        cells = rf'(?:[^"\r\n]++|{quoted}"(?![^{edge}])|(?<=[^{edge}])")*+'
        record, unclosed = re.compile(f"({cells}){LINE_END}"), re.compile(cells + quoted)
        records = re.compile(f"(?:{cells}{LINE_END})*+")
        text, line = "", found.first_line
        head = "".join(islice(split_lines(self._text), line - 1, None))
        for part in chain([head], map(self._cleaned, self._parts)):
            text += part
            while text:
                whole = records.match(text) if '"' in text else None
                body, text = (whole[0], text[whole.end() :]) if whole else (text, "")
                if body.strip("\r\n"):
                    yield self._parsed(body, line, record, found)
                line += _count_lines(body)
                if not text or self._may_close(text, unclosed, len(found.headings)):
                    break
                self._skip(self._unclosed(line))
                text, line = text[len(next(split_lines(text))) :], line + 1
        if _count_lines(text):
            self._skip(self._unclosed(line))
        elif text:
            self.notes.append(layout.unfinished_note(line))
        if lines := self._comments:
            self.notes.append(f"Skipped {len(lines):,} comment(s), the first on line {lines[0]}.")

    def _may_close(self, text: str, unclosed: re.Pattern[str], width: int) -> bool:
        """A stream cannot wait to see, so there a whole row after the mark shows it to be stray."""
        if len(text) > csv.field_size_limit() or not unclosed.fullmatch(text):
            return False
        later = islice(split_lines(text), 1, None)
        return not (self._is_live and any(e.count(self.delimiter) == width - 1 for e in later))

    def _skip(self, fault: ValueError) -> None:
        """A faulty line stops a file, which can be corrected. A stream must go on."""
        if not self._is_live:
            raise fault
        self.notes.append(f"Skipped a line: {str(fault).partition(';')[0]}.")

    def _parsed(self, text: str, line: int, record: re.Pattern[str], found: Layout) -> Block:
        names, ragged = list(map(str, range(len(found.headings)))), set[str]()

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            ragged.add(row.text)
            return "skip"

        data = f"\n{text}".encode(errors="replace")
        table = pyarrow.csv.read_csv(
            io.BytesIO(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=2 * len(data), column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter, newlines_in_values=True, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        columns = [column.combine_chunks() for column in table.columns]
        if not ragged and len(table) == _count_lines(text):
            return Block(columns, line + np.arange(len(table)))
        lines = []
        for each in record.finditer(text):
            if each[1] in ragged:
                row = Row(line, next(csv.reader([each[1]], delimiter=self.delimiter)))
                try:
                    found.check_ragged(row, is_ended=each[0] != each[1])
                except ValueError as fault:
                    self._skip(fault)
            elif each[1]:
                lines.append(line)
            line += _count_lines(each[0])
        return Block(columns, np.array(lines, int))

    def _cleaned(self, text: str) -> str:
        """Take out comments and padding, and leave each line where it is."""
        if self.delimiter == " ":
            lines = []
            for line in split_lines(text):
                self._n_lines += 1
                end = "\n" if line[-1] in "\r\n" else ""
                if self._is_comment(line):
                    self._comments.append(self._n_lines)
                    line = ""
                lines.append(" ".join(line.split()) + end)
            return "".join(lines)
        text = INFLUX_ANNOTATION.sub("", text) if self._is_annotated else text
        return re.sub(f'(?m)(^|[{self.delimiter}]) +"', r'\1"', text) if self._is_padded else text

    def _is_comment(self, line: str) -> bool:
        """Where most rows start with a number such as #1, those are data."""
        return line[:1] == "#" and not (self._is_numbered and NUMBERED.match(line))

    def _unclosed(self, line: int) -> ValueError:
        return ValueError(
            f"{self.name}, line {line}, has a quotation mark that is not closed properly"
        )


def _count_lines(text: str) -> int:
    return text.count("\n") + ("\r" in text and text.count("\r") - text.count("\r\n"))


def _detect_delimiter(sample: str) -> str:
    import clevercsv

    # CleverCSV's time grows with the square of a word's length.
    sample = re.sub(r'[^\s,;|"]{100,}', "word", sample[:SAMPLE_CHARACTERS].replace("\0", ""))
    delimiters = DELIMITERS + [" "] * bool(SPACED_NUMBER.search(sample) and not _has_units(sample))
    dialect = clevercsv.Detector().detect(sample, delimiters=delimiters, method="consistency")
    return (dialect and dialect.delimiter) or ","


def _has_units(sample: str) -> bool:
    """Whether the spaces beside numbers are those in "3 kW", and so separate no cells."""
    rows = (re.split("[,;|\t]", line) for line in sample.splitlines() if SPACED_UNIT.search(line))
    columns = map(parsing.from_values, zip_longest(*rows, fillvalue=""))
    found = (
        (unit, rows) for cells in columns for unit, rows in parsing.numbers(cells).units.items()
    )
    # A single capital may be a grade.
    return any(
        rows.mean() > 1 / 2 and not re.fullmatch("[A-Z]", unit) and units.is_known(unit)
        for unit, rows in found
    )


def _delimiter_between(headings: Collection[str], lines: list[str]) -> str | None:
    """The delimiter that splits a line into these headings, once a line has followed that one."""
    if not headings:
        return None
    earlier = [line.lstrip("\ufeff#") for line in lines if line.strip()][:-1]

    splits = (
        (delimiter, list(map("".join, re.findall(rf' *"([^"]*)"|([^{delimiter}]+)', line))))
        for delimiter in [*DELIMITERS, " "]
        for line in earlier
    )
    best, cells = max(splits, key=lambda split: count_among(split[1], headings), default=("", []))
    return best if are_expected(cells, headings) else None
