"""The leaderboard's tracks. Each is a suite, and a folder of entries that were run on it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from occbench.benchmarks.planning.changes import PROTOCOL
from occbench.benchmarks.planning.detector_spec import DetectorSpec
from occbench.benchmarks.planning.suite import Suite
from occbench.benchmarks.planning.suite_file import built_in_suites, load_suite
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.merge_checks import check_joinable
from occbench.benchmarks.records.results import Results
from occbench.common.wording import check_name
from occbench.detectors.thresholds import is_rate

ENTRIES = Path(__file__).with_name("entries")
DESCRIPTIONS = ENTRIES / "descriptions.csv"
SUITES = {"default": "leaderboard", "tuned": "leaderboard-tuned", "adbench": "adbench"}
ANCHOR = "knn"
QUICK_STEP = 5
_READ = "run.json", "runs.csv", "provenance.json"
_FIXED = {*PROTOCOL, "seed", "repeats", "stop_within", "sweep", "search", "time_limit"}


@dataclass(frozen=True)
class Track:
    suite: Suite

    @classmethod
    def named(cls, name: str) -> Self:
        check_name("track", name, SUITES)
        return cls(load_suite(built_in_suites()[SUITES[name]]))

    @classmethod
    def of(cls, run: Results) -> Self:
        """The track that a run was on, in full or on its quick subset."""
        for name in (name for name, suite in SUITES.items() if suite == run.record.name):
            track = cls.named(name)
            if set(run.record.scenarios) in (set(track.suite.scenarios), set(track.quick_sets)):
                return track
        raise ValueError(f"{run.folder} holds a run that is not on one of the leaderboard's tracks")

    @property
    def name(self) -> str:
        return next(name for name, suite in SUITES.items() if suite == self.suite.name)

    def is_quick(self, run: Results) -> bool:
        return len(run.record.scenarios) < len(self.suite.scenarios)

    @cached_property
    def entries(self) -> list[Results]:
        records = sorted((ENTRIES / self.suite.name).glob("*/run.json"))
        return [Results.load(path.parent) for path in records]

    @cached_property
    def anchor(self) -> Results:
        """The entry whose data and splits every other must share."""
        return next(each for each in self.entries if ANCHOR in set(each.runs["detector"]))

    @cached_property
    def published(self) -> pd.DataFrame:
        """Other people's results: a row for each method and set, and a column for each metric."""
        path = ENTRIES / self.suite.name / "published.csv"
        return pd.read_csv(path) if path.exists() else pd.DataFrame()

    @cached_property
    def descriptions(self) -> pd.Series:
        """By label, what each shipped detector is, and where it departs from its paper."""
        texts = pd.read_csv(DESCRIPTIONS, index_col="detector", keep_default_na=False)
        if self.suite.budget:  # A search replaces the defaults.
            return texts["description"]
        return (texts["description"] + " " + texts["defaults"]).str.strip()

    @cached_property
    def field_id(self) -> str:
        """Changes with anything that ships for the board, and so with any value that it shows."""
        paths = [entry.folder / name for entry in self.entries for name in _READ]
        paths += [*(ENTRIES / self.suite.name).glob("published.csv"), DESCRIPTIONS]
        return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:8]

    @cached_property
    def sets(self) -> pd.DataFrame:
        """Each data set's width, training rows, and shares of anomalies and of duplicates."""
        runs, data = self.anchor.runs, provenance.load(self.anchor.folder)["data"]
        counts = ["n_train", "n_test", "n_test_normal", "normal_duplicates"]
        own = runs[runs["detector"] == ANCHOR]
        means = own.groupby("scenario", sort=False)[counts].mean().astype(float)
        return pd.DataFrame(
            {
                "width": {name: data[name]["columns"] for name in means.index},
                "size": means["n_train"],
                "anomalies": 1 - means["n_test_normal"] / means["n_test"],
                "duplicates": means["normal_duplicates"] / means["n_test_normal"],
            }
        )

    @property
    def quick_sets(self) -> list[str]:
        """Every fifth set in order of width, so that each width has its share."""
        by_width = self.sets["width"].sort_values(kind="stable").index
        return [name for name in self.sets.index if name in by_width[QUICK_STEP // 2 :: QUICK_STEP]]

    def violations(self, entry: Results) -> Iterator[str]:
        """Say how a run departs from the track's protocol, on the sets that it has."""
        ran = entry.record.suite or {}
        expected = self.suite.with_options().model_dump(mode="json", include=_FIXED)
        for key, value in expected.items():
            if ran.get(key) != value:
                yield f"its {key} is {ran.get(key)!r}, where the track's is {value!r}"
        for label, given in ran.get("detectors", {}).items():
            yield from self.special_treatment(label, DetectorSpec.model_validate(given))
        (rule,) = self.suite.threshold
        for config in entry.configs_run:
            if (config.threshold, config.holds_out) != (rule, is_rate(rule)):
                yield f"{config.label} has a threshold rule of its own"
        if entry.gaps:
            yield "{1} was not run on {0}".format(*entry.gaps[0])
        try:
            check_joinable(self.anchor, entry)
        except ValueError as error:
            yield str(error).partition(": ")[2]

    def special_treatment(self, label: str, spec: DetectorSpec) -> Iterator[str]:
        """Say what a detector is given that the others were not."""
        if spec.scenarios or (spec.grid and not self.suite.budget):
            yield f"{label} has parameters for single data sets, or a search"
        if spec.prepare is not None:
            yield f"{label} has its own preprocessing, which belongs inside the detector"
