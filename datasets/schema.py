"""A table's schema: what each column holds, and what it is for.

A user declares as much of it as they like, and reading a table fills in the rest. As a document it
has the words of Frictionless's Table Schema, where that has them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, get_args
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from occbench.common.lists import as_list
from occbench.common.wording import check_name
from occbench.datasets.spelling import canonical

Dependence = Literal["random", "ordered", "grouped"]
"""How rows are tied to each other: not at all, by time, or by belonging to one subject."""
Role = Literal["feature", "label", "time", "group", "subject", "ignore"]
"""A subject's rows stay together. A group's do too, and it has a baseline of its own."""
Type = Literal["number", "counter", "angle", "array", "string", "datetime", "time"]
FILE = "(file)"
"""Stands for a column that names each row's file."""


@dataclass(frozen=True)
class Field:
    name: str
    role: Role | None = None
    type: Type | None = None
    unit: str | None = None
    format: str | None = None
    """A time's pattern, as `strptime` takes it."""
    day_first: bool | None = None
    time_zone: str | None = None
    """A name such as Europe/Oslo, or an offset such as +01:00."""
    missing_values: tuple[str, ...] | None = None
    minimum: float | None = None
    maximum: float | None = None
    description: str | None = None
    """For a column that is ignored, why."""

    # A model also keeps these. They come from the rows, so no document has them.
    categories: tuple[str, ...] = ()
    """In their canonical spelling. Among numbers, they are the words that stand for states."""
    length: int = 1
    """Of an array."""
    size: float | None = None
    """The median magnitude, by which a later 44% is 44 or 0.44."""
    if_absent: float | None = None
    """What a table that lacks the column is taken to hold. With None, it is refused."""

    # Only the models of formats 1 to 3 have these.
    held_in: str | None = None
    """The unit that the model works in, if that is not ``unit``."""
    merges_thousands: bool = False
    """Whether "1,000" is the category "1"."""
    guesses_units: bool = False
    """Whether a unit may be in any letter case, and ``size`` tells 44% or 44 ms from 0.44."""

    @property
    def feature_names(self) -> list[str]:
        """Those of the columns of numbers that it becomes."""
        if self.type == "angle":
            return [f"sin({self.name})", f"cos({self.name})"]
        if self.type == "array":
            return [f"{self.name}[{place}]" for place in range(self.length)]
        return [self.name]

    def updated(self, later: "Field") -> "Field":
        """Take all that ``later`` declares."""
        declared = {key: getattr(later, key) for key in (*_FIELD_KEYS.values(), *_LIMITS)}
        return replace(self, **{key: each for key, each in declared.items() if each is not None})


@dataclass(frozen=True)
class Schema:
    """Each column's role and type, and how rows are held out. It prints as YAML."""

    noun: ClassVar[str] = "tables"
    fields: tuple[Field, ...] = ()
    split: Dependence | None = None
    """With None, it is the one that the roles imply, and so follows when they are edited."""
    log: bool | None = None
    """Whether each row is judged with those before it."""
    decimal_char: str | None = None
    missing_values: tuple[str, ...] | None = None
    """Those of every feature."""

    # A model also keeps these.
    delimiter: str | None = None
    order: tuple[str, ...] = ()
    """The features' names, in the order in which a detector gets them."""
    headings: tuple[str, ...] = ()
    """The columns that an array of the same rows would have. Formats 1 and 2 lack them."""
    subjects: tuple[str, ...] = ()
    """The names of the groups. Each one's place is its code."""
    zones: tuple[tuple[float, bool], ...] = ()
    """Each group's last UTC offset, and whether it was ever 0; then the same for all rows."""
    typical_row: tuple[float, ...] = ()
    """Each number's median, and each category's commonest value."""

    @classmethod
    def of(cls, given: Any = None, **options: Any) -> "Schema":
        """Take a schema, its file or its keys; and then options such as ``time`` and ``ignore``."""
        if isinstance(given, str | Path):
            given = _read(Path(given))
        schema = _parsed(given.to_dict() if isinstance(given, Schema) else given or {})
        return schema.updated(_from_options(**options))

    def updated(self, later: "Schema") -> Self:
        """Take all that ``later`` declares. A column that loses its role to another is ignored."""
        taken = {field.role for field in later.fields} & {"label", "time", "group"}
        taken |= {"subject"} if "group" in taken else set()
        fields = {
            field.name: replace(field, role="ignore") if field.role in taken else field
            for field in self.fields
        }
        spelt = {canonical(name): name for name in fields}
        for field in later.fields:
            name = field.name if field.name in fields else spelt.get(canonical(field.name))
            fields[name or field.name] = fields[name].updated(field) if name else field
        is_kept = not self.dependence or later.dependence in (None, self.dependence)
        schema = self if is_kept else replace(self, split=later.dependence, log=None)
        declared = {key: getattr(later, key) for key in _TABLE_KEYS.values()}
        declared = {key: each for key, each in declared.items() if each is not None}
        return replace(schema, fields=tuple(fields.values()), **declared)

    def with_role(self, *roles: Role) -> list[Field]:
        return [field for field in self.fields if field.role in roles]

    @property
    def label(self) -> str | None:
        return next((field.name for field in self.with_role("label")), None)

    @property
    def unlabelled(self) -> tuple[str, ...]:
        """The `headings` that scikit-learn's X would have."""
        return tuple(name for name in self.headings if name != self.label)

    @property
    def dependence(self) -> Dependence | None:
        """The split that is declared, or else the one that any roles call for."""
        if self.split or self.with_role("group", "subject"):
            return self.split or "grouped"
        return "ordered" if self.with_role("time") or self.log else None

    @property
    def features(self) -> list[Field]:
        by_name = {field.name: field for field in self.fields}
        return [by_name[name] for name in self.order]

    @property
    def names(self) -> list[str]:
        """Of the columns of numbers that the features become."""
        return [name for field in self.features for name in field.feature_names]

    @property
    def sources(self) -> list[Field]:
        """The field behind each of `names`."""
        return [field for field in self.features for _ in field.feature_names]

    @property
    def typical(self) -> NDArray[np.float64]:
        return np.array([self.typical_row])

    def to_dict(self) -> dict[str, Any]:
        """The keys of its YAML."""
        return _keys(self, _TABLE_KEYS) | {"fields": list(map(_field_keys, self.fields))}

    def __str__(self) -> str:
        import yaml

        style: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 10_000}
        content = self.to_dict()
        fields = content.pop("fields")
        lines = [yaml.safe_dump(content, **style)] * bool(content) + ["fields:\n"]
        lines += [f"- {yaml.safe_dump(each, default_flow_style=True, **style)}" for each in fields]
        return "".join(lines).rstrip()


_TABLE_KEYS = {"split": "split", "log": "log"}
_TABLE_KEYS |= {"decimalChar": "decimal_char", "missingValues": "missing_values"}
_FIELD_KEYS = {key: key for key in ("role", "type", "unit", "format")}
_FIELD_KEYS |= {"dayFirst": "day_first", "timeZone": "time_zone"}
_FIELD_KEYS |= {"missingValues": "missing_values", "description": "description"}
_LIMITS = "minimum", "maximum"
_CHOICES = {"split": get_args(Dependence), "role": get_args(Role), "type": get_args(Type)}
_CHOICES |= {"decimalChar": (".", ",")}
_OTHER_TYPES = dict.fromkeys(["integer", "boolean", "duration"], "number") | {"date": "datetime"}


def _keys(part: Field | Schema, keys: Mapping[str, str]) -> dict[str, Any]:
    values = {key: getattr(part, name) for key, name in keys.items()}
    return {k: list(v) if isinstance(v, tuple) else v for k, v in values.items() if v is not None}


def _field_keys(field: Field) -> dict[str, Any]:
    limits = _keys(field, {key: key for key in _LIMITS})
    return (
        {"name": field.name}
        | _keys(field, _FIELD_KEYS)
        | ({"constraints": limits} if limits else {})
    )


def _read(path: Path) -> Any:
    import yaml

    try:  # Every value is text, so that the heading NO stays a heading, and +01:00 an offset.
        return yaml.load(path.read_text("utf-8-sig"), yaml.BaseLoader)
    except (yaml.YAMLError, UnicodeError) as error:
        raise ValueError(f"the schema {path} is not YAML: {error}") from None


def _parsed(content: Any) -> Schema:
    declared = _values("the schema", content, _TABLE_KEYS, "fields")
    if not isinstance(listed := content.get("fields") or [], list):
        raise ValueError("the schema's fields are a list, as in: - {name: wind, type: angle}")
    fields = tuple(map(_parsed_field, listed))
    names = [field.name for field in fields]
    if len(set(names)) < len(names):
        raise ValueError(f"the schema has {max(names, key=names.count)!r} twice")
    if len((schema := Schema(fields, **declared)).with_role("label")) > 1:
        raise ValueError("the schema gives the role label to more than one column")
    return schema


def _parsed_field(content: Any) -> Field:
    if not isinstance(content, Mapping) or "name" not in content:
        raise ValueError(f"each of the schema's fields needs a name, and {content!r} has none")
    place = f"the schema's field {content['name']!r}"
    declared = _values(place, content, _FIELD_KEYS, "name", "constraints")
    declared |= _values(place, content.get("constraints", {}), {key: key for key in _LIMITS})
    if declared.keys() & _LIMITS and declared.setdefault("role", "feature") != "feature":
        raise ValueError(f"{place} has limits, which only the role feature can have")
    field = Field(str(content["name"]), **declared)
    if None not in (field.minimum, field.maximum) and declared["minimum"] > declared["maximum"]:
        raise ValueError(f"{place} has a minimum above its maximum")
    return field


def _values(place: str, content: Any, keys: Mapping[str, str], *others: str) -> dict[str, Any]:
    if not isinstance(content, Mapping):
        raise ValueError(f"{place} needs keys with values, not {str(content)[:40]!r}")
    try:
        for key in content:
            check_name("key", str(key), [*keys, *others])
        given = (key for key in content if key in keys and content[key] not in (None, ""))
        return {keys[key]: _value(key, content[key]) for key in given}
    except ValueError as error:
        raise ValueError(f"in {place}, {error}") from None


def _value(key: str, value: Any) -> Any:
    text = _OTHER_TYPES.get(str(value), str(value)) if key == "type" else str(value)
    if key in _CHOICES:
        check_name(key, text, _CHOICES[key])
    if key in ("log", "dayFirst"):
        check_name(f"value of {key}", text.lower(), ["true", "false"])
        return text.lower() == "true"
    if key == "missingValues":
        return tuple(map(str, as_list(value)))
    if key == "timeZone":
        time_zone(text)
    return float(text) if key in _LIMITS else text


def time_zone(name: str) -> Any:
    from datetime import datetime

    try:
        return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is no time zone, as Europe/Oslo and +01:00 are") from None


def _from_options(
    label: str | None = None,
    time: str | None = None,
    group: str | None = None,
    ignore: Iterable[Any] | None = None,
    keep: Iterable[Any] | None = None,
    split: Any = None,
) -> Schema:
    for option, heading in {"label": label, "time": time, "group": group}.items():
        if not isinstance(heading, str | Integral | None):  # A DataFrame's may be a number.
            raise ValueError(f"{option} is a column's heading; give labels as the pair (X, y)")
    if label is not None and canonical(label) in (canonical(n) for n in (time, group) if n):
        raise ValueError(f"{label!r} is the label, so it cannot be the time or the group")
    roles: dict[Role, Any] = {"feature": keep, "ignore": ignore}
    roles |= {"group": group, "time": time, "label": label}
    named = {str(name): role for role, names in roles.items() for name in as_list(names)}
    fields = tuple(Field(name, role) for name, role in named.items())
    return Schema(fields, None if split in (None, "official") else _value("split", split))
