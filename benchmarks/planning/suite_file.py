"""Read a suite from YAML or from a dict, and say where in it any mistake is."""

import fnmatch
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NoReturn, Self

import yaml
from pydantic import ValidationError

from occbench.benchmarks.metrics import check_metric
from occbench.benchmarks.planning.changes import changes_between, listed_changes
from occbench.benchmarks.planning.detector_spec import DetectorSpec
from occbench.benchmarks.planning.scenario_spec import ScenarioSpec
from occbench.benchmarks.planning.sections import FAMILY_METRICS, Place, Section, explained, members
from occbench.benchmarks.planning.suite import Suite
from occbench.common.wording import check_name, suggestion
from occbench.datasets.registry import ON_REQUEST, SCENARIOS, built_in_scenario, check_dataset_name
from occbench.detectors.registry import check_parameters, detector_class

BUILT_IN = Path(__file__).parents[1] / "suites"

MAX_VALUES = 1_000_000
MAX_DEPTH = 50


def built_in_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.yaml"), key=lambda p: p.stem)}


def load_suite(suite: str | Path | Mapping[str, Any], folder: Path = Path()) -> Suite:
    """Return a built-in suite, or the one in a YAML file or a dict, with every name in it checked.

    A path, and any path in a dict, is taken from ``folder``.
    """
    if isinstance(suite, Mapping):
        return _load(_Source(dict(suite), folder), ())
    return _load(_Source.read(_find(suite, folder)), ())


def _find(name_or_path: str | Path, folder: Path) -> Path:
    path = folder / name_or_path
    if path.is_file():
        return path
    name, known = str(name_or_path), built_in_suites()
    if name in known:
        return known[name]
    if path.suffix:
        raise ValueError(f"the suite file {path} does not exist")
    raise ValueError(f"there is no suite {name!r}{suggestion(name, known)}")


def _load(source: "_Source", children: tuple[Path, ...]) -> Suite:
    given, parent = {"name": source.path.stem if source.path else ""} | source.content, None
    if (base := given.pop("extends", None)) is not None:
        with source.at("extends"):
            parent_path = _find(str(base), source.folder)
            children += (source.path.resolve(),) if source.path else ()
            if parent_path.resolve() in children:
                raise ValueError("a suite cannot extend itself")
        parent = _load(_Source.read(parent_path), children)
    try:
        suite = Suite.model_validate(_inherited(parent, given) if parent else given)
    except ValidationError as invalid:
        raise source.error(*explained(invalid)) from None
    scenarios: dict[str, ScenarioSpec] = {}
    for name, spec in suite.scenarios.items():
        with source.at("scenarios", name):
            if spec.dataset:
                check_dataset_name(spec.dataset)
            elif not spec.is_users:
                matches = fnmatch.filter(SCENARIOS, name) or [name]
                built_in_scenario(matches[0])
                scenarios |= {each: suite.scenarios.get(each, spec) for each in matches}
                continue
            scenarios |= spec.located(name, source.folder)
    suite = suite.model_copy(update={"scenarios": scenarios})
    suite = _with_members(suite, source) if "families" in given else suite
    _check_detectors(suite, source)
    _check_scenario_names(suite, source, [*scenarios, *(parent.scenarios if parent else ())])
    return _captioned(suite, parent, given) if parent else suite


def _captioned(suite: Suite, parent: Suite, given: Mapping[str, Any]) -> Suite:
    """The parent's title and description need not hold once anything has changed."""
    caption = {} if parent.has_detectors_of(suite) else {"description": ""}
    if changes := changes_between(parent.settings, suite.settings):
        caption = {
            "title": f"A variation of {parent.name}",
            "description": f"Changed from {parent.name}: {listed_changes(changes)}.",
        }
    return suite.model_copy(update={key: text for key, text in caption.items() if key not in given})


def _inherited(parent: Suite, given: dict[str, Any]) -> dict[str, Any]:
    """A key replaces the parent's, but what is still named keeps the settings that it had."""
    # The changes that may explain a suite's figures are changes to that suite alone.
    blocks = [block.model_dump(exclude={"changes", "also_tried"}) for block in parent.published]
    merged = parent.model_dump() | {"published": blocks} | given
    own = given.get("published")
    if isinstance(own, dict) and own and "source" not in own:
        merged["published"] = [block | own for block in blocks]
    for section in ("scenarios", "detectors"):
        named = given.get(section)
        if isinstance(named, list) and all(isinstance(name, str) for name in named):
            named = dict.fromkeys(named)
        if isinstance(named, dict):
            known = getattr(parent, section)
            merged[section] = {name: _overlaid(known.get(name), own) for name, own in named.items()}
    if given.get("detectors") and parent.reference not in given["detectors"]:
        merged["reference"] = given.get("reference")
    return merged


def _overlaid(base: Any, own: Any) -> Any:
    if isinstance(base, DetectorSpec) and isinstance(own, dict):
        params = own.get("params")
        base = base.without(params if isinstance(params, dict) else ())
    base = base.model_dump() if isinstance(base, Section) else base
    if own and isinstance(base, dict) and isinstance(own, dict):
        return base | {key: _overlaid(base.get(key), value) for key, value in own.items()}
    return base if own is None else own


def _with_members(suite: Suite, source: "_Source") -> Suite:
    families = {}
    for family, patterns in suite.families.items():
        with source.at("families", family):
            families[family] = members(patterns, list(suite.scenarios))
    return suite.model_copy(update={"families": families})


def _check_detectors(suite: Suite, source: "_Source") -> None:
    for label, spec in suite.detectors.items():
        with source.at("detectors", label):
            name = suite.detector_name(label)
            detector_class(name)
            for scenario in suite.scenarios:
                spec.named(label).rules(scenario, suite.threshold)
        sections: dict[tuple[str, ...], Any] = {("params",): spec.params, ("grid",): spec.grid}
        sections |= {("scenarios", key): params for key, params in spec.scenarios.items()}
        for section, params in sections.items():
            for param in params:
                with source.at("detectors", label, *section, param):
                    check_parameters(name, [param])
    for axis in suite.sweep:
        label, _, param = axis.rpartition(".")
        if label:
            with source.at("sweep", axis):
                check_name("detector", label, suite.detectors)
                check_parameters(suite.detector_name(label), [param])
    if suite.reference is not None:
        with source.at("reference"):
            check_name("detector", suite.reference, suite.detectors)


def _check_scenario_names(suite: Suite, source: "_Source", scenarios: list[str]) -> None:
    by_scenario: list[tuple[Place, dict[str, Any]]] = []
    for block in suite.published:
        with source.at("published", "metric"):
            check_metric(block.metric)
            if any(suite.families.keys() & each.keys() for each in block.figures.values()):
                check_name("metric for a family called", block.metric, FAMILY_METRICS)
        with source.at("published", "at"):
            if not (block.at.keys() <= suite.axes.keys() and any(map(block.is_for, suite.points))):
                raise ValueError(f"the suite's sweep has no point {block.at}")
        by_scenario += [(("published", "figures", n), each) for n, each in block.figures.items()]
    for label, spec in suite.detectors.items():
        for key in ("scenarios", "notes"):
            by_scenario.append((("detectors", label, key), getattr(spec, key)))
    for place, entries in by_scenario:
        for key in entries.keys() - {*scenarios, *SCENARIOS, *ON_REQUEST, *suite.families}:
            problem = f"the suite has no scenario {key!r}{suggestion(key, scenarios)}"
            raise source.error((*place, key), problem)


@dataclass(frozen=True)
class _Source:
    content: dict[str, Any]
    folder: Path
    path: Path | None = None
    root: yaml.Node | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            loader = PlainLoader(path.read_bytes())
            root = loader.get_single_node()
            content = loader.construct_document(root) if root else None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise ValueError(f"{path}, line {line}: {error.problem}") from None
        except (KeyError, ValueError) as error:
            raise ValueError(f"{path} has a value that does not fit its tag: {error}") from None
        except yaml.YAMLError:
            raise ValueError(f"{path} is not text in UTF-8 or UTF-16") from None
        if not isinstance(content, dict):
            raise ValueError(f"{path} is not a suite: it needs the keys scenarios and detectors")
        return cls(content, path.parent, path, root)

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
        where = [f"{self.path}, line {line + 1}" if self.path else "the suite"]
        where += [".".join(map(str, place))] if place else []
        return ValueError(f"{', '.join(where)}: {problem}")


class PlainLoader(yaml.SafeLoader):
    """Reads plain values as people mean them: 1e-3 is a number, and `no` and 010 are text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self._depth = 0
        self._extents: dict[int, tuple[int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Keep each node's size and height as they will be once its aliases are spelled out."""
        mark = self.peek_event().start_mark

        def refuse(problem: str) -> NoReturn:
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)

        if self._depth > MAX_DEPTH:
            refuse(f"it is nested more than {MAX_DEPTH} deep")
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if node.end_mark is None:
            refuse("an alias refers to what contains it")
        if id(node) not in self._extents:
            children = [] if isinstance(node, yaml.ScalarNode) else node.value
            if isinstance(node, yaml.MappingNode):
                children = [child for pair in children for child in pair]
            sizes, heights = zip((0, 0), *(self._extents[id(c)] for c in children), strict=True)
            self._extents[id(node)] = 1 + sum(sizes), 1 + max(heights)
        size, height = self._extents[id(node)]
        if size > MAX_VALUES or height > MAX_DEPTH:
            refuse(f"it has over {MAX_VALUES:,} values or {MAX_DEPTH} levels, aliases included")
        return node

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


def parse_settings(settings: Sequence[str]) -> dict[str, Any]:
    """Turn ["nu=1e-3", "kernel=rbf"] into parameters. Values are written as in a suite."""
    params = {}
    for setting in settings:
        name, _, text = (part.strip() for part in setting.partition("="))
        if not (name and text):
            raise ValueError(f"a parameter is set as NAME=VALUE, not {setting!r}")
        if name in params:
            raise ValueError(f"the parameter {name} is set twice")
        params[name] = _value(name, text)
    return params


def _value(name: str, text: str) -> Any:
    try:
        return None if text == "None" else yaml.load(text, PlainLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"the value of {name}, {text!r}, cannot be read") from error
