"""Take the columns from an ARFF file. SciPy's reader drops surplus cells, and guesses quotes."""

import re
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from occbench.datasets import limits
from occbench.datasets.tables.parsing import Cells
from occbench.datasets.tables.text_lines import lines_of

QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)(.*)")
# A quotation opens only at the start of a value, so that O'Neil needs none.
OPENED = rf"(?:^|(?<=[,\s]))(?:{QUOTED})(?=\s|,|$)"
QUOTATION, COMMENT = re.compile(OPENED), re.compile(rf"({OPENED})|\s%.*")
VALUE = {
    ",": re.compile(rf"\s*((?:{QUOTED})(?=\s*,)|[^,]*)[^,]*,"),
    "\t": re.compile(rf" *((?:{QUOTED})(?=\s*\t)|[^\t]*)[^\t]*\t"),
}
ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}
AFTER_VALUES = re.compile(r",\s*(\{[\d.]+\})?$")  # A row's weight, or only a comma.
JAVA_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d"}
JAVA_FIELDS |= {"HH": "%H", "mm": "%M", "ss": "%S", "S+": "%f"}


def read_columns(path: Path) -> tuple[list[str], list[Cells]]:
    lines, attributes = enumerate(map(str.strip, lines_of(path)), 1), []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if found := ATTRIBUTE.match(line):
            attributes.append(found.groups())
    with limits.reading(path, "ARFF"):
        if not attributes:
            raise ValueError("it declares no attribute")
        rows = [_row(line, number, len(attributes)) for number, line in lines if _is_data(line)]
    names, columns = [_unquoted(name) for name, _, _ in attributes], []
    for at, (_, kind, rest) in enumerate(attributes):
        with limits.reading(f"{names[at]!r} in {path}", "its type"):
            columns.append(_column([row[at] for row in rows], kind, rest))
    return names, columns


def _is_data(line: str) -> bool:
    return bool(line) and not line.startswith("%")


def _row(line: str, number: int, width: int) -> list[str | None]:
    if line.startswith("{"):
        raise ValueError(f"line {number} is a sparse row; save the file with dense ones")
    line = AFTER_VALUES.sub("", COMMENT.sub(r"\1", line).rstrip())
    if len(cells := _values(line)) != width:
        raise ValueError(f"line {number} has {len(cells)} value(s) for {width} attribute(s)")
    return [None if cell == "?" else cell for cell in cells]


def _values(text: str) -> list[str]:
    """A line may have either kind of quotation mark, and commas or tabs."""
    mark = "," if "," in QUOTATION.sub("", text) else "\t"
    return [_unquoted(value.strip()) for value in VALUE[mark].findall(text + mark)]


def _unquoted(value: str) -> str:
    if not re.fullmatch(QUOTED, value):
        return value
    return re.sub(r"\\(.)", lambda found: ESCAPES.get(found[1], found[1]), value[1:-1])


def _column(values: list[Any], kind: str, rest: str) -> Cells:
    cells = pa.array(values, pa.string())
    if kind.startswith("{"):
        declared = _values(kind[1:-1])
        if others := set(values) - {*declared, None}:
            raise ValueError(f"{min(others)!r} is not among its values")
        return cells.dictionary_encode() if len(declared) > 2 else cells  # {0,1} is one number.
    match kind.lower():
        case "numeric" | "real" | "integer" | "int":
            return cells.cast(pa.float64())
        case "string":
            return cells
        case "date":
            pattern = re.sub("['\"]", "", COMMENT.sub(r"\1", rest)).strip()
            return _dates(values, pattern or "yyyy-MM-ddTHH:mm:ss")
    raise ValueError(f"{kind} is no type of column")


def _dates(values: list[Any], java_pattern: str) -> Cells:
    pattern = java_pattern
    for field, directive in JAVA_FIELDS.items():
        pattern = re.sub(f"(?<!%){field}", directive, pattern)
    return pa.array([value and datetime.strptime(value, pattern) for value in values])
