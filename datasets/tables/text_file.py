"""Split text into rows of cells."""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import chain, zip_longest
from pathlib import Path

from occbench.datasets import limits
from occbench.datasets.tables import parsing, units
from occbench.datasets.tables.headings import Row, are_expected, are_positions, count_among
from occbench.datasets.tables.layout import PAUSE, unfinished_note
from occbench.datasets.tables.text_lines import Lines

DELIMITERS = [",", ";", "\t", "|"]
SPACED_NUMBER = re.compile(r'\n.*(\d"? | [-+."]*\d)')
SPACED_UNIT = re.compile(r'\d (1/|[^\d"+.-])')
BINARY = re.compile(r".?\0|.{,7}[\x01-\x08]")
INFLUX_ANNOTATION = re.compile(r"#(group|datatype|default|constant|timezone)[, ]")
NUMBERED = re.compile(r"#\w*\d\w*\s")  # Such as #1 or #A7.
SAMPLE_CHARACTERS, SAMPLE_LINES = 2**16, 50


class TextFile:
    """With ``expected`` headings it is a live stream, and does not wait for a full sample."""

    def __init__(self, path: Path, expected: Collection[str] = ()) -> None:
        self.source = Lines(path, is_live=bool(expected))
        self.name, lines = self.source.name, iter(self.source)
        top, delimiter = list[str](), None
        for line in lines:
            top.append(line)
            if len(top) == SAMPLE_LINES:
                break
            if self._is_caught_up(len(top)):
                delimiter = _delimiter_between(expected, top)
                if delimiter or (are_positions(expected) and line.strip() and line[0] != "#"):
                    break
        if BINARY.match(top[0]):
            raise ValueError(
                f"{self.name} is binary, or UTF-16 without its mark; save it as UTF-8 text"
            )
        encoding = self.source.encoding
        self.is_plain_utf8 = encoding.startswith("utf-8") and top[0][:1] != "\ufeff"
        top[0] = top[0].removeprefix("\ufeff")
        if top[0].startswith('{"'):
            raise ValueError(f"{self.name} holds JSON, which is read only from a .jsonl file")
        self._lines = chain(top, lines)
        self.notes = [] if encoding.startswith("utf-8") else [f"Read the text as {encoding}."]
        self._is_annotated = any(map(INFLUX_ANNOTATION.match, top))
        below = [line for line in top[1:] if line.strip()]
        self._is_numbered = sum(bool(NUMBERED.match(line)) for line in below) > len(below) / 2
        data = [line for line in top if not self._is_comment(line)]
        sample = "\n".join(re.sub(" +", " ", line.strip(" \r\n")) for line in data)
        self.delimiter = delimiter or _detect_delimiter(sample)
        self._is_padded = f'{self.delimiter} "' in sample
        is_aligned = data and len(top[0][1:].split()) == len(data[0].split())
        if self.delimiter == " " and is_aligned and self._is_comment(top[0]):
            top[0] = top[0].removeprefix("#")  # NumPy writes headings as a comment.

    def rows(self) -> Iterator[Row]:
        """A live stream's rows are followed by `PAUSE` whenever no more have arrived."""
        text: Iterator[str] = self._lines
        if self.delimiter == " ":
            text = self._single_spaced(text)
        elif self._is_annotated:
            text = ("" if INFLUX_ANNOTATION.match(line) else line for line in text)
        padded, line = self._is_padded, 1
        reader = csv.reader(text, delimiter=self.delimiter, skipinitialspace=padded, strict=True)
        try:
            for cells in reader:
                limits.check(self.name, len(cells), limits.COLUMNS, "columns")
                yield Row(line, cells, line <= self.source.n_arrived)
                line = reader.line_num + 1
                if self._is_caught_up(reader.line_num):
                    yield PAUSE
        except csv.Error as error:
            if line <= max(self.source.n_arrived, 1) or str(error) != "unexpected end of data":
                raise ValueError(
                    f"{self.name}, line {line}, has a quotation mark that is not closed properly, "
                    f"or a cell that is too long ({error})"
                ) from error
            self.notes.append(unfinished_note(line))

    def _is_comment(self, line: str) -> bool:
        """Where most rows start with a number such as #1, those are data."""
        return line[:1] == "#" and not (self._is_numbered and NUMBERED.match(line))

    def _single_spaced(self, lines: Iterator[str]) -> Iterator[str]:
        n_comments, first = 0, 0
        for number, line in enumerate(lines, 1):
            if is_comment := self._is_comment(line):
                n_comments, first = n_comments + 1, first or number
            yield "" if is_comment else " ".join(line.split())
        if n_comments:
            self.notes.append(f"Skipped {n_comments:,} comment(s), the first on line {first}.")

    def _is_caught_up(self, n_read: int) -> bool:
        return self.source.is_live and n_read == self.source.n_arrived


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
    return any(units.is_known(unit) for unit in map(parsing.unit_evidence, columns) if unit)


def _delimiter_between(headings: Collection[str], lines: list[str]) -> str | None:
    """The delimiter that splits a line into these headings, once a line has followed that one."""
    earlier = [line.lstrip("\ufeff#") for line in lines if line.strip()][:-1]

    splits = (
        (delimiter, list(map("".join, re.findall(rf' *"([^"]*)"|([^{delimiter}]+)', line))))
        for delimiter in [*DELIMITERS, " "]
        for line in earlier
    )
    best, cells = max(splits, key=lambda split: count_among(split[1], headings), default=("", []))
    return best if are_expected(cells, headings) else None
