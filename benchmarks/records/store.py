"""Finished trials, in one SQLite file. Only the driver writes it, one transaction per trial."""

import json
import sqlite3
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from occbench.benchmarks.outcome import Outcome, Scores
from occbench.benchmarks.planning.code_hasher import digest
from occbench.detectors.thresholds import Calibration
from occbench.splitting.jackknife_blocks import Blocks
from occbench.splitting.split import ScenarioFacts

FILE_NAME = "store.sqlite"
FORMAT = 2
_FACTS = TypeAdapter(ScenarioFacts)
_SCHEMA = f"""
BEGIN;
CREATE TABLE trials (key TEXT PRIMARY KEY, details TEXT NOT NULL, scores BLOB NOT NULL);
CREATE TABLE scenarios (key TEXT PRIMARY KEY, facts TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Store:
    """``scores`` is the arrays, joined and deflated, and ``details`` is JSON for the rest."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        with self._translating_errors():
            self._database = sqlite3.connect(self.path, timeout=60, isolation_level=None)
            (found,) = self._database.execute("PRAGMA user_version").fetchone()
            if found == 0:
                if self._database.execute("SELECT name FROM sqlite_master").fetchone():
                    raise sqlite3.DatabaseError("it is another program's database")
                self._database.executescript(_SCHEMA)
        if found > FORMAT:
            raise ValueError(f"{self.path} has format {found}, which needs a newer occbench")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def versions(self, key: str) -> list[tuple[str, dict[str, str], str | None]]:
        """Return the full key, the inputs and the run of each outcome that a trial has had."""
        query = "SELECT key, details FROM trials WHERE key BETWEEN :key AND :key || '.'"
        with self._translating_errors():
            rows = self._database.execute(query, {"key": key}).fetchall()
        found = {full_key: json.loads(details) for full_key, details in rows}
        return [(k, each.get("inputs", {}), each.get("run_id")) for k, each in found.items()]

    def save(self, key: str, outcome: Outcome) -> str:
        """Return the full key. Changed scores get a new one, since a folder may need the old."""
        details = dict(vars(outcome))
        calibration = dict(vars(details.pop("calibration")))
        test, validation = details.pop("test"), details.pop("validation")
        arrays = [test.normal, test.anomalous, validation.normal, validation.anomalous]
        arrays.append(calibration.pop("held_out"))
        details |= {"calibration": calibration, "lengths": [len(array) for array in arrays]}
        blocks = details.pop("blocks") or ()
        details["n_units"] = [each.n_units for each in blocks]
        joined = np.concatenate(arrays).astype("<f8").tobytes()
        joined += b"".join(each.numbers.tobytes() for each in blocks)
        if test.timeline is not None:
            details["timeline_length"] = len(test.timeline)
            joined += test.timeline.tobytes() + validation.timeline.tobytes()
        if outcome.run_id is not None:
            key += "-" + digest([outcome.inputs, calibration, zlib.crc32(joined)])[:12]
        scores = zlib.compress(joined, level=1)
        self._upgrade()
        self._row("REPLACE INTO trials VALUES (?, ?, ?)", key, json.dumps(details), scores)
        return key

    def remove(self, key: str) -> None:
        self._row("DELETE FROM trials WHERE key = ?", key)

    def add(self, other: "Store", replacing: Collection[str]) -> None:
        """Copy another store's trials. Of two with one key, ours stays unless ``replacing``."""
        self._upgrade()
        with self._translating_errors(), self._database:
            self._database.execute("BEGIN")
            for row in other._database.execute("SELECT key, details, scores FROM trials"):
                clash = "REPLACE" if row[0] in replacing else "IGNORE"
                self._database.execute(f"INSERT OR {clash} INTO trials VALUES (?, ?, ?)", row)

    def load(self, key: str) -> Outcome | None:
        if (row := self._row("SELECT details, scores FROM trials WHERE key = ?", key)) is None:
            return None
        with self._translating_errors():
            details, joined = json.loads(row[0]), zlib.decompress(row[1])
        ends = np.cumsum(details.pop("lengths"))
        *scores, held_out = np.split(np.frombuffer(joined, "<f8", ends[-1]), ends[:-1])
        rest = np.frombuffer(joined, np.uint8, offset=8 * ends[-1])
        if n_units := details.pop("n_units", None):
            *numbers, rest = np.split(rest, ends[:2])
            details["blocks"] = tuple(map(Blocks, numbers, n_units))
        length = details.pop("timeline_length", None)
        test = Scores(scores[0], scores[1], rest[:length] if length else None)
        validation = Scores(scores[2], scores[3], rest[length:] if length else None)
        calibration = Calibration(held_out=held_out, **details.pop("calibration"))
        return Outcome(test, validation, calibration, **details)

    def save_facts(self, key: str, facts: ScenarioFacts) -> None:
        self._row("REPLACE INTO scenarios VALUES (?, ?)", key, _FACTS.dump_json(facts).decode())

    def facts(self, key: str) -> ScenarioFacts | None:
        row = self._row("SELECT facts FROM scenarios WHERE key = ?", key)
        return _FACTS.validate_json(row[0]) if row else None

    def _upgrade(self) -> None:
        """Format 1 is this one without blocks, so it needs only its new number when written to."""
        if self._row("PRAGMA user_version") != (FORMAT,):
            self._row(f"PRAGMA user_version = {FORMAT}")

    def _row(self, statement: str, *values: object) -> tuple | None:
        with self._translating_errors():
            return self._database.execute(statement, values).fetchone()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise OSError(
                f"{self.path} cannot be used ({error}). Finished trials are kept: make room or "
                "fix the permissions, and run the same command again"
            ) from error
        except (sqlite3.DatabaseError, zlib.error) as error:
            raise ValueError(
                f"{self.path} is damaged or is not a store ({error}); move it away to start afresh"
            ) from error
