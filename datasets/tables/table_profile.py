"""Profile a whole table: its rows, their labels, and the type of each other column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from occbench.datasets import limits
from occbench.datasets.spelling import printable, some
from occbench.datasets.tables import column_profile, parsing
from occbench.datasets.tables.columns import NumberReader
from occbench.datasets.tables.table import Block, Table

SHOWN_COLUMNS = 40


@dataclass(frozen=True)
class TableProfile:
    table: Table
    block: Block
    label: str | None
    labels: NDArray[np.str_]
    profiles: dict[str, column_profile.ColumnProfile]
    kept: set[str]
    """The columns that the user asked to keep."""

    def is_feature(self, name: str) -> bool:
        """Whether the column is known to be one, so that no test may find it another role."""
        profile = self.profiles[name]
        is_number = not (profile.left_out or profile.column.categories)
        return name in self.kept or (self.table.is_matrix and is_number)

    def listing(self) -> str:
        """Describe each column on a line. A wide table's plain numeric columns share one."""
        counts = [f"{name} ({n:,})" for name, n in sorted(Counter(self.labels.tolist()).items())]
        about = {self.table.label: "left out: the labels", self.label: f"the label: {some(counts)}"}
        about |= {name: str(profile) for name, profile in self.profiles.items()}
        lines = {printable(name): about[name] for name in self.table.names if name in about}
        if (plain := list(lines.values()).count("numbers")) > SHOWN_COLUMNS:
            lines = {name: text for name, text in lines.items() if text != "numbers"}
            lines[f"{plain:,} {'others' if lines else 'columns'}"] = "numbers"
        width = max(map(len, lines), default=0)
        return "\n".join(f"  {name:<{width}}  {text}" for name, text in lines.items())


def profile_table(
    table: Table, label: str | None, ignore: Sequence[str], keep: Sequence[str]
) -> TableProfile:
    ignored, kept = (
        {table.names[at] for places in table.find(list(names)) for at in places}
        for names in (ignore, keep)
    )
    label = label and table.spell(label)
    block, labels = labelled_rows(table, label)
    names = [name for name in dict.fromkeys(table.names) if name not in (label, table.label)]
    places, marks = dict(zip(names, table.find(names), strict=True)), NumberReader(table)
    marks.observe({name: block.columns[places[name][0]] for name in set(names) - ignored})
    profiles = {}
    for name, (first, *_) in places.items():
        heading = table.headings[first] if any(table.headings) else name
        profile = column_profile.profile_column(
            name, heading, block.columns[first], block, marks, table.is_matrix
        )
        if name in kept and profile.description == column_profile.DATES:
            raise ValueError(f"{name!r} holds dates; add a column for the hour or the weekday")
        if name in ignored:
            profile = replace(profile, left_out=profile.left_out or column_profile.ASKED)
        elif name in kept and profile.left_out != column_profile.EMPTY:
            profile = replace(profile, left_out=None)
        elif name in table.row_ids:
            profile = replace(profile, left_out=profile.left_out or column_profile.COUNTER)
        if not profile.left_out:
            table.cells(block, places[name])  # Raises if columns with this heading differ.
        if heading.strip() or profile.left_out != column_profile.EMPTY:
            profiles[name] = profile
    return TableProfile(table, block, label, labels, profiles, kept)


def labelled_rows(table: Table, label: str | None) -> tuple[Block, NDArray[np.str_]]:
    """Return the non-empty, labelled rows and their classes. With no label, every class is ""."""
    block = table.whole()
    is_empty = np.ones(len(block.lines), dtype=bool)
    for column in block.columns:
        is_empty = is_empty & parsing.are_blank(column) if is_empty.any() else is_empty
    if is_empty.all():
        raise ValueError(f"{table.name} has headings but no rows")
    classes, codes = [""], np.zeros(len(is_empty))
    if label:
        classes, codes = parsing.categories(table.cells(block, table.find([label])[0]))
    if not classes:
        raise ValueError(f"the label column {label!r} of {table.name} is empty")
    limits.check(f"the label column {label!r}", len(classes), limits.CATEGORIES, "classes")
    is_used = ~is_empty & ~np.isnan(codes)
    for rows, what in (is_empty, "empty row(s)"), (~is_used & ~is_empty, "row(s) with no label"):
        if len(lines := block.lines[rows]):
            table.notes.append(f"Skipped {len(lines):,} {what}, the first on line {lines[0]}.")
    if not is_used.all():
        block = Block([column.filter(is_used) for column in block.columns], block.lines[is_used])
    return block, np.array(classes)[codes[is_used].astype(np.intp)]
