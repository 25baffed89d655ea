"""A suite: the scenarios, the detectors and the protocol of one experiment."""

from collections.abc import Collection, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    model_validator,
)

from occbench.benchmarks.metrics import check_metric
from occbench.common.names import suggestion
from occbench.datasets.registry import SCENARIOS
from occbench.detectors.registry import detector_class
from occbench.detectors.thresholds import Threshold, check_rule


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_mapping(value: Any) -> Any:
    """Let a list of names, or a name with nothing after it, stand for the defaults."""
    if isinstance(value, list):
        if any(isinstance(item, dict | list) for item in value):
            raise ValueError("a list here holds only names; to give settings, remove the dashes")
        if repeated := [name for name in value if value.count(name) > 1]:
            raise ValueError(f"{repeated[0]!r} is listed twice")
        return {str(name): {} for name in value}
    if isinstance(value, dict):
        return {name: {} if spec is None else spec for name, spec in value.items()}
    return value


def _as_classes(value: Any) -> Any:
    return value if value == "rest" else [str(label) for label in _as_list(value)]


Params = dict[str, JsonValue]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Rule = Annotated[Threshold, BeforeValidator(check_rule)]
Classes = Annotated[list[str] | Literal["rest"], BeforeValidator(_as_classes)]
OneOrMore = BeforeValidator(_as_list), Field(min_length=1)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise UnknownKeyError(str(key), list(cls.model_fields))
        return {key: value for key, value in given.items() if value is not None}


class UnknownKeyError(ValueError):
    def __init__(self, key: str, known: list[str]) -> None:
        super().__init__(f"there is no key {key!r}{suggestion(key, known)}")
        self.key = key


class ScenarioSpec(Section):
    """With neither ``dataset`` nor ``file``, it is the built-in scenario of the same name."""

    dataset: str | None = None
    file: Path | None = None
    label: str | None = None
    ignore: Annotated[list[str], BeforeValidator(_as_list)] = []
    normal: Classes | None = None
    anomalous: Classes = "rest"
    standardise: bool = False
    """Standardise a built-in data set's columns on the training rows, as tables always are."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.dataset and self.file:
            raise ValueError("give a dataset or a file, not both")
        if (self.dataset or self.file) and self.normal is None:
            raise ValueError("say which classes are normal, as in normal: [0]")
        if not (self.dataset or self.file) and (self.normal or self.anomalous != "rest"):
            raise ValueError("say which dataset or file these classes are from")
        if not self.file and (self.label or self.ignore):
            raise ValueError("label and ignore name the columns of a file, but there is no file")
        return self

    def resolved(self, name: str) -> "ScenarioSpec":
        if self.dataset or self.file:
            return self
        return ScenarioSpec(**vars(SCENARIOS[name]), standardise=self.standardise)


class DetectorSpec(Section):
    detector: str | None = None
    """The registry's name for it, where the suite's name is only a label."""
    params: Params = {}
    scenarios: dict[str, Params] = {}
    """Parameters for one scenario, over ``params``."""
    grid: dict[str, Annotated[list[JsonValue], *OneOrMore]] = {}
    notes: dict[str, str] = {}
    """A footnote for one scenario's cell."""

    def candidates(self, scenario: str) -> list[Params]:
        """Every choice of parameters, the threshold apart, with the last key changing fastest."""
        fixed = self.params | self.scenarios.get(scenario, {})
        fixed.pop("threshold", None)
        grid = {name: values for name, values in self.grid.items() if name != "threshold"}
        if "epochs" in grid:  # Each training can then carry on from the one before.
            grid["epochs"] = grid.pop("epochs")
        return [fixed | dict(zip(grid, values, strict=True)) for values in product(*grid.values())]

    def rules(self, scenario: str, default: list[Threshold]) -> list[Threshold]:
        given = (self.params | self.scenarios.get(scenario, {}) | self.grid).get("threshold")
        return default if given is None else [check_rule(r) for r in _as_list(given) or [given]]

    def without(self, names: Collection[str]) -> "DetectorSpec":
        """Forget some parameters wherever they are set, so that others can take their place."""

        def others(params: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in params.items() if name not in names}

        scenarios = {name: others(params) for name, params in self.scenarios.items()}
        changes = {"params": others(self.params), "grid": others(self.grid), "scenarios": scenarios}
        return self.model_copy(update=changes)


class Round(Section):
    """One round of screening, after which only the best ``keep`` candidates go on."""

    keep: Count
    repeats: Count = 1
    max_values: Count | None = None
    """Train on, and score, no more rows of each class than hold this many numbers."""


class Search(Section):
    validation: Share | None = None
    """The share of each class that is set aside. A fair search sets aside a fifth by default."""
    rounds: list[Round] = [Round(keep=8, max_values=800_000), Round(keep=2, repeats=3)]
    exhaustive: bool = False


class Published(Section):
    """Other people's figures. They are shown beside ours, and decide nothing."""

    source: str
    metric: Annotated[str, AfterValidator(check_metric)] = "macro_f1"
    figures: dict[str, dict[str, float]] = {}
    params: dict[str, dict[str, Params]] = {}


class Suite(Section):
    title: str = "Comparison of detectors"
    description: str = ""
    seed: Annotated[int, Field(ge=0, strict=True)] = 0
    repeats: Count = 20
    train_fraction: Share = 0.8
    max_train_rows: Count | None = None
    contamination: Annotated[list[Annotated[float, Field(ge=0, lt=0.5)]], *OneOrMore] = [0.0]
    threshold: Annotated[list[Rule], *OneOrMore] = [0.05]
    metric: Annotated[str, AfterValidator(check_metric)] = "macro_f1"
    time_limit: Annotated[float, Field(gt=0, le=1e9)] = 3600
    selection: Literal["validation", "test"] = "validation"
    search: Search = Search()
    scenarios: Annotated[dict[str, ScenarioSpec], BeforeValidator(_as_mapping), Field(min_length=1)]
    detectors: Annotated[dict[str, DetectorSpec], BeforeValidator(_as_mapping), Field(min_length=1)]
    published: Published | None = None

    def detector_name(self, label: str) -> str:
        return self.detectors[label].detector or label

    def validation_share(self) -> float:
        if self.search.validation:
            return self.search.validation
        has_choice = any(
            len(spec.candidates(scenario)) * len(spec.rules(scenario, self.threshold)) > 1
            for spec in self.detectors.values()
            for scenario in self.scenarios
        )
        return 0.2 if has_choice and self.selection == "validation" else 0.0

    def with_options(
        self,
        *,
        detectors: Sequence[str] | None = None,
        scenarios: Sequence[str] | None = None,
        repeats: int | None = None,
        seed: int | None = None,
        threshold: Threshold | None = None,
        exhaustive: bool = False,
    ) -> "Suite":
        """Narrow or widen the suite. A name that it does not list runs with its defaults."""
        # Leaving out the detector with the grid must not change the others' splits.
        search = {"validation": self.validation_share() or None}
        changes: dict[str, Any] = {
            "search": vars(self.search)
            | search
            | {"exhaustive": exhaustive or self.search.exhaustive},
            "repeats": self.repeats if repeats is None else repeats,
            "seed": self.seed if seed is None else seed,
        }
        specs = self.detectors
        if threshold is not None:
            changes["threshold"] = check_rule(threshold)
            specs = {name: spec.without(["threshold"]) for name, spec in specs.items()}
        for name in detectors or ():
            if name not in self.detectors:
                detector_class(name)
        for name in scenarios or ():
            if name not in (known := [*self.scenarios, *SCENARIOS]):
                raise ValueError(f"there is no scenario {name!r}{suggestion(name, known)}")
        changes["detectors"] = {name: specs.get(name) for name in detectors or specs}
        if scenarios:
            changes["scenarios"] = {name: self.scenarios.get(name) for name in scenarios}
        return Suite.model_validate(vars(self) | changes)
