"""A verdict on each published result: reproduced, explained, beyond any threshold, or open."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Self

import pandas as pd

from occbench.benchmarks.analysis.pooling import by_detector
from occbench.benchmarks.analysis.ranking import Ranking, is_selected_on_test
from occbench.benchmarks.metrics import CEILINGS
from occbench.benchmarks.planning.sections import Published, named_changes
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.runs_csv import in_columns
from occbench.common.lists import grouped

REPRODUCED, EXPLAINED, BEYOND, OPEN = "reproduced", "explained", "beyond any threshold", "open"
VERDICTS = REPRODUCED, EXPLAINED, BEYOND, OPEN
VERDICT_COLUMNS = ["tolerance", "best_cut_on_test_labels", "verdict", "explained_by"]


def change_folder(home: Path, change: str) -> Path:
    return home / "changes" / Path(change).name.removesuffix(".yaml")


@dataclass(frozen=True)
class Claim:
    """One published result."""

    block: int
    scenario: str
    """Or a family."""
    detector: str
    value: float
    tolerance: float


@dataclass(frozen=True, eq=False)
class Reproduction:
    """Our values for the published results, from the suite itself or from one of its changes."""

    name: str
    results: Results
    rankings: dict[int, Ranking] = field(default_factory=dict)
    """For each block of published results whose metric and point the run has."""
    values: dict[Claim, float] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, results: Results, home: Results) -> Self:
        reproduction = cls(name, results)
        for number, block in enumerate(home.record.published):
            # To measure by another metric is a change like any other.
            is_main = block.metric == home.record.metric
            metric = results.record.metric if is_main else block.metric
            if (ranking := _ranking_for(block, results, metric)) is None:
                continue
            reproduction.rankings[number] = ranking
            means = _means(ranking, block)
            for detector, by_scenario in block.figures.items():
                for scenario, value in by_scenario.items():
                    if detector in means and scenario in means.index:
                        tolerance = block.tolerance_for(detector, scenario)
                        claim = Claim(number, scenario, detector, value, tolerance)
                        reproduction.values[claim] = means.at[scenario, detector]
        return reproduction

    @cached_property
    def met(self) -> set[Claim]:
        return {c for c, ours in self.values.items() if abs(ours - c.value) <= c.tolerance + 1e-12}

    def uses_test_labels(self, claim: Claim) -> bool:
        by_scenario = self.rankings[claim.block].uses_test_labels[claim.detector]
        uses_labels = by_scenario[_scenarios_of(claim, self.results)].any()
        return bool(uses_labels) or is_selected_on_test(self.results)


@dataclass(frozen=True, eq=False)
class Audit:
    ours: Reproduction
    changes: list[Reproduction]
    not_run: list[str]
    claims: list[Claim]
    """The claims on the ranking's detectors and scenarios. Verdicts still use the whole run."""
    unjudged: list[Claim]
    """The claims whose results an option changed. Those runs do not test the published values."""

    @classmethod
    def of(cls, ranking: Ranking) -> Self:
        home, changes, not_run = ranking.whole, [], []
        for name in named_changes(home.record.published):
            folder = change_folder(home.folder, name)
            if (folder / "runs.csv").is_file():
                changes.append(Reproduction.of(folder.name, Results.load(folder), home))
            else:
                not_run.append(folder.name)
        ours = Reproduction.of(home.record.name, home, home)
        scenarios, blocks = set(ranking.results.runs["scenario"]), shown_blocks(ranking)
        shown = [
            claim
            for claim in ours.values
            if claim.block in blocks
            and claim.detector in ranking.mean
            and scenarios.issuperset(_scenarios_of(claim, home))
        ]
        by_change = grouped((_is_overridden(claim, home), claim) for claim in shown)
        return cls(ours, changes, not_run, by_change.get(False, []), by_change.get(True, []))

    def verdict(self, claim: Claim) -> str:
        if claim in self.ours.met:
            return REPRODUCED
        if self.causes(claim):
            return EXPLAINED
        # Papers round, so our value at the best threshold is rounded too.
        return BEYOND if claim.value > round(self.at_best_threshold(claim), 3) else OPEN

    def causes(self, claim: Claim) -> list[Reproduction]:
        """The changes that explain a result that was not reproduced."""
        return [
            change
            for change in self.changes
            if claim in change.met - self.ours.met
            and not self.lost(change)
            and self._is_general(change, claim)
        ]

    def lost(self, change: Reproduction) -> set[Claim]:
        return (self.ours.met & change.values.keys()) - change.met

    def at_best_threshold(self, claim: Claim) -> float:
        """Our mean if each repeat had the best threshold for its test labels. NaN if unknown."""
        ceiling = self._ceilings.get(claim.block)
        if ceiling is None or claim.scenario not in ceiling.index:
            return float("nan")
        return ceiling.at[claim.scenario, claim.detector]

    def counts(self, claims: list[Claim] | None = None) -> dict[str, int]:
        found = Counter(map(self.verdict, self.claims if claims is None else claims))
        return {verdict: found[verdict] for verdict in VERDICTS}

    def frame(self) -> pd.DataFrame:
        rows, unjudged = [], set(self.unjudged)
        for claim in [*self.claims, *self.unjudged]:
            ranking = self.ours.rankings[claim.block]
            key = claim.scenario, *in_columns(ranking.results.points[0]).values(), claim.detector
            values = ranking.metric_name, self.ours.values[claim], claim.value, claim.tolerance
            causes = ", ".join(change.name for change in self.causes(claim))
            verdict = ("", "") if claim in unjudged else (self.verdict(claim), causes)
            rows.append([*key, *values, self.at_best_threshold(claim), *verdict])
        keys = self.ours.results.record.key_columns
        return pd.DataFrame(rows, columns=[*keys, "metric", "ours", "published", *VERDICT_COLUMNS])

    def _is_general(self, change: Reproduction, claim: Claim) -> bool:
        """Whether a change was tried on most results of the claim's detector, or of its data set.

        Those must include all that were reproduced without it. Any single result could be matched
        by some change.
        """
        block = [other for other in self.ours.values if other.block == claim.block]
        row = {other for other in block if other.detector == claim.detector}
        data_set = {other for other in block if other.scenario == claim.scenario}
        for claims in row, data_set:
            untried = claims - change.values.keys()
            if untried.isdisjoint(self.ours.met) and len(untried) < len(claims) / 2:
                return True
        return False

    @cached_property
    def _ceilings(self) -> dict[int, pd.DataFrame]:
        return {
            number: ranking.mean_of(CEILINGS[ranking.metric_name])
            for number, ranking in self.ours.rankings.items()
            if ranking.metric_name in CEILINGS
        }


def shown_blocks(ranking: Ranking) -> dict[int, Published]:
    """The published blocks to show: all of them, unless the ranking is by another metric."""
    record = ranking.whole.record
    return {
        number: block
        for number, block in enumerate(record.published)
        if ranking.metric_name in (record.metric, block.metric)
    }


def _scenarios_of(claim: Claim, results: Results) -> list[str]:
    return results.record.families.get(claim.scenario, [claim.scenario])


def _is_overridden(claim: Claim, results: Results) -> bool:
    places = product(results.record.overrides, _scenarios_of(claim, results))
    return any(change.touches(scenario, claim.detector) for change, scenario in places)


def _means(ranking: Ranking, block: Published) -> pd.DataFrame:
    """Ours by scenario, and for each family that has published values and was run whole."""
    runs, means = ranking.results.runs, ranking.mean.copy()
    named = {name for by_scenario in block.figures.values() for name in by_scenario}
    for family, members in ranking.results.record.families.items():
        if family in named and set(members) <= set(runs["scenario"]):
            pooled = by_detector(runs[runs["scenario"].isin(members)], list(means))
            means.loc[family] = pooled.get(ranking.metric_name)
    return means


def _ranking_for(block: Published, results: Results, metric: str) -> Ranking | None:
    points = list(filter(block.is_for, results.points))
    if not points or metric not in results.metrics:
        return None
    return Ranking.of(results.at(points[0]), metric)
