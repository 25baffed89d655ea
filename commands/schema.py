"""`schema`: say how a table would be read, in a form that can be edited and given back."""

from typing import Any

from occbench.common.lists import as_list, unrolled
from occbench.datasets.images.folders import are_images
from occbench.datasets.schema import Dependence, Schema
from occbench.datasets.tables.features import read_features


def schema(
    table: Any,
    *,
    label: str | None = None,
    normal: Any = None,
    ignore: Any = None,
    keep: Any = None,
    time: str | None = None,
    group: str | None = None,
    split: Dependence | None = None,
    schema: Any = None,
) -> Schema:
    """Return each column's role and type, as a `Schema`, which prints as YAML.

    Edit that text, or the keys from its ``to_dict()``, and give it to `fit`, `compare` or `scan` as
    ``schema``. The arguments are those of `fit`. With a label, target leakage is marked as ignored.
    """
    declared = Schema.of(
        schema, label=label, ignore=ignore, keep=keep, time=time, group=group, split=split
    )
    if are_images(table := unrolled(table)):
        raise ValueError("photographs have no schema; it describes a table's columns")
    return read_features(table, schema=declared, normal=as_list(normal) or None).schema
