"""Read a table's features by a schema, as a matrix of numbers and category codes."""

from collections import Counter, defaultdict
from itertools import accumulate

import numpy as np

from occbench.datasets.schema import Field, Schema
from occbench.datasets.tables import parsing, units
from occbench.datasets.tables.conventions import DecimalMarks
from occbench.datasets.tables.parsing import Cells, Mask, Numbers, Values
from occbench.datasets.tables.table import Block, Table


class FeatureReader:
    """It serves the training table and every later one, so that all are read alike."""

    def __init__(self, table: Table, schema: Schema) -> None:
        self.marks = DecimalMarks(table, schema)
        self._table, self._fields = table, schema.features
        self._widths = [len(field.feature_names) for field in self._fields]
        self._missing = schema.missing_values or ()
        may_be_empty = table.omits_empty_cells and any(map(table.has, schema.order))
        self._absent = {
            field.name: np.nan if may_be_empty else field.if_absent
            for field in self._fields
            if (may_be_empty or field.if_absent is not None) and not table.has(field.name)
        }
        # An empty list has no headings.
        names = [name for name in schema.order if table.headings and name not in self._absent]
        self._places = dict(zip(names, table.find(names), strict=True))
        self._units: dict[str, list[str]] = defaultdict(list)
        self._guesses: dict[str, tuple[str, str]] = {}
        self._counts = Counter[Field]()
        self._examples: dict[Field, str] = {}

    def read(self, block: Block) -> Values:
        X = np.empty((len(block.lines), sum(self._widths)))
        if not len(X):
            return X
        cells = {name: self._table.cells(block, at) for name, at in self._places.items()}
        numeric = (field.name for field in self._fields if field.type not in ("string", "array"))
        self.marks.observe({name: cells[name] for name in numeric if name in cells})
        for field, width, end in zip(
            self._fields, self._widths, accumulate(self._widths), strict=True
        ):
            if field.name in cells:
                X[:, end - width : end] = self._read(field, cells[field.name], block).reshape(
                    -1, width
                )
            else:
                X[:, end - width : end] = self._absent[field.name]
        return X

    def remarks(self) -> list[str]:
        """Report the absent columns, new categories and stray words in the blocks so far."""
        taken = "empty" if self._table.omits_empty_cells else "as usual"
        found = [
            f"There is no column {name!r}, so it is taken to be {taken}." for name in self._absent
        ]
        for field, count in self._counts.items():
            kind = f"lists of {field.length}" if field.type == "array" else "numbers"
            about = f"that are not {kind}, such as {self._examples[field]}, count as empty"
            if field.type == "string":
                about = f"hold a new category, such as {self._examples[field]}"
            found.append(f"In {field.name!r}, {count:,} cell(s) {about}.")
        return found

    def _read(self, field: Field, cells: Cells, block: Block) -> Values:
        known, missing = field.categories, (*self._missing, *(field.missing_values or ()))
        if field.type == "array":
            items, lengths = parsing.lists(cells)
            numbers = parsing.numbers(parsing.without(items, missing)).values
            values, is_whole = np.full((len(cells), field.length), np.nan), lengths == field.length
            values[is_whole] = numbers[is_whole.repeat(lengths)].reshape(-1, field.length)
            is_unexpected = ~is_whole if is_whole.all() else ~is_whole & ~parsing.are_empty(cells)
        elif field.type == "string":
            filled = parsing.without(cells, missing)
            codes = parsing.categories(filled, known, field.merges_thousands)[1]
            values = np.minimum(codes, len(known))
            is_unexpected = values == len(known)
        else:
            read = parsing.numbers(parsing.without(cells, missing), self.marks.of(field.name))
            values, is_unexpected = self._in_its_unit(field, read, cells, block)
            if known:
                codes = parsing.categories(cells, known)[1]
                values = np.where(codes < len(known), codes, values)
                is_unexpected = is_unexpected & np.isnan(values)
        if is_unexpected.any():
            self._counts[field] += int(is_unexpected.sum())
            self._examples.setdefault(field, _first_of(cells, is_unexpected, block))
        if field.type == "angle":
            with np.errstate(invalid="ignore"):
                radians = values if field.unit == "rad" else np.radians(values % 360)
                return np.column_stack([np.sin(radians), np.cos(radians)])
        return values

    def _in_its_unit(
        self, field: Field, read: Numbers, cells: Cells, block: Block
    ) -> tuple[Values, Mask]:
        """A unit that does not convert stops a file. In a stream, its cells count as empty."""
        if not (read.units or field.unit):
            return read.values, read.is_word
        values, is_word = read.values.copy(), read.is_word.copy()
        is_bare = ~np.any([np.isnan(values), *read.units.values()], axis=0)
        # A zero needs no unit.
        bare = {"": is_bare} if values[is_bare].any() or not read.units else {}
        for written, rows in (read.units | bare).items():
            unit = written or self._table.units.get(field.name) or field.unit or ""
            target = field.held_in or field.unit or _assumed_unit(field, unit)
            if field.guesses_units and (written or not read.units):
                unit, target = self._guessed(field, values[rows], written, unit, target)
            if not (field.unit or units.is_known(unit)):
                is_word[rows] = bool(written)
            elif units.are_convertible(unit, target):
                values[rows] = units.converted(values[rows], unit, target)
                if fault := self._ambiguity(field, written, unit, target):
                    self._conflict(field, fault, _first_of(cells, rows, block), stops_streams=False)
            else:
                is_word[rows] = True
                if units.is_known(unit) or not written:
                    fault = f"is in {unit}, which cannot be converted to {field.unit}"
                    self._conflict(field, fault, _first_of(cells, rows, block), not written)
        return np.where(is_word, np.nan, values), is_word

    def _guessed(
        self, field: Field, values: Values, written: str, unit: str, target: str
    ) -> tuple[str, str]:
        """The units to convert from and to. A choice by size is made once for the table."""
        unit = units.in_known_case(unit)
        bases = [e for e in (units.FRACTION, units.SECONDS) if units.are_convertible(unit, e)]
        is_stated = field.unit and (written or field.name in self._table.units)
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
        if is_stated or not (bases and (usual := field.size) and len(sizes)):
            return unit, target if field.unit else _assumed_unit(field, unit)

        def distance(option: tuple[str, str]) -> float:
            return float(abs(np.log(np.median(units.converted(sizes, *option)) / usual)))

        choices = target if field.unit else bases[0], "%" if unit == units.FRACTION else unit
        options = [(each, target) if field.unit else (unit, each) for each in choices]
        bare, target = self._guesses.setdefault(field.name, min(options, key=distance))
        return bare if field.unit else unit, target

    def _ambiguity(self, field: Field, written: str, unit: str, target: str) -> str:
        """Note what is assumed, and say if the cells so far leave a number's unit in doubt."""
        if target == units.FRACTION and (written or not field.unit):
            return ""
        if not field.unit:
            self._note(field, f"the model has no unit, and is taken to be in {target}")
        elif not written and field.size and field.name not in self._table.units:
            self._note(field, f"numbers with no unit are taken to be in {unit}")
        elif not units.are_same(unit, field.unit):
            self._note(field, f"{unit} was converted to {field.unit}")
        seen = self._units[field.name]
        if not any(units.are_same(written, each) for each in seen):
            seen.append(written)
        others = list(filter(None, seen))
        if not field.unit:
            may_mix = (field.guesses_units or not field.size) and units.are_convertible(target, "s")
            is_mixed = others[1:] and not may_mix
            return f"is not in {seen[0]}, and the training table had no unit" if is_mixed else ""
        # Beside 1.2 K, 950 may be kelvins or less than a thousand.
        is_several = others[1:] and not field.size  # Once there is a model, its unit is known.
        is_mixed = "" in seen and others and (is_several or units.are_convertible(others[0], "k"))
        about = "is among numbers that have no unit" if written else "has no unit"
        return f"{about}, where other cells have {' and '.join(others)}" if is_mixed else ""

    def _conflict(self, field: Field, fault: str, cell: str, stops_streams: bool) -> None:
        if stops_streams or not self._table.is_live:
            raise ValueError(
                f"{cell} in the column {field.name!r} of {self._table.name} {fault}; write the "
                "column in one unit"
            )
        self._note(field, f"a number {fault}")

    def _note(self, field: Field, remark: str) -> None:
        if (note := f"In {field.name!r}, {remark}.") not in self._table.notes:
            self._table.notes.append(note)


def _assumed_unit(field: Field, unit: str) -> str:
    """The unit of a model that has none. With no size either, it read durations as seconds."""
    if (field.size or 0) <= 1 and units.are_convertible(unit, units.FRACTION):
        return units.FRACTION
    return units.SECONDS if not field.size and units.are_convertible(unit, units.SECONDS) else unit


def _first_of(cells: Cells, chosen: Mask, block: Block) -> str:
    first = int(chosen.argmax())
    return f"{str(cells[first].as_py())[:40]!r} on line {block.lines[first]}"
