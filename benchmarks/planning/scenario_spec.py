"""One of a suite's scenarios: where its rows are, which are normal, and how they are split."""

import glob
import os
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from occbench.benchmarks.planning.sections import (
    Contamination,
    Count,
    Names,
    Section,
    Share,
    Steps,
    as_mapping,
)
from occbench.common.lists import are_paths, as_list
from occbench.datasets.dataset import Scenario, SplitKind, Step, as_classes
from occbench.datasets.in_memory import implied_settings, is_pair
from occbench.datasets.registry import built_in_scenario
from occbench.datasets.schema import Schema


def _as_classes(value: Any) -> Any:
    classes = as_classes(value)
    return "rest" if classes == "rest" else list(map(str, classes))


def _as_schema(value: Any) -> Any:
    return value if isinstance(value, str | Path) else Schema.of(value).to_dict()


def is_data(given: Any) -> bool:
    """Whether this is a whole scenario that comes from Python."""
    return is_pair(given) or isinstance(given, Scenario)


def by_name(scenarios: Any) -> Any:
    """Give a name to each scenario that comes as data, alone or in a list."""
    if isinstance(scenarios, Mapping):
        return {name: _keys_of(each) for name, each in scenarios.items()}
    given = [scenarios] if is_data(scenarios) else as_list(scenarios)
    if not any(map(is_data, given)):
        return as_mapping(given)
    names = (f"data-{number}" if given[1:] else "data" for number in count(1))
    return by_name(dict((next(names), e) if is_data(e) else (e, None) for e in given))


def _keys_of(scenario: Any) -> Any:
    return {"data": scenario} if is_data(scenario) else {} if scenario is None else scenario


Classes = Annotated[list[str] | Literal["rest"], BeforeValidator(_as_classes)]
Files = Annotated[list[Path], BeforeValidator(as_list)]
_FILE_KEYS = ("test", "label", "ignore", "keep", "time", "group", "schema")


class ScenarioSpec(Section):
    """With no ``dataset``, ``file`` or ``data``, it is the built-in scenario of the same name."""

    dataset: str | None = None
    file: Files = []
    test: Files = []
    data: Any = Field(None, exclude=True, repr=False)
    """Rows from Python. A results folder is shared, so it never gets a copy."""
    test_data: Any = Field(None, exclude=True, repr=False)
    in_memory: bool = False
    """What a folder records instead."""
    label: str | None = None
    ignore: Names = []
    keep: Names = []
    keep_order: bool = False
    """Whether detectors get the columns in the table's order, and not in order of name."""
    time: str | None = None
    group: str | None = None
    schema: Annotated[dict[str, Any] | Path | None, BeforeValidator(_as_schema)] = None  # type: ignore[assignment]
    """A file is read when the scenario is located, so that a results folder has its keys."""
    normal: Classes | None = None
    anomalous: Classes = "rest"
    max_rows: Count | None = None
    """Of each side. The others are never used, which saves embedding them."""
    first_normal_rows: Count | None = None
    """Use only this many normal rows, from the start of the data."""
    split: SplitKind | None = None
    train_fraction: Share | None = None
    contamination: Contamination | None = None
    prepare: Steps | None = None
    standardise: bool = False
    """Short for ``prepare: [standardise]``."""
    robust: bool = False
    """Whether arrays get the steps that a model would give them, as tables do."""

    @model_validator(mode="before")
    @classmethod
    def _from_python(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        data, test = given.get("data"), given.get("test")
        if data is None and (test is None or isinstance(test, list) or are_paths(test)):
            return given
        data = given.get("file") if data is None else data
        implied = {"normal": 0} if isinstance(data, Scenario) else implied_settings(data, given)
        moved = {"data": data, "test_data": test, "file": None, "test": None, "in_memory": True}
        return given | implied | moved

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.dataset and self.is_users:
            raise ValueError("give a dataset or a file, not both")
        may_be_split = bool(self.file) and all(path.suffix == ".npz" for path in self.file)
        if (self.dataset or self.is_users) and self.normal is None and not may_be_split:
            raise ValueError("say which classes are normal, as in normal: [0]")
        if not (self.dataset or self.is_users) and (self.normal or self.anomalous != "rest"):
            raise ValueError("say which dataset or file these classes are from")
        if not self.is_users and (given := [key for key in _FILE_KEYS if getattr(self, key)]):
            raise ValueError(f"{given[0]} goes with a file, but there is no file")
        return self

    @property
    def is_users(self) -> bool:
        return bool(self.file) or self.in_memory

    def resolved(self, name: str) -> "ScenarioSpec":
        """Spell out a built-in scenario."""
        if self.dataset or self.is_users:
            return self
        return ScenarioSpec.model_validate(vars(self) | vars(built_in_scenario(name)))

    def with_steps(self, steps: Sequence[Step] | None) -> "ScenarioSpec":
        return self.model_copy(update={"prepare": steps and list(steps)})

    def located(self, name: str, folder: Path) -> dict[str, "ScenarioSpec"]:
        """Find the files, from ``folder``. A pattern gives a scenario for each file."""
        found = self._with_paths(lambda path: _located(path, folder))
        if isinstance(self.schema, Path):
            schema = Schema.of(_located(self.schema, folder)).to_dict()
            found = found.model_copy(update={"schema": schema})
        if len(self.file) != 1 or found.file[0].exists():
            return {name: found}
        for root in _roots(folder):
            matches = [root / each for each in sorted(glob.glob(str(self.file[0]), root_dir=root))]  # noqa: PTH207
            if len({path.stem for path in matches}) < len(matches):
                raise ValueError(f"{self.file[0]} matches two files of the same name")
            if matches:
                return {f"{name}-{p.stem}": found.model_copy(update={"file": [p]}) for p in matches}
        return {name: found}

    def as_recorded(self, folder: Path) -> dict[str, Any]:
        """Undo `located`, so that a record says nothing of this machine's folders."""

        def relative(path: Path) -> Path:
            shared = [root for root in _roots(folder)[1:] if path.is_relative_to(root)]
            return Path(os.path.relpath(path, shared[0] if shared else folder.resolve()))

        return self._with_paths(relative).model_dump(mode="json", exclude_defaults=True)

    def _with_paths(self, change: Callable[[Path], Path]) -> "ScenarioSpec":
        paths = {key: [change(path) for path in getattr(self, key)] for key in ("file", "test")}
        return self.model_copy(update=paths)


def _roots(folder: Path) -> list[Path]:
    return [Path(root).resolve() for root in (folder, os.environ.get("OCCBENCH_DATA")) if root]


def _located(path: Path, folder: Path) -> Path:
    places = [Path(os.path.normpath(root / path)) for root in _roots(folder)]
    return next((place for place in places if place.exists()), places[0])
