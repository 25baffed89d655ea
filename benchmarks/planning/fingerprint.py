"""Hash all the code that decides a detector's scores, so that an edit redoes only what it must."""

import ast
import hashlib
import importlib.metadata
import importlib.util
import json
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import occbench.detectors
from occbench.detectors.foreign import PACKAGES
from occbench.detectors.registry import available, detector_class

_DETECTORS = occbench.detectors.__name__
_PLUGIN_PREFIX = "occbench_plugin_"
_HARNESS = (
    "benchmarks.running.fitting",
    "benchmarks.splitting.split",
    "benchmarks.running.training",
    "datasets.preparation",
)
_DISTRIBUTIONS = {"sklearn": "scikit-learn"} | {
    name: name for name in ("llvmlite", "numba", "numpy", "pyod", "scipy", "threadpoolctl", "torch")
}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def fingerprint(detector: str, callers: tuple[str, ...] = ()) -> str:
    """Comments, docstrings and layout do not count, and nor does another detector's code."""
    kind = detector_class(detector)
    files, libraries = sources(kind)
    code = {
        module: _meaning(path.read_bytes(), kind.__name__ if module == kind.__module__ else None)
        for module, path in files.items()
    }
    for module in _HARNESS:
        code[module] = _meaning(_file_of(f"occbench.{module}").read_bytes(), None)
    # A plug-in can also reach a detector by name, as in create("rbfdd").
    for module, path in files.items():
        if not module.startswith("occbench."):
            for name in (available().keys() - {detector, *callers}) & _constants(path.read_bytes()):
                code[f"create({name})"] = fingerprint(name, (*callers, detector))
    if kind.__module__ == "__main__" and "__main__" not in files:  # Defined in a notebook.
        from joblib.externals.cloudpickle import dumps

        code["__main__"] = dumps(kind).hex()
    return digest([kind.__qualname__, code, _versions(frozenset(libraries))])


def sources(kind: type) -> tuple[dict[str, Path], set[str]]:
    """Follow a class's imports. Return the files of its own code, and the libraries beyond."""
    files: dict[str, Path] = {}
    libraries = {"numpy", "scipy", "sklearn"}
    waiting = [kind.__module__, f"{_DETECTORS}.registry"]
    while waiting:
        module = waiting.pop()
        if module in files or module == _DETECTORS:  # The package itself imports every detector.
            continue
        if path := _own_file(module, kind):
            files[module] = path
            package = module if path.name == "__init__.py" else module.rpartition(".")[0]
            waiting += _imports(path.read_bytes(), package)
        else:
            libraries.add(module.partition(".")[0])
    return files, libraries - {*sys.stdlib_module_names, *files, "occbench", "__main__"}


def is_from_plugin(kind: type) -> bool:
    return kind.__module__.startswith(_PLUGIN_PREFIX)


def _own_file(module: str, kind: type) -> Path | None:
    """Find a module without running it, if it is occbench's or lies beside the detector."""
    if module.startswith(f"{_DETECTORS}."):
        return _within(Path(occbench.detectors.__file__).parent, module.split(".")[2:])
    package = kind.__module__.partition(".")[0]
    origin = getattr(sys.modules.get(package), "__file__", None)
    if origin is None or package in (*PACKAGES, "occbench"):
        return None
    path, (top, *rest) = Path(origin), module.split(".")
    if module == package:
        return path if path.suffix == ".py" and path.is_file() else None
    if top == package:
        return _within(path.parent, rest)
    is_script = is_from_plugin(kind) or package == "__main__"
    return _within(path.parent, [top, *rest]) if is_script else None


def _within(folder: Path, parts: list[str]) -> Path | None:
    place = folder.joinpath(*parts)
    return next((p for p in (place / "__init__.py", place.with_suffix(".py")) if p.is_file()), None)


def _file_of(module: str) -> Path:
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    return Path(spec.origin)


@cache
def _imports(source: bytes, package: str) -> list[str]:
    def named(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield base
            for alias in node.names:
                yield f"{base}.{alias.name}"
                if base == _DETECTORS:  # It only passes on what other files define.
                    yield getattr(getattr(occbench.detectors, alias.name, 0), "__module__", base)

    modules = [module for node in ast.walk(ast.parse(source)) for module in named(node)]
    return modules + [module.rpartition(".")[0] for module in modules if "." in module]


def _constants(source: bytes) -> set[Any]:
    """A file's constants, apart from the names that it registers."""
    nodes = list(ast.walk(ast.parse(source)))
    calls = (node for node in nodes if isinstance(node, ast.Call))
    own = {name for c in calls if ast.unparse(c.func).endswith("register") for name in c.args}
    return {node.value for node in nodes if isinstance(node, ast.Constant) and node not in own}


@cache
def _meaning(source: bytes, wanted_class: str | None) -> str:
    tree = ast.parse(source)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} | {wanted_class}

    def matters(node: ast.stmt) -> bool:
        if isinstance(node, ast.ClassDef) and wanted_class and node.name not in used:
            return not any("register(" in ast.unparse(call) for call in node.decorator_list)
        return not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))

    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = list(filter(matters, node.body))
    return digest(ast.unparse(tree))


@cache
def _versions(libraries: frozenset[str]) -> dict[str, str]:
    names = {_DISTRIBUTIONS[library] for library in libraries & _DISTRIBUTIONS.keys()}
    if others := libraries - _DISTRIBUTIONS.keys():
        providers = importlib.metadata.packages_distributions()  # Slow, so only when needed.
        names.update(name for library in others for name in providers.get(library, ()))
    return {name: importlib.metadata.version(name) for name in names}
