"""What a fit is told: which detector, on which rows and columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from occbench.benchmarks.planning.estimators import has_estimators, named
from occbench.common.lists import as_list
from occbench.datasets.dataset import Classes, Label, Step
from occbench.datasets.schema import Schema
from occbench.detectors import Detector, create
from occbench.detectors.registry import parameter_names
from occbench.detectors.thresholds import Threshold, check_rule

_OPTIONS = "label", "time", "group", "ignore", "keep", "split"


@dataclass(frozen=True)
class Settings:
    detector: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)
    threshold: Threshold | None = None
    seed: int = 0
    prepare: tuple[Step, ...] | None = None
    max_train_rows: int | None = None
    schema: Schema = field(default_factory=Schema)
    """As much of it as the user declared, in a schema or by options such as ``--ignore``."""
    normal: Sequence[Label] = ()
    anomalous: Sequence[Label] = ()
    keep_order: bool = False
    embed: str | None = None
    device: str = "cpu"
    patch_shape: tuple[int, ...] | None = None
    """What a row unflattens to, if it is an image's grid of patches."""

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Those of a call's arguments that are settings, and were given."""
        given = {each.name: arguments.get(each.name) for each in fields(cls)}
        given |= {name: as_list(given[name]) or None for name in ("normal", "anomalous")}
        schema = Schema.of(given["schema"], **{name: arguments.get(name) for name in _OPTIONS})
        given["schema"] = None if schema == Schema() else schema
        if given["detector"] is not None:
            given["keep_order"] = has_estimators(given["detector"]) or None
            given["detector"], params = named(given["detector"])
            given["params"] = params | dict(given["params"] or {})
        return {name: value for name, value in given.items() if value is not None}

    @property
    def label(self) -> str | None:
        return self.schema.label

    @property
    def classes(self) -> tuple[Classes, Classes] | None:
        """The normal classes and the anomalous ones, if any were named."""
        is_named = self.normal or self.anomalous
        return (self.normal or "rest", self.anomalous or "rest") if is_named else None

    def new_detector(self) -> Detector:
        offered = {"device": self.device != "cpu" and self.device, "patch_shape": self.patch_shape}
        supplied = {n: offered[n] for n in parameter_names(self.detector) if offered.get(n)}
        detector = create(self.detector, **{"random_state": self.seed, **supplied, **self.params})
        rule = self.threshold if self.threshold is not None else detector.threshold
        detector.threshold = check_rule(rule)
        return detector
