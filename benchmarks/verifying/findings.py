"""What the checks of a folder find, and what that comes to."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
from tabulate import tabulate

SAME, ROUNDING, UNCONFIRMED, DIFFERS = "same", "within rounding", "unconfirmed", "DIFFERS"
NOT_CHECKED = "NOT CHECKED"
MOST_LISTED = 20  # Of the trials that are the same.
# What matters most comes last, where a terminal shows it.
_ORDER = SAME, DIFFERS.lower(), NOT_CHECKED.lower(), NOT_CHECKED, DIFFERS


@dataclass(frozen=True)
class Check:
    label: str
    """Only one in capitals affects the result."""
    text: str

    @property
    def matters(self) -> bool:
        return self.label.isupper()


Checks = Iterator[Check]


def checked(agrees: bool, text: str) -> Check:
    return Check(SAME if agrees else DIFFERS, text)


def unchecked(text: str, *, is_routine: bool = False) -> Check:
    """What is routine goes unchecked in every folder. With any other, it agrees only in part."""
    return Check(NOT_CHECKED.lower() if is_routine else NOT_CHECKED, text)


@dataclass(frozen=True, eq=False)
class Verification:
    """What `verify` returns. Print it for the command's output."""

    trials: pd.DataFrame
    """For each refitted trial, its verdict, and under ``figure`` the column that decided it."""
    n_recorded: int
    checks: list[Check]

    @property
    def agrees(self) -> bool:
        """Whether nothing that was checked differs. See also `agrees_in_full`."""
        holds = not any(each.label == DIFFERS for each in self.checks)
        return holds and not self.trials["verdict"].str.startswith(DIFFERS).any()

    @property
    def agrees_in_full(self) -> bool:
        """Whether it agrees, and nothing in it had to be taken on trust."""
        return self.agrees and not any(each.matters for each in self.checks)

    def __str__(self) -> str:
        keys = [key for key in ("change", "scenario", "detector", "repeat") if key in self.trials]
        rows = self.trials.sort_values(keys)
        is_same = rows["verdict"] == SAME
        texts = rows[~is_same | (is_same.cumsum() <= MOST_LISTED)].astype(object).map(_text)
        checks = sorted(self.checks, key=lambda each: _ORDER.index(each.label))
        verdict = "The folder agrees."
        if not self.agrees:
            verdict = f"The folder does not agree: see {DIFFERS}."
        elif not self.agrees_in_full:
            verdict = f"Nothing differs, but the folder agrees only in part: see {NOT_CHECKED}."
        n_agreeing = rows["verdict"].isin([SAME, ROUNDING]).sum()
        table = tabulate(texts, "keys", "simple", showindex=False, disable_numparse=True)
        lines = "\n".join(f"{each.label:11}  {each.text}" for each in checks)
        if rows.empty:  # A board of shipped results has no trials of its own.
            return f"{lines}\n\n{verdict}"
        tally = f"Refitted {len(rows)} of {self.n_recorded:,} trials, and {n_agreeing} agree."
        return f"{table}\n\n{lines}\n\n{tally} {verdict}"


def _text(value: Any) -> str:
    return "" if pd.isna(value) else f"{value:.6g}" if isinstance(value, float) else str(value)


def trial_name(run: Any) -> str:
    return f"{run['detector']} on {run['scenario']}, repeat {run['repeat']}"
