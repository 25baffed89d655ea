"""Give a table's columns the roles that they had in a comparison, which was of an earlier table."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from occbench.benchmarks.records import provenance
from occbench.datasets.schema import FILE, Field, Schema
from occbench.datasets.spelling import some
from occbench.datasets.tables.table import Table
from occbench.detectors.registry import is_built_in
from occbench.models.settings import Settings


def adapted(table: Table, recorded: Settings, given: Mapping[str, Any], folder: Path) -> Settings:
    settings, label = _for_table(table, recorded), recorded.label
    if (
        given.keys() & {"normal", "anomalous"}
        or given.get("schema", Schema()).label
        or settings.label
    ):
        return settings
    _check_all_normal(table, label if label and not table.has(label) else None, folder)
    return replace(settings, normal=(), anomalous=())


def _for_table(table: Table, recorded: Settings) -> Settings:
    schema = recorded.schema
    features = [
        table.spell(field.name) for field in schema.with_role("feature") if table.has(field.name)
    ]
    if not features:  # It was on other data, so only the detector applies.
        ignored = (field.name for field in schema.with_role("ignore") if table.has(field.name))
        schema = Schema.of(ignore=[*ignored])
        return replace(recorded, prepare=None, schema=schema, normal=(), anomalous=())
    is_moved = recorded.keep_order and features != sorted(features, key=table.names.index)
    if is_moved and not is_built_in(recorded.detector, dict(recorded.params)):
        raise ValueError(
            "this detector may take columns by position, and the comparison gave it the columns "
            f"in the order {some(features)}; put those of {table.name} in that order"
        )
    split = schema.dependence or "random"
    needed = {"feature", *(("group", "subject") if split == "grouped" else ())}
    fields = [
        each
        for each in schema.fields
        if table.has(each.name) or each.role in needed or each.name == FILE
    ]
    # A column that the comparison did not have is no feature either.
    known = {at for places in table.places(field.name for field in fields) for at in places}
    added = dict.fromkeys(name for at, name in enumerate(table.names) if at not in known)
    fields += [Field(name, "ignore", description="the comparison lacked it") for name in added]
    return replace(recorded, schema=replace(schema, fields=tuple(fields), split=split))


def _check_all_normal(table: Table, label: str | None, folder: Path) -> None:
    """Every row is about to be taken as normal, where the comparison had anomalies too."""
    reason = f"{table.name} has no column {label!r}"
    if label is None:
        reason = f"{folder} does not say which rows of {table.name} are normal"
        for data in provenance.load(folder).get("data", {}).values():
            if table.declared_rows == data.get("normal_rows", 0) + data.get("anomalous_rows", 0):
                raise ValueError(
                    f"{reason}, and it has as many rows as were compared, anomalies included; "
                    "give --label and --normal"
                )
    message = f"{reason}, so all are learned as normal. Unless they are, give --label and --normal."
    warnings.warn(message, stacklevel=2)
