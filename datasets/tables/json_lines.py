"""Take the records from a JSON Lines file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from occbench.datasets.spelling import canonical
from occbench.datasets.tables.layout import unfinished_note
from occbench.datasets.tables.text_lines import lines_of

SUFFIXES = ".jsonl", ".ndjson"


def read_records(path: Path, notes: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object, with a nested key spelt as "outer.inner"."""
    for number, line in enumerate(lines_of(path), 1):
        if not (text := line.removeprefix("\ufeff").strip()):
            continue
        try:
            record = json.loads(text)
        except RecursionError:
            raise ValueError(f"{path}, line {number}, is nested too deeply") from None
        except json.JSONDecodeError as error:
            if line.endswith(("\n", "\r")) or text[0] != "{" or error.msg == "Extra data":
                raise ValueError(f"{path}, line {number}, is not JSON ({error.msg})") from None
            notes.append(unfinished_note(f"{number} of {path}"))
            break
        if not isinstance(record, dict):
            raise ValueError(f"{path}, line {number}, is not a JSON object; put one on each line")
        pairs = list(_flattened(record))
        if len(cells := dict(pairs)) < len(pairs):
            raise ValueError(f"{path}, line {number}, has a key both nested and spelt with a dot")
        yield number, cells


def in_one_spelling(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Keys match as headings do, unless some line has two spellings of one."""
    layouts = dict.fromkeys(map(tuple, records))
    first = dict[str, str]()
    spelt = {key: first.setdefault(canonical(key), key) for keys in layouts for key in keys}
    if len(first) == len(spelt) or any(len({*map(spelt.get, e)}) < len(e) for e in layouts):
        return records
    return [{spelt[key]: value for key, value in record.items()} for record in records]


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value) if isinstance(value, list) else value
