"""Split a text file, gzipped or not, into rows of cells."""

import csv
import gzip
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from occbench.datasets import limits
from occbench.datasets.tables.layout import Row

DELIMITERS = [",", ";", "\t", "|"]
SPACED_NUMBER = re.compile(r'\n.*(\d"? | [-+."]*\d)')
PART_BYTES, SAMPLE_CHARACTERS, SAMPLE_LINES = 2**22, 2**16, 50


class TextFile:
    def __init__(self, path: Path) -> None:
        import clevercsv

        self.path, self.encoding = path, "utf-8"
        first, *others = islice(lines := self._lines(), SAMPLE_LINES)
        if "\0" in first[:2]:
            raise ValueError(f"{path} is binary, or UTF-16 without its mark; save it as UTF-8")
        top = [first.removeprefix("\ufeff"), *others]
        self.lines = chain(top, lines)
        self.is_plain_utf8 = self.encoding.startswith("utf-8") and first == top[0]
        data = [line for line in top if line[:1] != "#"]
        sample = "\n".join(re.sub(" +", " ", line.strip(" \r\n")) for line in data)
        # CleverCSV's time grows with the square of a word's length.
        sample = re.sub(r'[^\s,;|"]{100,}', "word", sample[:SAMPLE_CHARACTERS].replace("\0", ""))
        delimiters = DELIMITERS + [" "] * bool(SPACED_NUMBER.search(sample))
        dialect = clevercsv.Detector().detect(sample, delimiters=delimiters, method="consistency")
        self.delimiter = (dialect and dialect.delimiter) or ","
        self._is_padded = f'{self.delimiter} "' in sample
        if self.delimiter == " " and len(top[0][1:].split()) == len(data[0].split()):
            top[0] = top[0].removeprefix("#")  # NumPy writes headings as a comment.

    def rows(self) -> Iterator[Row]:
        spaced = ("" if line[:1] == "#" else " ".join(line.split()) for line in self.lines)
        text, padded = spaced if self.delimiter == " " else self.lines, self._is_padded
        reader = csv.reader(text, delimiter=self.delimiter, skipinitialspace=padded, strict=True)
        line = 1
        try:
            for cells in reader:
                limits.check(self.path, len(cells), limits.COLUMNS, "columns")
                yield Row(line, cells)
                line = reader.line_num + 1
        except csv.Error as error:
            raise ValueError(
                f"{self.path}, line {line}, has a quotation mark that is not closed properly, "
                f"or a cell that is too long ({error})"
            ) from error

    def _lines(self) -> Iterator[str]:
        """Decode a part at a time, so that memory does not grow with the file."""
        import ftfy

        path, mark, rest = self.path, b"", ""
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with limits.reading(path, "text"), opener(path, "rb") as file:
            while part := bytearray(file.read(PART_BYTES)):
                # Finish the last character.
                while part[-1] > 127 and len(part) < 2 * PART_BYTES and (more := file.read(2)):
                    part += more
                text, self.encoding = ftfy.guess_bytes(marked := mark + part)
                mark = marked[: len("".encode(self.encoding))]  # UTF-16's byte-order mark.
                *whole, rest = io.StringIO(rest + text, newline="").readlines() or [""]
                limits.check(path, file.tell(), limits.FILE_BYTES, "bytes when unpacked")
                limits.check(path, len(rest), limits.LINE_CHARACTERS, "characters on one line")
                yield from whole
        yield rest
