"""run.json: what was run, in enough detail to run it again."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PositiveInt

from occbench.benchmarks.metrics import Metric, Mix
from occbench.benchmarks.planning.changes import Change
from occbench.benchmarks.planning.sections import Params, PublishedBlocks
from occbench.benchmarks.planning.suite import Point
from occbench.benchmarks.statistics.jackknife import Jackknife
from occbench.datasets.dataset import Dependence, SplitKind, Step
from occbench.detectors.thresholds import Threshold
from occbench.splitting.split import Level

Copies = Annotated[float, Field(ge=1, allow_inf_nan=False)]


class Histogram(BaseModel):
    """The first repeat's test scores. Those beyond ``low`` and ``high`` are in the end bins."""

    low: float
    high: float
    cut: float
    normal: list[int]
    anomalous: list[int]


class ScenarioRecord(BaseModel):
    split: SplitKind = "random"
    dependence: Dependence = "random"
    """How rows were held out to set a false-alarm rate."""
    train_fraction: float = 0.8
    contamination: Level | None = None
    """Its own level, in place of the run's."""
    mix: Mix | None = None
    """The weights of the classes in every metric, if not their numbers of test rows."""
    columns: list[str] = []
    """For a user's table or a log, the columns that were used."""
    schema: dict[str, Any] | None = None  # type: ignore[assignment]
    """For a user's table, its whole schema."""
    drifting: list[str] = []
    """Those that drift among the normal rows, the worst first."""
    subjects: tuple[PositiveInt, PositiveInt] | None = None
    """How many have normal rows, and how many anomalous ones."""
    copies: tuple[Copies, Copies] = (1, 1)
    """Rows for each independent row: of the normal class, and of the anomalous. 1 for subjects."""

    @property
    def unrecorded(self) -> set[str]:
        """The counts that an earlier release did not make, so that their defaults say nothing."""
        return {"subjects", "copies"} - self.model_fields_set


class ConfigRecord(BaseModel):
    scenario: str
    point: Point = {}
    label: str
    detector: str
    params: Params
    """Those that the suite set, or that won its search."""
    all_params: Params = {}
    """The same, with the detector's defaults for the rest."""
    prepare: list[Step] = []
    threshold: Threshold
    holds_out: bool = False
    """Whether its fits held rows out, as they do if any rule searched is a false-alarm rate."""
    normal_share: float | None = None
    """If too few anomalies could be mixed in, the smaller share of the normal rows that trained."""
    searched: list[str] = []
    """The parameters that had more than one value, ``threshold`` among them."""
    search_history: list[str] = []
    search_failures: list[str] = []
    """Why candidates dropped out."""
    n_candidates: int = 1
    """How many choices of hyperparameters were tried."""
    n_choosing_anomalies: int | None = None
    """The anomalies on which its search chose, if it had one."""
    selection_variances: dict[str, float] = {}
    """What that choice adds to each metric's variance, by being made on a sample of rows."""
    is_developed_on: bool = False
    """Whether the detector's design or defaults were chosen with this scenario's labels."""
    is_transductive: bool = False
    jackknife: Jackknife | None = None
    note: str = ""
    histogram: Histogram | None = None
    loss_curve: list[float] = []
    """The first repeat's, like ``histogram`` and ``false_alarms_over_time``."""
    false_alarms_over_time: list[float] = []
    """For rows in time order, the rate in equal runs of the normal test rows."""


class RunRecord(BaseModel):
    format: Literal[4] = 4
    name: str = ""
    title: str = "Comparison of detectors"
    description: str = ""
    overrides: list[Change] = []
    """What the run's options changed in its suite."""
    metric: str = "macro_f1"
    own_metrics: dict[str, Metric] = {}
    """Those that plug-ins registered."""
    reference: str | None = None
    seed: int = 0
    repeats: int = 1
    stopped_early: bool = False
    """Whether the intervals were settled before the suite's last repeat."""
    stop_within: float | None = None
    max_train_rows: int | None = None
    contamination: Level = 0.0
    """The level that was asked for, unless it is an axis."""
    axes: dict[str, list[Any]] = {}
    validation: float = 0.0
    selection: Literal["validation", "test"] = "validation"
    store: str = "."
    """The store's folder, relative to this one."""
    unavailable: list[str] = []
    families: dict[str, list[str]] = {}
    """Each one's scenarios in the whole suite, of which this run may have only some."""
    published: PublishedBlocks = []
    suite: dict[str, Any] | None = None
    """The suite as it ran, with all inheritance resolved. Format 1 did not keep it."""
    scenarios: dict[str, ScenarioRecord] = {}
    configs: list[ConfigRecord] = Field([], alias="cells")

    @property
    def key_columns(self) -> list[str]:
        """The columns that tell one configuration's rows from another's, in every CSV file."""
        return ["scenario", *self.axes, "detector"]

    def as_text(self) -> str:
        """A line for each configuration: compact enough to commit, and still readable in a diff."""
        unknown = {name: each.unrecorded for name, each in self.scenarios.items()}
        content = self.model_dump(mode="json", exclude={"configs": True, "scenarios": unknown})
        configs = ",\n".join(
            f"  {config.model_dump_json(exclude_defaults=True)}" for config in self.configs
        )
        lines = [f" {json.dumps(key)}: {json.dumps(value)}," for key, value in content.items()]
        return "\n".join(["{", *lines, ' "cells": [', configs, " ]", "}", ""])
