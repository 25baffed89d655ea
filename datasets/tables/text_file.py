"""Split a delimited text file into rows, whatever its encoding and separator."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from occbench.datasets import limits
from occbench.datasets.tables.layout import Row

# Among all single-byte encodings, a few accented letters are too little to choose by.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
DELIMITERS = [",", ";", "\t", "|"]
SAMPLE_BYTES, SAMPLE_CHARACTERS, SAMPLE_LINES = 2**20, 2**16, 50


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    delimiter: str
    has_spaced_quotes: bool

    @classmethod
    def of(cls, path: Path) -> Self:
        import charset_normalizer
        import clevercsv

        match = charset_normalizer.from_bytes(
            _telling_part(path), cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False
        ).best()
        if match is None:
            raise _not_text(path)
        encoding = "utf_8_sig" if match.encoding == "utf_8" and match.bom else match.encoding
        with path.open(encoding=encoding, errors="replace") as file:
            start = file.read(SAMPLE_CHARACTERS)
        if "\0" in start[:2]:
            raise ValueError(
                f"{path} is binary, or UTF-16 with no byte-order mark; save it as UTF-8"
            )
        sample = "".join(start.replace("\0", "").splitlines(keepends=True)[:SAMPLE_LINES])
        # CleverCSV's time grows with the square of a word's length.
        sample = re.sub(r'[^\s,;|"]{100,}', "word", sample)
        dialect = clevercsv.Detector().detect(sample, delimiters=DELIMITERS, method="consistency")
        delimiter = (dialect and dialect.delimiter) or ","
        return cls(path, encoding, delimiter, f'{delimiter} "' in sample)

    def rows(self) -> Iterator[Row]:
        reader = csv.reader(
            self._lines(),
            delimiter=self.delimiter,
            skipinitialspace=self.has_spaced_quotes,
            strict=True,
        )
        line = 1
        try:
            for row in reader:
                yield Row(line, row)
                line = reader.line_num + 1
        except UnicodeError as error:
            raise _not_text(self.path) from error
        except csv.Error as error:
            raise ValueError(
                f"{self.path}, line {line}, has a quotation mark that is not closed properly, "
                f"or a cell that is too long ({error})"
            ) from error

    def _lines(self) -> Iterator[str]:
        with self.path.open(encoding=self.encoding, newline="") as file:
            while text := file.readline(limits.LINE_CHARACTERS + 1):
                limits.check(self.path, len(text), limits.LINE_CHARACTERS, "characters on one line")
                yield text


def _telling_part(path: Path) -> bytes:
    """The first part that is not plain ASCII, since the whole file may not fit in memory."""
    with path.open("rb") as file:
        while (part := bytearray(file.read(SAMPLE_BYTES))) and part.isascii():
            pass
        while not part[-2:].isascii() and (more := file.read(4)):  # Finish the last character.
            part += more
    return bytes(part)


def _not_text(path: Path) -> ValueError:
    return ValueError(
        f"{path} is not wholly text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8"
    )
