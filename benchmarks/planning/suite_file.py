"""Read a suite from YAML, and say where in the file any mistake is."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError

from occbench.benchmarks.planning.suite import DetectorSpec, Section, Suite, UnknownKeyError
from occbench.common.names import suggestion
from occbench.datasets.registry import SCENARIOS, check_dataset_name
from occbench.detectors.registry import check_parameters, detector_class

BUILT_IN = Path(__file__).parents[1] / "suites"
Place = Sequence[str | int]


def built_in_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.yaml"), key=lambda p: p.stem)}


def load_suite(name_or_path: str | Path) -> Suite:
    """Return a built-in suite, or the one in a YAML file, with every name in it checked."""
    return _load(_find(name_or_path, Path()), ())


def _find(name_or_path: str | Path, folder: Path) -> Path:
    if (path := folder / name_or_path).is_file():
        return path
    if (name := str(name_or_path)) in (known := built_in_suites()):
        return known[name]
    if path.suffix:
        raise ValueError(f"the suite file {path} does not exist")
    raise ValueError(f"there is no suite {name!r}{suggestion(name, known)}")


def _load(path: Path, children: tuple[Path, ...]) -> Suite:
    file = _SuiteFile(path)
    given, parent = file.content, None
    if (base := given.pop("extends", None)) is not None:
        with file.at("extends"):
            parent_path = _find(str(base), path.parent)
            if parent_path.resolve() in (children := (*children, path.resolve())):
                raise ValueError("a suite cannot extend itself")
        parent = _load(parent_path, children)
    try:
        suite = Suite.model_validate(_inherited(parent, given) if parent else given)
    except ValidationError as invalid:
        raise file.error(*_explained(invalid.errors()[0])) from None
    _check_names(suite, file, [*suite.scenarios, *(parent.scenarios if parent else ())])
    scenarios = {
        name: spec.model_copy(update={"file": (path.parent / spec.file).absolute()})
        for name, spec in suite.scenarios.items()
        if spec.file
    }
    return suite.model_copy(update={"scenarios": suite.scenarios | scenarios})


def _inherited(parent: Suite, given: dict[str, Any]) -> dict[str, Any]:
    """A key replaces the parent's, but what is still named keeps the settings that it had."""
    merged = parent.model_dump() | given
    for section in ("scenarios", "detectors"):
        named = given.get(section)
        if isinstance(named, list) and all(isinstance(name, str) for name in named):
            named = dict.fromkeys(named)
        if isinstance(named, dict):
            known = getattr(parent, section)
            merged[section] = {name: _over(known.get(name), own) for name, own in named.items()}
    return merged


def _over(base: Any, own: Any) -> Any:
    if isinstance(base, DetectorSpec) and isinstance(own, dict):
        params = own.get("params")
        base = base.without(params if isinstance(params, dict) else ())
    base = base.model_dump() if isinstance(base, Section) else base
    if own and isinstance(base, dict) and isinstance(own, dict):
        return base | {key: _over(base.get(key), value) for key, value in own.items()}
    return base if own is None else own


def _explained(error: Any) -> tuple[Place, str]:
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


def _check_names(suite: Suite, file: "_SuiteFile", scenarios: list[str]) -> None:
    for name, scenario in suite.scenarios.items():
        with file.at("scenarios", name):
            if scenario.dataset:
                check_dataset_name(scenario.dataset)
            elif not scenario.file and name not in SCENARIOS:
                raise ValueError(f"there is no scenario {name!r}{suggestion(name, SCENARIOS)}")
    by_scenario: dict[tuple[str, ...], dict[str, Any]] = {
        ("published", "figures", name): figures
        for name, figures in (suite.published.figures if suite.published else {}).items()
    }
    for label, spec in suite.detectors.items():
        with file.at("detectors", label):
            detector_class(name := suite.detector_name(label))
            for scenario_name in suite.scenarios:
                spec.rules(scenario_name, suite.threshold)
        sections: dict[tuple[str, ...], Any] = {("params",): spec.params, ("grid",): spec.grid}
        sections |= {("scenarios", key): params for key, params in spec.scenarios.items()}
        for section, params in sections.items():
            for param in params:
                with file.at("detectors", label, *section, param):
                    check_parameters(name, [param])
        by_scenario |= {("detectors", label, "scenarios"): spec.scenarios}
        by_scenario |= {("detectors", label, "notes"): spec.notes}
    for place, entries in by_scenario.items():
        for key in entries.keys() - {*scenarios, *SCENARIOS}:
            problem = f"the suite has no scenario {key!r}{suggestion(key, scenarios)}"
            raise file.error((*place, key), problem)


class PlainLoader(yaml.SafeLoader):
    """Reads plain values as people mean them: 1e-3 is a number, and `no` and 010 are text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"the key {key.value!r} is repeated"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9_]*)",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}.items():
    PlainLoader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None
    )


class _SuiteFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            loader = PlainLoader(path.read_bytes())
            self.root = loader.get_single_node()
            content = loader.construct_document(self.root) if self.root else None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise ValueError(f"{path}, line {line}: {error.problem}") from None
        except (KeyError, ValueError) as error:
            raise ValueError(f"{path} has a value that does not fit its tag: {error}") from None
        except yaml.YAMLError:
            raise ValueError(f"{path} is not text in UTF-8 or UTF-16") from None
        if not isinstance(content, dict):
            raise ValueError(f"{path} is not a suite: it needs the keys scenarios and detectors")
        self.content: dict[str, Any] = content

    @contextmanager
    def at(self, *place: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self.error(place, str(error)) from None

    def error(self, place: Place, problem: str) -> ValueError:
        node, line = self.root, 0
        for step in place:
            if isinstance(node, yaml.MappingNode):
                found = [(key, value) for key, value in node.value if key.value == step]
            elif isinstance(node, yaml.SequenceNode):
                found = [(v, v) for index, v in enumerate(node.value) if step in (index, v.value)]
            else:
                found = []
            if not found:
                break
            key, node = found[-1]
            line = key.start_mark.line
        return ValueError(f"{self.path}, line {line + 1}, {'.'.join(map(str, place))}: {problem}")
