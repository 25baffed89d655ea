"""Find the columns that say whose a row is: which patient's, machine's or tag's.

No heading is consulted. An ID is known by how its values repeat, and by how their rows differ.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from occbench.datasets.tables import column_profile, correlation
from occbench.datasets.tables.column_profile import FEW, Values
from occbench.datasets.tables.row_keys import FILE
from occbench.datasets.tables.table_profile import TableProfile

Rows = NDArray[np.intp]

SEVERAL, MANY = 5, 10
LARGEST_SHARE = 0.15
# The mean intraclass correlation that marks many subjects, and that marks even a few.
DISTINCT, SEPARATE = 0.15, 0.8
SHORTEST_SERIES = 50
MOST_FEATURES = 50


class Candidates:
    """The columns of text or whole numbers that repeat among the given rows, and their files."""

    def __init__(self, profiled: TableProfile, rows: Rows, group: str | None) -> None:
        self.rows, self.profiles = rows, profiled.profiles
        used = (name for name, profile in self.profiles.items() if not profile.left_out)
        self.features = sorted(filter(self._is_number, used))
        others = self.profiles.keys() - {group}
        self.ignored = {n for n in others if self.profiles[n].left_out == column_profile.ASKED}
        self.values: dict[str, Values] = {}
        for name, profile in sorted(self.profiles.items()):
            is_time = profile.left_out in (column_profile.DATES, column_profile.TIMES)
            filled = profile.values[rows][~np.isnan(profile.values[rows])]
            is_id = len(filled) > len(rows) / 2 and column_profile.are_whole(filled)
            if name == group or (is_id and not is_time and not profiled.is_feature(name)):
                self.values[name] = np.nan_to_num(profile.values, nan=-np.inf)
        if (files := profiled.block.files) is not None:
            self.values[FILE] = pd.factorize(files)[0].astype(np.float64)
        self.counts = {n: np.unique(v[rows], return_counts=True)[1] for n, v in self.values.items()}

    def codes(self, names: Sequence[str], rows: Rows) -> NDArray[np.int64]:
        """Number the rows by their values in all of these columns."""
        codes = np.zeros(len(rows), np.int64)
        for name in names:
            # A complex number holds a pair of codes.
            codes = pd.factorize(codes + 1j * pd.factorize(self.values[name][rows])[0])[0]
        return codes

    def numbers(self, rows: Rows, but: Sequence[str] = (), most: int | None = None) -> Values:
        names = [name for name in self.features if name not in but]
        names = names[:: 1 + len(names) // most] if most else names
        return np.array([self.profiles[n].values[rows] for n in names]).reshape(-1, len(rows)).T

    def subjects(self) -> list[str]:
        """Return the ID to split by, and then any that are nested in it."""
        found = {n: r for n in self.values if n != FILE and (r := self._intraclass(n)) is not None}
        if not found:
            return []
        # Of nested IDs, take the coarsest: holding out visits would train on their patients.
        best = max(found.values())  # It is below zero if no subjects differ.
        strong = [name for name in found if found[name] >= min(best / 2, best)]
        first = min(strong, key=lambda name: (self.count(name) < SEVERAL, self.count(name)))
        return [first, *(name for name in found if self.count(name) > self.count(first))]

    def series(self, order: Rows, times: Values | None, subjects: Sequence[str]) -> list[str]:
        """Return the columns that divide rows, which are in time order, into long series."""
        long = [n for n, c in self.counts.items() if len(c) > 1 and np.median(c) >= SHORTEST_SERIES]
        long = [name for name in long if name not in self.ignored]
        long.sort(key=lambda name: (name not in subjects, name == FILE, self._is_number(name)))
        if times is not None and (panel := self.panel(long, order, times)):
            return panel
        for name in long:
            # A state, such as "on", lasts a while and comes back. Series take turns, or mix.
            values = self.values[name]
            in_turn = [
                rows for rows in (order, self.rows) if correlation.is_contiguous(values[rows])
            ]
            mixed = [order] if np.mean(values[order[1:]] != values[order[:-1]]) > 0.25 else []
            if self._is_number(name) and name not in subjects:  # It may be a quantity.
                is_id = self.count(name) >= SEVERAL and not self._is_setting(name)
                in_turn, mixed = in_turn if is_id else [], []
            if any(self._jumps(name, rows) for rows in in_turn + mixed):
                return [name]
        return []

    def panel(self, names: Sequence[str], rows: Rows, times: Values) -> list[str]:
        """If times repeat, return the columns with which each comes once, in a grid half full."""
        moments, chosen = pd.factorize(times[rows])[0], list[str]()
        n_distinct = n_times = moments.max() + 1
        for name in names if n_times < 0.7 * len(rows) else ():
            codes = self.codes([*chosen, name], rows)
            count = len(pd.unique(moments + n_times * codes))
            if count > 1.2 * n_distinct and n_times * (codes.max() + 1) <= 2 * len(rows):
                chosen, n_distinct = [*chosen, name], count
        return chosen if n_distinct >= 0.98 * len(rows) else []

    def _jumps(self, name: str, order: Rows) -> bool:
        """Whether some column moves much further where the ID changes than within one ID's rows."""

        def mean_steps(rows: Rows, changes: bool) -> tuple[Values, int]:
            at = np.flatnonzero((np.diff(self.codes([name], rows)) != 0) == changes)
            at = at[:: 1 + len(at) // correlation.MOST_ROWS]
            steps = self.numbers(rows[at + 1], [name]) - self.numbers(rows[at], [name])
            return pd.DataFrame(np.abs(steps)).mean().to_numpy(), len(at)

        by_id = order[np.argsort(self.values[name][order], kind="stable")]
        (across, n_changes), (within, _) = mean_steps(order, True), mean_steps(by_id, False)
        spread = pd.DataFrame(self.numbers(order[:: 1 + len(order) // 1000], [name])).std()
        by_chance = (within + spread.to_numpy() / 20) * (1.5 + 4 / np.sqrt(max(n_changes, 1)))
        return bool((across > by_chance).any())

    def only_drift(self, name: str, order: Rows) -> bool:
        """Whether the subjects differ only as time does, like the lots from a drifting line."""
        rows = correlation.sample_segments(order, len(self.features))
        numbers, codes = self.numbers(rows, [name]), self.codes([name], rows)
        across = correlation.autocorrelation_across_subjects(numbers, codes)
        within = correlation.intraclass_correlation(numbers, codes)
        return not within or (bool(across) and across.mean > 0.8 * within.mean)

    def count(self, name: str) -> int:
        return len(self.counts[name])

    def _is_number(self, name: str) -> bool:
        return name != FILE and not self.profiles[name].column.categories

    def _is_setting(self, name: str) -> bool:
        """Whether a few numbers are round or of many sizes, as speeds are and serials are not."""
        values = np.unique(self.values[name][self.rows])
        values = np.abs(values[np.isfinite(values)].clip(-(2.0**62), 2.0**62)).astype(np.int64)
        if len(values) > FEW or np.median(np.diff(values)) == 1:
            return False
        return bool(np.gcd.reduce(values) > 1 or values.max() > 10 * values.min())

    def _is_serial(self, name: str) -> bool:
        """Whether numbers that come in runs are handed out, and no measurement that was sorted."""
        if self.count(name) <= FEW:
            return False
        runs, values = self.counts[name][1:-1], self.values[name][self.rows]  # The ends may be cut.
        if runs.var() < runs.mean() / 2:  # Chance would give a measurement less equal runs.
            return True
        values = values[np.isfinite(values)]
        is_numbered = values.min() in (0, 1) or values.max() < 2 * values.min()
        # A measurement's runs are its histogram, so each is like the next.
        autocorrelation = 1 - np.mean(np.diff(runs) ** 2) / (2 * runs.var())
        return bool(is_numbered and autocorrelation < 2.5 / np.sqrt(len(runs)))

    def _intraclass(self, name: str) -> float | None:
        """The mean intraclass correlation of the measurements, if the column is an ID."""
        counts, values, is_number = self.counts[name], self.values[name], self._is_number(name)
        if not (self.features and 2 < len(counts) <= 0.75 * counts.sum()):
            return None
        categories = self.profiles[name].column.categories or ()
        are_codes = not is_number and all(any(map(str.isdigit, each)) for each in categories)
        is_in_turn = correlation.is_contiguous(values[self.rows])
        # A column with a dominant value is a category, whose rare values matter.
        is_balanced = counts.max() <= max(LARGEST_SHARE, 2 / len(counts)) * counts.sum()
        is_many = is_balanced and len(counts) >= (SEVERAL if are_codes or is_in_turn else MANY)
        if is_number and (not is_many or np.median(counts) <= 2 or self._is_setting(name)):
            return None
        if not is_many and self.features[1:]:  # A few words are IDs only as one column's tags.
            return None
        rows = self.rows[np.argsort(values[self.rows], kind="stable")]
        rows = correlation.sample_segments(rows, len(self.features))
        numbers, codes = self.numbers(rows, [name], MOST_FEATURES), self.codes([name], rows)
        intraclass = correlation.intraclass_correlation(numbers, codes)
        differ = bool(intraclass) and intraclass.mean >= (DISTINCT if is_many else SEPARATE)
        # Even if subjects do not differ, later rows will bring new ones, which must be no alarms.
        keep_coming = is_many and is_in_turn and len(counts) >= MANY
        if is_number:  # Adjacent doses have similar rows, and adjacent IDs do not.
            adjacent = correlation.autocorrelation_across_subjects(numbers, codes)
            differ &= adjacent.correlations.mean() < intraclass.correlations.mean() / 2
            keep_coming = keep_coming and not adjacent and self._is_serial(name)
        else:
            keep_coming |= is_many and are_codes and len(counts) > FEW
        return intraclass.mean if differ or keep_coming else None
