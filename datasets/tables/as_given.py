"""What it takes to give a pipeline its table back: the columns' dtypes and their spellings."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from occbench.datasets.dataset import DType, Headings, Label
from occbench.datasets.spelling import canonical
from occbench.datasets.tables import parsing
from occbench.datasets.tables.columns import Column
from occbench.datasets.tables.parsing import Cells
from occbench.datasets.tables.table_profile import TableProfile


def headings_of(read: TableProfile, used: list[str]) -> Headings | None:
    headings = {
        name: _described(read.table.cells(read.block, places), read.profiles[name].column)
        for name, places in zip(used, read.table.find(used), strict=True)
    }
    has_categories = any(categories for _, categories in headings.values())
    return headings if read.table.origin != "array" or has_categories else None


def with_unused_levels(
    columns: tuple[Column, ...], headings: Headings | None
) -> tuple[Column, ...]:
    """Give codes to the levels of a Categorical that no training row has, since a later one may."""

    def widened(column: Column) -> Column:
        if not (headings and column.categories):
            return column
        unused = headings[column.name][1][len(column.categories) :]
        return replace(column, categories=(*column.categories, *map(canonical, unused)))

    return tuple(map(widened, columns))


def _described(cells: Cells, column: Column) -> tuple[DType, tuple[Label, ...]]:
    """A column's dtype, the commonest spelling of each category, and then any unused levels."""
    dtypes = {"bool": pa.types.is_boolean, "int64": pa.types.is_integer}
    dtype: DType = next((name for name, is_its in dtypes.items() if is_its(cells.type)), "")
    if not (known := column.categories):
        return dtype or "float64", ()
    distinct = pc.value_counts(cells)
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


def _as_label(value: object) -> Label:
    return value if isinstance(value, Label) else str(value)
