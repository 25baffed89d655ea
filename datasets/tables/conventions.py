"""Settle how a file writes the cells that can be read in two ways: 1,234 and 01/02/2024."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from occbench.datasets.schema import Schema
from occbench.datasets.tables import parsing
from occbench.datasets.tables.table import Table

SETTLED = 10  # With so large a lead, no more cells are looked at.


@dataclass
class Convention:
    """One of two ways to write a column, as the cells that can be read in only one way show it."""

    lead: int = 0
    """By how many such cells the first way leads."""
    doubtful: str | None = None
    """A cell that can be read in both."""
    _assumed: bool | None = None

    def observe(self, lead: int, doubtful: str | None) -> None:
        self.lead, self.doubtful = self.lead + lead, self.doubtful or doubtful

    def shown(self, usual: bool | None) -> bool | None:
        """Whether it is the first way. One stray cell does not overrule the ``usual`` way."""
        return self.lead > 0 if abs(self.lead) > (usual is not None) else usual

    def settled(self, usual: bool | None, place: str, readings: str, advice: str) -> bool | None:
        """As `shown`, but a doubtful cell must have a way, and the same one throughout."""
        way = self.shown(usual)
        if self.doubtful and (way is None or self._assumed not in (None, way)):
            why = "no other shows which" if way is None else "later rows show that it was misread"
            raise ValueError(
                f"{self.doubtful!r} in {place} may have {readings}, and {why}; {advice}"
            )
        self._assumed = way if self.doubtful else None
        return way


class DecimalMarks:
    """A column's own cells come first, then the other columns', and then the schema's mark."""

    def __init__(self, table: Table, schema: Schema) -> None:
        self._table, self._schema = table, schema
        self._columns: dict[str, Convention] = defaultdict(Convention)
        self._all = Convention()
        self._used = set[str]()

    def observe(self, columns: Mapping[str, parsing.Cells]) -> None:
        for name, cells in columns.items():
            if abs(self._columns[name].lead) < SETTLED:
                self._columns[name].observe(*parsing.decimal_evidence(cells))
        leads = [column.lead for column in self._columns.values()] or [0]
        self._all.lead = sum(leads) * (min(leads) * max(leads) >= 0)

    @property
    def mark(self) -> str | None:
        """The one that the columns so far have, if they agree."""
        return min(self._used) if len(self._used) == 1 else None

    def of(self, name: str) -> str:
        column, separator = self._columns[name], self._table.delimiter
        usual = {".": True, ",": False}.get(self._schema.decimal_char or "")
        has_point = "." in (column.doubtful or "")
        if column.doubtful and (usual is None or separator != self._schema.delimiter):
            # Commas separate the cells of decimal points, and semicolons those of decimal commas.
            natural = {",": True, ";": False}.get(separator or "", usual is not False)
            usual = has_point if has_point in (usual, natural) else None
        is_contested = separator == ";" and usual is False and self._all.lead > 0
        usual = None if is_contested and column.doubtful else self._all.shown(usual)
        is_point = column.settled(
            usual,
            f"the column {name!r} of {self._table.name}",
            "decimals or a thousands separator",
            "save it without thousands separators, or give a schema's decimalChar",
        )
        mark = "," if is_point is False else "."
        if is_point is not None and (column.lead or column.doubtful):
            self._used.add(mark)
        return mark
