"""Hash the code of a run's detectors and metrics, in a way that holds from machine to machine.

A trial's key will not do for that: it also covers the versions of NumPy and the rest.
"""

import ast
import inspect
import textwrap
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from occbench.benchmarks.metrics import metric_functions
from occbench.benchmarks.planning import code_hasher
from occbench.benchmarks.planning.fingerprint import digest, library_versions, sources, syntax_hash
from occbench.benchmarks.records.run_json import RunRecord
from occbench.detectors import plugins, registry

# These find or check a detector, and compute no score.
_FINDERS = {"detectors", "registry", "plugins", "third_party", "checks"}


def described(record: RunRecord) -> dict[str, dict[str, str]]:
    """A user's own detectors are not here, since provenance has the hashes of their files."""
    known = registry.names()
    names = {n for c in record.configs for n in registry.detectors_in(c.detector, c.params, known)}
    return {
        "code": {name: code for name in sorted(names) if (code := _detector(name))},
        "metrics": {name: digest(_used(each, [])) for name, each in metric_functions().items()},
    }


def _detector(name: str) -> str | None:
    if name in registry.BUILT_IN:
        files = (p for m, p in sources(name)[0].items() if m.rpartition(".")[2] not in _FINDERS)
        return digest(sorted(syntax_hash(path.read_bytes()) for path in files))
    try:
        kind = registry.detector_class(name)
    except ValueError:  # A parameter only looked like a class's path.
        return None
    if not ((file := registry.source_file(kind)) and plugins.is_installed(file)):
        return None
    versions = library_versions(kind.__module__.partition(".")[0])
    return " ".join([kind.__qualname__, *(f"of {n} {v}" for n, v in versions.items())])


def _used(thing: Any, seen: list[int]) -> Any:
    """A function's syntax, with the helpers and the values that it names. Its file may differ."""
    if isinstance(thing, partial):
        return [_used(part, seen) for part in (thing.func, thing.args, thing.keywords)]
    if isinstance(thing, dict | list | tuple):
        parts = [*thing, *thing.values()] if isinstance(thing, dict) else thing
        return [_used(part, seen) for part in parts]
    if isinstance(thing, set | frozenset):
        return sorted(map(repr, thing))
    if not (callable(thing) or isinstance(thing, ModuleType)):
        is_plain = type(thing).__repr__ is object.__repr__  # That would give its address.
        state = getattr(thing, "__dict__", None) if is_plain else None
        return _used(state, seen) if state else None if is_plain else repr(thing)
    name = getattr(thing, "__qualname__", None) or getattr(thing, "__name__", None)
    if id(thing) in seen:
        return name
    seen.append(id(thing))
    if name is None:  # An object that can be called.
        return [_used(type(thing), seen), _used(getattr(thing, "__dict__", {}), seen)]
    try:
        thing = inspect.unwrap(thing)
        if plugins.is_installed(Path(inspect.getfile(thing))):
            return name
        tree = ast.parse(textwrap.dedent(inspect.getsource(thing)))
    except (OSError, TypeError, SyntaxError):  # Compiled, or typed at a prompt.
        code = getattr(thing, "__code__", None)
        return [name, code and code_hasher.describe(thing)[0]]
    scope = vars(inspect.getmodule(thing) or ModuleType(""))
    if inspect.isfunction(thing):
        scope = {**thing.__globals__, **inspect.getclosurevars(thing).nonlocals}
        if isinstance(definition := tree.body[0], ast.FunctionDef):
            definition.name, definition.decorator_list = "_", []
    names = sorted({node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} & {*scope})
    return [syntax_hash(ast.unparse(tree).encode()), *(_used(scope[n], seen) for n in names)]
