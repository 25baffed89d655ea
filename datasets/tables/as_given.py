"""What it takes to give a pipeline its table back: the columns' dtypes and their spellings."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from occbench.datasets.dataset import DType, Headings, Label
from occbench.datasets.schema import Field, Schema
from occbench.datasets.spelling import canonical
from occbench.datasets.tables import parsing
from occbench.datasets.tables.columns import Column
from occbench.datasets.tables.parsing import Cells
from occbench.datasets.tables.table import Table


def headings_of(table: Table, schema: Schema, columns: list[Column]) -> Headings | None:
    cells = {column.field.name: column.cells for column in columns}
    headings = {
        name: _described(cells[field.name], field) if name == field.name else ("float64", ())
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


def _described(cells: Cells, field: Field) -> tuple[DType, tuple[Label, ...]]:
    """A column's dtype, the commonest spelling of each category, and then any unused levels."""
    dtypes = {"bool": pa.types.is_boolean, "int64": pa.types.is_integer}
    dtype: DType = next((name for name, is_its in dtypes.items() if is_its(cells.type)), "")
    if field.type != "string" or not (known := field.categories):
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
