"""Take the columns from a pandas DataFrame or a Parquet file, with those that its index holds."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from occbench.datasets import limits
from occbench.datasets.spelling import canonical
from occbench.datasets.tables import parsing
from occbench.datasets.tables.parsing import Cells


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
    is_category = saved.get("pandas_type") == "categorical" and parsing.is_quantity(cells)
    return cells.dictionary_encode() if is_category else cells
