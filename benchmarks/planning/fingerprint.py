"""Hash the code that decides a detector's scores, as far as it is known before a fit."""

import ast
import hashlib
import importlib.metadata
import importlib.util
import json
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import occbench.detectors
from occbench.benchmarks.planning import code_hasher
from occbench.detectors.registry import BUILT_IN, detector_class, plugin_of, source_file

_DETECTORS = occbench.detectors.__name__
_ROOT = Path(__file__).parents[2]
_HARNESS = (
    "benchmarks/running/fitting.py",
    "training/*.py",
    "splitting/*.py",
    "datasets/preprocessing/*.py",
    "detectors/independence.py",
)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def fingerprint(detector: str) -> str:
    """Cover its own code, the harness and the versions of the libraries that they import.

    A third-party detector may use any built-in one, so all of their code counts for it too.
    """
    own, imported = _definition(detector)
    if detector not in BUILT_IN:
        imported += _imports(Path(occbench.detectors.__file__).read_bytes(), _DETECTORS)
    files, libraries = _followed(imported)
    harness = [file for pattern in _HARNESS for file in _ROOT.glob(pattern)]
    code = sorted(syntax_hash(file.read_bytes()) for file in [*files.values(), *harness])
    return digest([own, code, list(filter(None, map(library_versions, sorted(libraries))))])


@cache
def syntax_hash(source: bytes) -> str:
    """Comments, docstrings and layout do not count."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return digest(source.hex())
    return digest(ast.unparse(_WithoutDocstrings().visit(tree)))


class _WithoutDocstrings(ast.NodeTransformer):
    """Drops every statement that is only a string, such as a field's or a constant's docstring."""

    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        is_text = isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
        return None if is_text else node


def sources(detector: str) -> tuple[dict[str, Path], set[str]]:
    """Return the modules of occbench that a detector imports, and the libraries."""
    return _followed(_definition(detector)[1])


def is_sent_by_value(detector: str) -> bool:
    """Whether a worker cannot import the class, as with one from a notebook or a script."""
    return code_hasher.is_unimportable(detector_class(detector)) and not plugin_of(detector)


@cache
def library_versions(package: str) -> dict[str, str]:
    """Say what is installed under an import name, as in {"scikit-learn": "1.6.0"}."""
    try:
        found = [importlib.metadata.distribution({"sklearn": "scikit-learn"}.get(package, package))]
    except ValueError:
        return {}
    except importlib.metadata.PackageNotFoundError:
        found = [importlib.metadata.distribution(name) for name in _providers().get(package, ())]

    def version(library: importlib.metadata.Distribution) -> str:
        if library.read_text("direct_url.json") is None:
            return library.version
        # What is installed from a folder or from git changes without changing its version.
        files = (library.read_text("RECORD") or "").splitlines()
        code = [line for line in files if line.startswith(package) and ".py," in line]
        return f"{library.version} ({digest(sorted(code))[:8]})"

    return {library.name: version(library) for library in found}


_providers = cache(importlib.metadata.packages_distributions)  # Slow, so only when needed.


def _definition(detector: str) -> tuple[list[str], list[str]]:
    """Return what identifies a detector's class, and the modules that it imports."""
    always = [f"{_DETECTORS}.registry", "numpy", "scipy", "sklearn"]
    if "." in detector:
        return [detector], [*always, detector]
    kind, file = detector_class(detector), source_file(detector_class(detector))
    if is_sent_by_value(detector):
        content, modules = code_hasher.describe(kind)
        return [content], always + modules
    if kind.__module__.startswith(_DETECTORS) or not (file and file.suffix == ".py"):
        return [kind.__module__, kind.__qualname__], [*always, kind.__module__]
    source = file.read_bytes()
    return [kind.__qualname__, syntax_hash(source)], always + _imports(source, "")


def _followed(modules: Iterable[str]) -> tuple[dict[str, Path], set[str]]:
    """Follow imports through occbench.detectors. Return its files, and the libraries beyond."""
    files: dict[str, Path] = {}
    libraries, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()) in files:
            continue
        libraries.add(module.partition(".")[0])
        if module.startswith(f"{_DETECTORS}."):
            place = Path(occbench.detectors.__file__).parent.joinpath(*module.split(".")[2:])
            is_package = (place / "__init__.py").is_file()
            if (
                path := place / "__init__.py" if is_package else place.with_suffix(".py")
            ).is_file():
                files[module] = path
                package = module if is_package else module.rpartition(".")[0]
                waiting += _imports(path.read_bytes(), package)
    return files, libraries - {*sys.stdlib_module_names, "occbench", "__main__"}


@cache
def _imports(source: bytes, package: str) -> list[str]:
    def named(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)

    modules = [module for node in ast.walk(ast.parse(source)) for module in named(node)]
    return modules + [module.rpartition(".")[0] for module in modules if "." in module]
