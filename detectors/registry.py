"""Find detectors by name: in this folder, in plug-in files, in other packages, or by path."""

import importlib
import inspect
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from sklearn.pipeline import Pipeline

from occbench.common.wording import check_name, suggestion
from occbench.detectors import plugins
from occbench.detectors.adapter import Adapter
from occbench.detectors.base import Detector, SearchSpace
from occbench.detectors.plugins import Plugin
from occbench.detectors.third_party import (
    SEARCH_SPACES,
    SHORT_NAMES,
    built_on,
    check_class,
    follows_pyod,
    is_deepod,
    is_third_party_path,
    picks_its_device,
    third_party_class,
)

Class = TypeVar("Class", bound=type)

ENTRY_POINT_GROUP = "occbench.detectors"
COMMON_PARAMETERS = ("threshold", "random_state")
BUILT_IN: frozenset[str] = frozenset()
"""The detectors that the package's ``__init__`` imports, which a file added to the folder is not.

They read no files and remember nothing between fits, so they may share a process and a fit.
"""

_registered: dict[str, type] = {}
_files: WeakKeyDictionary[type, Path | None] = WeakKeyDictionary()
_loaders: dict[str, Callable[[], object]] | None = None
"""How to register each name that is known but not yet loaded. None until the first search."""
_loading: list[Plugin] = []


def register(name: str) -> Callable[[Class], Class]:
    """Make a class available under ``name``. It needs ``fit(X)`` and ``score_samples(X)``."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w+-]*", name):
        raise ValueError(
            f'register needs a name of letters, digits, - and _, as in @register("mine"), '
            f"not {name!r}"
        )

    def identity(kind: type) -> tuple[str | None, str]:
        file = source_file(kind)
        return file.name if file else None, kind.__qualname__

    def add(kind: Class) -> Class:
        check_class(name, kind)
        known = _registered.get(name, kind)
        if identity(kind) != identity(known):
            raise ValueError(f"the detector name {name!r} is taken, by {known.__qualname__}")
        _registered[name] = kind
        if _loading:
            _loading[-1].classes[name] = kind
        return kind

    return add


def mark_built_in() -> None:
    """Take the detectors that are registered so far as `BUILT_IN`."""
    global BUILT_IN
    BUILT_IN = frozenset(_registered)


def load_plugin(path: str | Path) -> None:
    """Run a Python file, for the detectors that it registers. After an edit, call this again."""
    path = Path(path)
    if not path.is_file():
        raise ValueError(f"the plug-in {path} does not exist")
    if path.suffix != ".py":
        raise ValueError(f"the plug-in {path} is not a .py file")
    _search()
    plugin = Plugin(path.resolve())
    _forget(plugins.loaded.pop(plugin.path, None))
    _loading.append(plugin)
    try:
        plugin.run()
    except (Exception, SystemExit) as error:
        _forget(plugin)
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" at line {f.lineno}" for f in frames if f.filename == str(plugin.path)]
        raise ValueError(
            f"the plug-in {path} failed to load{''.join(lines[-1:])}: "
            f"{type(error).__name__}: {error}"
        ) from error
    finally:
        _loading.pop()
    plugins.loaded[plugin.path] = plugin


def load_plugins(paths: Iterable[str | Path], *, keep_going: bool = False) -> None:
    """Load one command's plug-ins. With ``keep_going``, a broken one's detectors fail alone."""
    file_of: dict[str, Path] = {}
    for path in map(Path, paths):
        try:
            load_plugin(path)
        except ValueError as error:
            if not (keep_going and error.__cause__ and _stand_in_for(path.resolve())):
                raise
            warnings.warn(str(error), stacklevel=2)
        for name, kind in plugins.loaded[path.resolve()].classes.items():
            file = source_file(kind) or path
            if file_of.setdefault(name, file) != file:
                raise ValueError(f"{file_of[name]} and {file} both register the name {name!r}")


def load_on_demand(loaders: dict[str, Callable[[], object]]) -> None:
    """Replace the search for detectors with ``loaders``, so that a worker loads only its own."""
    global _loaders
    _loaders = loaders


def names() -> list[str]:
    return sorted(_search().keys() | _registered.keys())


def available() -> dict[str, type]:
    """Return every registered class by name."""
    for name in names():
        try:
            _load(name)
        except ValueError as error:
            warnings.warn(str(error), stacklevel=2)
    return dict(sorted(_registered.items()))


def in_package() -> dict[str, type]:
    """The detectors whose files are in this folder, built in or added by the user."""
    _search()
    return {n: k for n, k in _registered.items() if k.__module__.startswith(f"{__package__}.")}


def resolved(name: str) -> str:
    """Spell out the short name of a library's class, unless a plug-in has taken that name."""
    return SHORT_NAMES[name] if name in SHORT_NAMES and name not in names() else name


def detector_class(name: str) -> type:
    """Return the class registered as ``name``, or the library's class at that path."""
    if "." in name:
        return third_party_class(name)
    if name not in names():
        check_name("detector", name, sorted({*names(), *SHORT_NAMES} - {name}))
    _load(name)
    if name not in _registered:
        raise ValueError(f"the plug-in that registered {name!r} no longer does")
    plugins.enter_for(_registered[name])
    return _registered[name]


def plugin_of(name: str) -> Plugin | None:
    kind = _registered.get(name)
    return next((p for p in plugins.loaded.values() if kind and p.classes.get(name) is kind), None)


def source_file(kind: type) -> Path | None:
    """Where a class is defined. It is remembered, since two plug-ins' modules may share a name."""
    if kind not in _files:
        file = getattr(sys.modules.get(kind.__module__), "__file__", None)
        _files[kind] = Path(file).resolve() if file else None
    return _files[kind]


def texts_in(value: Any) -> Iterator[str]:
    """Yield the strings in hyperparameters, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.items() if isinstance(value, dict) else value:
            yield from texts_in(part)


def detectors_in(name: str, params: dict[str, Any], known: Iterable[str]) -> list[str]:
    """Return ``name``, and the ``known`` or third-party detectors that it wraps, at any depth.

    A plug-in may pass any of its strings to `create`, so for a plug-in they all count.
    """
    wrapped: list[tuple[str, dict[str, Any]]] = []
    if name in BUILT_IN:
        members = cast(type[Detector], _registered[name]).wrapped_detectors(params)
        wrapped = [(resolved(member), its_params) for member, its_params in members]
    elif not is_third_party_path(name):
        wrapped = [(text, {}) for text in texts_in(list(params.values()))]
    found, known = [name], set(known)
    for other, its_params in wrapped:
        if other in known or is_third_party_path(other):
            found += detectors_in(other, its_params, known)
    return list(dict.fromkeys(found))


def is_built_in(name: str, params: dict[str, Any]) -> bool:
    return BUILT_IN.issuperset(detectors_in(name, params, names()))


def is_pipeline(name: str) -> bool:
    """Whether it is a scikit-learn pipeline, which has its own preprocessing."""
    kind = detector_class(name)
    return issubclass(getattr(kind, "_stands_for", kind), Pipeline)


def has_own_threshold(name: str) -> bool:
    """Whether a wrapped estimator has a hyperparameter of its own called ``threshold``."""
    kind = detector_class(name)
    return not issubclass(kind, Detector) and "threshold" in _own_parameters(kind)


def parameter_names(name: str) -> list[str]:
    kind = detector_class(name)
    device = ["device"] if picks_its_device(kind) else []
    return list(dict.fromkeys([*_own_parameters(kind), *device, *COMMON_PARAMETERS]))


def search_space(name: str) -> SearchSpace:
    space = SEARCH_SPACES.get(name) or getattr(detector_class(name), "search_space", {})
    # NumPy's numbers become Python's, which JSON can hold.
    return {
        key: [value.item() if hasattr(value, "item") else value for value in values]
        for key, values in space.items()
    }


def default_parameters(name: str) -> dict[str, Any]:
    arguments = inspect.signature(detector_class(name)).parameters.values()
    return {each.name: each.default for each in arguments if each.default is not each.empty}


def check_parameters(name: str, params: Iterable[str]) -> None:
    known = parameter_names(name)
    arguments = inspect.signature(detector_class(name)).parameters.values()
    if any(argument.kind is argument.VAR_KEYWORD for argument in arguments):
        return
    for param in params:
        if param not in known:
            raise ValueError(f"{name} has no hyperparameter {param!r}{suggestion(param, known)}")


def create(name: str, /, **params: Any) -> Detector:
    """Return an unfitted detector. Any other kind of estimator comes wrapped in an `Adapter`."""
    name = resolved(name)
    check_parameters(name, params)
    kind = detector_class(name)
    if issubclass(kind, Detector):
        return kind(**params)
    own = _own_parameters(kind)
    common = {key: params.pop(key) for key in COMMON_PARAMETERS if key in params}
    params |= {key: value for key, value in common.items() if key in own}
    if "threshold" in own:
        common.pop("threshold", None)
    if follows_pyod(kind) and "n_features" in own:
        params.setdefault("n_features", None)  # The adapter fills it in from the rows.
    if is_deepod(kind) and "verbose" in own:
        params.setdefault("verbose", 0)
    # Left to themselves, PyOD's and DeepOD's networks take a GPU.
    if follows_pyod(kind) and "device" in own:
        params.setdefault("device", "cpu")
    elif picks_its_device(kind):
        device = params.pop("device", "cpu")
        return Adapter(built_on(device, partial(kind, **params)), **common)
    return Adapter(kind(**params), **common)


def _own_parameters(kind: type) -> list[str]:
    arguments = inspect.signature(kind).parameters.values()
    return [a.name for a in arguments if a.kind not in (a.VAR_KEYWORD, a.VAR_POSITIONAL)]


def _forget(plugin: Plugin | None) -> None:
    plugins.enter(None)
    for name, kind in plugin.classes.items() if plugin else ():
        if _registered.get(name) is kind:
            del _registered[name]


def _stand_in_for(path: Path) -> bool:
    """Register a broken plug-in's names to a class that raises its error. False if it has none."""
    found = re.findall(r"""register\(\s*["'](\w[\w+-]*)["']""", path.read_text(errors="replace"))
    if not found or _registered.keys() & found:
        return False

    class Broken:
        def __init__(self, **_: Any) -> None:
            load_plugin(path)

        fit = score_samples = None

    _files[Broken] = path
    plugins.loaded[path] = Plugin(path, dict.fromkeys(found, Broken))
    _registered.update(plugins.loaded[path].classes)
    return True


def _load(name: str) -> None:
    if name not in _registered:
        _search()[name]()


def _search() -> dict[str, Callable[[], object]]:
    global _loaders
    if _loaders is None:
        entries = entry_points(group=ENTRY_POINT_GROUP)
        _loaders = {entry.name: partial(_load_entry_point, entry) for entry in entries}
        for file in sorted(Path(__file__).parent.glob("[!._]*.py")):
            importlib.import_module(f"occbench.detectors.{file.stem}")
    return _loaders


def _load_entry_point(entry: EntryPoint) -> None:
    try:
        loaded = entry.load()
    except Exception as error:
        raise ValueError(
            f"the installed detector {entry.name} ({entry.value}) failed to load: {error}"
        ) from error
    if isinstance(loaded, type):
        register(entry.name)(loaded)
