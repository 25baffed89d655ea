"""What decides a detector's scores: its code, and the files and libraries that it was seen to load.

A stored trial keeps the latter, as in ``{"file helper.py": HASH, "library torch": "2.4.0"}``. Files
are named from the detector's own folder, so that a project can move with its store.
"""

import ast
import hashlib
import importlib.metadata
import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import occbench.detectors
from occbench.benchmarks.planning import code_hasher
from occbench.benchmarks.planning.code_hasher import digest, syntax_hash
from occbench.detectors.plugins import is_installed
from occbench.detectors.registry import BUILT_IN, detector_class, plugin_of, source_file

_DETECTORS = occbench.detectors.__name__
_ROOT = Path(__file__).parents[2]
_HARNESS = (
    "benchmarks/running/fitting.py",
    "training/*.py",
    "splitting/*.py",
    "datasets/dataset.py",
    "datasets/preprocessing/*.py",
    "detectors/independence.py",
)


Inputs = dict[str, str]
ABSENT = "absent"


def fingerprint(detector: str) -> str:
    """Cover its own code, the harness and the versions of the libraries that they import.

    A third-party detector may use any built-in one, so all of their code counts for it too.
    """
    own, imported = _definition(detector)
    if detector not in BUILT_IN:
        imported += _imports(Path(occbench.detectors.__file__).read_bytes(), _DETECTORS)
    files, libraries = _with_imports(imported)
    harness = [file for pattern in _HARNESS for file in _ROOT.glob(pattern)]
    code = sorted(syntax_hash(file.read_bytes()) for file in [*files.values(), *harness])
    return digest([own, code, list(filter(None, map(library_versions, sorted(libraries))))])


def sources(detector: str) -> tuple[dict[str, Path], set[str]]:
    """Return the modules of occbench that a detector imports, and the libraries."""
    return _with_imports(_definition(detector)[1])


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
        found = [library for library, packages in _libraries() if package in packages]
    versions = {}
    for library in found:
        metadata = library.metadata
        versions[metadata["Name"]] = metadata["Version"]
        # What is installed from a folder or from git changes without changing its version.
        if library.read_text("direct_url.json") is not None:
            files = (library.read_text("RECORD") or "").splitlines()
            code = [line for line in files if line.startswith(package) and ".py," in line]
            versions[metadata["Name"]] += f" ({digest(sorted(code))[:8]})"
    return versions


@cache
def _libraries() -> list[tuple[importlib.metadata.Distribution, set[str]]]:
    """Each one's import names. `packages_distributions` is slow, with an object for each file."""

    def packages(library: importlib.metadata.Distribution) -> set[str]:
        listed = library.read_text("top_level.txt") or library.read_text("RECORD") or ""
        return set(re.findall(r"(?m)^(\w+)(?:$|/.*\.py,|\.py,)", listed))

    return [(library, packages(library)) for library in importlib.metadata.distributions()]


def _definition(detector: str) -> tuple[list[str], list[str]]:
    """Return what identifies a detector's class, and the modules that it imports."""
    always = [f"{_DETECTORS}.registry", "numpy", "pandas", "scipy", "sklearn"]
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


def _with_imports(modules: Iterable[str]) -> tuple[dict[str, Path], set[str]]:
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
            path = place / "__init__.py" if is_package else place.with_suffix(".py")
            if path.is_file():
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


def path_of(entry: str, home: Path) -> Path:
    return Path(os.path.normpath(home / entry.partition(" ")[2]))


def name_of(path: Path, home: Path) -> str:
    is_near = path.parts[:2] == home.parts[:2]  # They share a top-level folder.
    return Path(os.path.relpath(path, home) if is_near else path).as_posix()


def state(entry: str, home: Path) -> str:
    """The hash of a file or of a folder's listing, or a library's version, as it is now."""
    (kind, _, name), path = entry.partition(" "), path_of(entry, home)
    if kind == "library":
        return " ".join(sorted(library_versions(name).values())) or ABSENT
    with suppress(OSError):
        if kind == "folder":
            return digest(sorted({each.name for each in path.iterdir()} - {"__pycache__"}))
        if path.is_file():  # Reading a pipe would take the detector's bytes, or never end.
            return syntax_hash(path.read_bytes()) if path.suffix == ".py" else sha256(path)[:32]
    return ABSENT


def is_library(module: str) -> bool:
    """Whether a loaded module is the top of an installed package."""
    if "." in module or module in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(module), "__file__", None)
    return isinstance(file, str) and is_installed(Path(file))


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
