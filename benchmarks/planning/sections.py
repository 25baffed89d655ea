"""What the sections of a suite have in common: strict keys, and forgiving shapes of value."""

import warnings
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)

from occbench.common.lists import as_list
from occbench.common.names import suggestion
from occbench.datasets.dataset import Step
from occbench.datasets.images import embedding
from occbench.datasets.images.embedding import Embedding
from occbench.datasets.preprocessing import BASELINE, HISTORY, WINDOW, check_step
from occbench.splitting.split import NATURAL, Level

# Scenarios have a key of this name, which was also a method of Pydantic 1.
warnings.filterwarnings("ignore", 'Field name "schema"')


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
