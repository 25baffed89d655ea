"""Take the columns from a DataFrame or a Parquet file, and keep what a pipeline needs of them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from occbench.datasets import limits
from occbench.datasets.dataset import DType, Headings, Label
from occbench.datasets.schema import Field, Schema
from occbench.datasets.spelling import canonical
from occbench.datasets.tables import parsing
from occbench.datasets.tables.columns import Column
from occbench.datasets.tables.parsing import Cells
from occbench.datasets.tables.table import Table

# Few of Arrow's functions take views.
WITHOUT_VIEWS = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}


class Level(NamedTuple):
    """A level of an index, as a column."""

    heading: str
    is_row_id: bool


def _level(name: Any, cells: Cells, is_only: bool, taken: Iterable[Any]) -> Level | None:
    """A time or a named level is a column. Numbers that are the whole index only name the rows."""
    is_time = pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
    taken = set(map(canonical, taken))
    if name is None and is_time:
        return Level("index time" if "time" in taken else "time", False)
    if name is None or canonical(name) in taken:
        return None
    return Level(str(name), is_only and parsing.is_quantity(cells))


def read_frame(frame: pd.DataFrame) -> tuple[list[Level], list[Any]]:
    """Return the levels of the index that are columns, and all the columns, with those first."""
    index, levels, columns = frame.index, [], []
    for place, name in enumerate([] if isinstance(index, pd.RangeIndex) else index.names):
        values = index.get_level_values(place)
        if name is not None or values.inferred_type in ("datetime64", "datetime", "date", "period"):
            cells = pa.array(_column(pd.Series(values)))
            if level := _level(name, cells, index.nlevels == 1, frame.columns):
                levels.append(level)
                columns.append(cells)
    return levels, columns + [_column(column) for _, column in frame.items()]


def _column(column: pd.Series) -> Any:
    if isinstance(kind := column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp().to_numpy()
    if isinstance(kind, pd.DatetimeTZDtype):
        return pa.array(column)
    if isinstance(kind, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy(np.int32)
        names = parsing.from_values(kind.categories.tolist())
        return pa.DictionaryArray.from_arrays(codes, names, mask=codes < 0, ordered=kind.ordered)
    if isinstance(kind, np.dtype) and kind.kind != "O":
        return column.to_numpy().astype(kind.newbyteorder("="), copy=False)  # As Arrow needs.
    return parsing.from_values(column.astype(object).where(column.notna(), None).tolist())


class ParquetFile:
    """It is read as the DataFrame that it was saved from, by the metadata that pandas left."""

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet

        self.path = path
        with limits.reading(path, "Parquet"):
            self._file = pyarrow.parquet.ParquetFile(path, pre_buffer=False)
            schema = self._file.schema_arrow
            about = schema.pandas_metadata or {}
            saved = {column.get("field_name"): column for column in about.get("columns", ())}
        self.n_rows: int = self._file.metadata.num_rows
        self._saved = [saved.get(name, {}) for name in schema.names]
        index = [schema.names.index(n) for n in about.get("index_columns", ()) if n in schema.names]
        others = [place for place in range(len(schema)) if place not in index]
        self._places, self.headings = index + others, [schema.names[place] for place in others]
        self.levels = []
        for place in index:
            cells = _restored(pa.array([], schema.types[place]), self._saved[place])
            level = _level(self._saved[place].get("name"), cells, not index[1:], self.headings)
            self.levels.append(level or Level(schema.names[place], True))

    def batches(self, size: int) -> Iterator[list[Cells]]:
        with limits.reading(self.path, "Parquet"), self._file:
            for batch in self._file.iter_batches(size):
                yield [_restored(batch.column(at), self._saved[at]) for at in self._places]


def _restored(cells: Cells, saved: dict[str, Any]) -> Cells:
    """Parquet itself keeps periods, and categories that are numbers, as plain numbers."""
    if (kind := str(saved.get("numpy_type"))).startswith("period["):
        stored = cells.storage if isinstance(cells, pa.ExtensionArray) else cells
        ordinals = stored.fill_null(pd.NaT.value).to_numpy()
        return pa.array(pd.PeriodIndex.from_ordinals(ordinals, freq=kind[7:-1]).to_timestamp())
    cells = cells.cast(WITHOUT_VIEWS.get(cells.type, cells.type))
    is_category = saved.get("pandas_type") == "categorical" and parsing.is_quantity(cells)
    return cells.dictionary_encode() if is_category else cells


def headings_of(table: Table, schema: Schema, columns: list[Column]) -> Headings | None:
    cells = {column.field.name: column.cells for column in columns}
    headings = {
        name: _described(table, cells[name], field) if name == field.name else ("float64", ())
        for name, field in zip(schema.names, schema.sources, strict=True)
    }
    has_categories = any(categories for _, categories in headings.values())
    return headings if table.origin != "array" or has_categories else None


def with_unused_levels(schema: Schema, headings: Headings | None) -> Schema:
    """Give codes to the levels of a Categorical that no training row has, since a later one may."""

    def widened(field: Field) -> Field:
        unused = (headings or {}).get(field.name, ("", ()))[1][len(field.categories) :]
        return replace(field, categories=(*field.categories, *map(canonical, unused)))

    return replace(schema, fields=tuple(map(widened, schema.fields)))


def _described(table: Table, cells: Cells, field: Field) -> tuple[DType, tuple[Label, ...]]:
    """A column's dtype, the commonest spelling of each category, and then any unused levels."""
    dtypes = {"bool": pa.types.is_boolean, "int64": pa.types.is_integer}
    dtype: DType = next((name for name, is_its in dtypes.items() if is_its(cells.type)), "")
    if field.type != "string" or not (known := field.categories):
        # pandas would have parsed text that is all plain numbers, unless it was meant as text.
        is_text = table.is_frame and cells.type in (pa.string(), pa.large_string())
        if is_text and parsing.are_plain_numbers(codes := cells.filter(~parsing.are_empty(cells))):
            return _padding(codes), ()
        return dtype or "float64", ()
    distinct = pc.value_counts(parsing.text(cells) if pa.types.is_nested(cells.type) else cells)
    by_frequency = distinct.field("values").take(
        np.argsort(distinct.field("counts"), kind="stable")
    )
    codes = parsing.categories(by_frequency, known)[1]
    spellings = dict(zip(codes, map(_as_label, by_frequency.to_pylist()), strict=True))
    labels = [spellings[code] for code in range(len(known))]
    if pa.types.is_dictionary(cells.type):
        listed = (
            level for chunk in parsing.chunks(cells) for level in chunk.dictionary.to_pylist()
        )
        levels = list(dict.fromkeys(_as_label(level) for level in listed if level is not None))
        dtype = {"categories": levels, "ordered": cells.type.ordered}
        unused = {canonical(level): level for level in levels}
        labels += [unused[name] for name in sorted(unused.keys() - {*known, *parsing.EMPTY})]
    return dtype or "object", tuple(labels)


def _padding(codes: Cells) -> int:
    """The width that spells codes such as "00501" again from their numbers, or else 0."""
    width = pc.min(pc.utf8_length(codes)).as_py() or 0
    is_code = width <= 15 and parsing.matches(codes, rf"^(\d{{{width}}}|[1-9]\d{{0,14}})$").all()
    return int(width * is_code)


def _as_label(value: object) -> Label:
    return value if isinstance(value, Label) else str(value)
