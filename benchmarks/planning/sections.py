"""What a suite's sections have in common, and the small ones: families and published results."""

import warnings
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)

from occbench.common.lists import as_list
from occbench.common.wording import check_name, suggestion
from occbench.datasets.dataset import Step
from occbench.datasets.images import embedding
from occbench.datasets.images.embedding import Embedding
from occbench.datasets.preprocessing import BASELINE, HISTORY, WINDOW, check_step
from occbench.splitting.split import NATURAL, Level

# Scenarios have a key of this name, which was also a method of Pydantic 1.
warnings.filterwarnings("ignore", 'Field name "schema"')


FAMILY_METRICS = (
    *("roc_auc", "vus_pr", "f1", "detection_rate", "false_alarm_rate"),
    *("events_caught", "delay", "false_episodes"),
)


Distance = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def as_mapping(value: Any) -> Any:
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


def _as_steps(value: Any) -> list[Step]:
    steps = [{step: None} if step in embedding.STEPS else step for step in as_list(value)]
    if any(Embedding.of([step]) for step in steps[1:]):
        raise ValueError("a network needs the images themselves, so it must be the first step")
    names = [next(iter(step), None) if isinstance(step, dict) else step for step in steps]
    if WINDOW in names and BASELINE in names[names.index(WINDOW) :]:
        raise ValueError(f"{BASELINE} must come before {WINDOW}")
    if WINDOW in names and HISTORY in names:
        raise ValueError(f"{HISTORY} and {WINDOW} each give a row its past, so take one of them")
    first = Embedding.of(steps)
    return [first.step, *map(check_step, steps[1:])] if first else list(map(check_step, steps))


def checked_level(level: Any) -> Level:
    if level == NATURAL:
        return NATURAL
    if type(level) not in (int, float) or not 0 <= level < 0.5:
        raise ValueError(
            f"a level of contamination is at least 0 and less than 0.5, or {NATURAL}; not {level!r}"
        )
    return float(level)


Model = TypeVar("Model", bound=BaseModel)
Place = Sequence[str | int]
Params = dict[str, JsonValue]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Contamination = Annotated[Level, BeforeValidator(checked_level)]
Names = Annotated[list[str], BeforeValidator(as_list)]
Steps = Annotated[list[Any], BeforeValidator(_as_steps)]
OneOrMore = BeforeValidator(as_list), Field(min_length=1)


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


def validated(kind: type[Model], content: dict[str, Any]) -> Model:
    try:
        return kind.model_validate(content)
    except ValidationError as invalid:
        place, problem = explained(invalid)
        raise ValueError(": ".join([*map(str, place), problem])) from None


def explained(invalid: ValidationError) -> tuple[Place, str]:
    """Say where the first mistake is, and what it is."""
    error = invalid.errors()[0]
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, UnknownKeyError):
        return (*error["loc"], cause.key), str(cause)
    if cause is not None:
        return error["loc"], str(cause)
    if error["type"] == "missing":
        return error["loc"], "this key is missing"
    if error["type"] in ("model_type", "dict_type"):
        return error["loc"], f"this should be keys with values, not {error['input']!r}"
    return error["loc"], f"{error['msg'][0].lower()}{error['msg'][1:]} (it is {error['input']!r})"


def members(patterns: list[str], scenarios: list[str]) -> list[str]:
    """Spell out a family, so that a run of fewer scenarios can tell that it has only a part."""
    found = []
    for pattern in patterns:
        matches = [name for name in scenarios if name == pattern or fnmatchcase(name, pattern)]
        if not matches:
            check_name("scenario in this suite called", pattern, scenarios)
        found += matches
    return list(dict.fromkeys(found))


class Published(Section):
    """Published results by one metric. Each mapping is by detector, and then by scenario."""

    source: str
    metric: Annotated[str, AfterValidator(lambda name: name.lower().replace("-", "_"))] = "macro_f1"
    figures: dict[str, dict[str, float]] = {}
    spreads: dict[str, dict[str, Distance]] = {}
    """The published standard deviations."""
    params: dict[str, dict[str, Params]] = {}
    tolerance: Distance = 0.02
    at: Params = {}
    """The point of a sweep that the results are for. By default, its first."""
    changes: Names = []
    """Suites that each vary this one, and so may explain a result that it does not reproduce."""
    also_tried: dict[str, Count] = {}
    """How many other changes were tried, by their kind. Each was a chance of a lucky match."""

    @model_validator(mode="after")
    def _spreads_have_values(self) -> Self:
        for detector, spreads in self.spreads.items():
            for scenario in spreads.keys() - self.figures.get(detector, {}).keys():
                raise ValueError(f"{detector} has a spread on {scenario}, but no figure")
        return self

    def is_for(self, point: Params) -> bool:
        return all(point.get(axis, value) == value for axis, value in self.at.items())

    def tolerance_for(self, detector: str, scenario: str) -> float:
        """How far from a published value ours may be, and still reproduce it."""
        return max(self.tolerance, 2 * self.spreads.get(detector, {}).get(scenario, 0))


def named_changes(blocks: list[Published]) -> list[str]:
    return list(dict.fromkeys(name for block in blocks for name in block.changes))


PublishedBlocks = Annotated[list[Published], BeforeValidator(lambda given: as_list(given or []))]
