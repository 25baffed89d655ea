"""Hash the code of a run's detectors and metrics, in a way that holds from machine to machine.

A trial's key will not do for that: it also covers the versions of NumPy and the other libraries.
"""

import ast
import inspect
import textwrap
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from occbench.benchmarks.metrics import metric_functions
from occbench.benchmarks.planning.code_hasher import CodeHasher
from occbench.benchmarks.planning.fingerprint import digest, library_versions, sources, syntax_hash
from occbench.benchmarks.records.run_json import RunRecord
from occbench.detectors import plugins, registry

# These modules find or check a detector, and compute no score.
_FINDERS = {"detectors", "registry", "plugins", "third_party", "checks"}


def described(record: RunRecord) -> dict[str, dict[str, str]]:
    """A user's own detectors are not here, since provenance has the hashes of their files."""
    known = registry.names()
    names = {n for c in record.configs for n in registry.detectors_in(c.detector, c.params, known)}
    metrics = {}
    for name, function in metric_functions().items():
        with suppress(Exception):  # It cannot be pickled, so a merge compares the plug-ins' files.
            metrics[name] = _SourceHasher().hash(function)
    detectors = {name: code for name in sorted(names) if (code := _detector(name))}
    return {"code": detectors, "metrics": metrics}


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


class _SourceHasher(CodeHasher):
    """Follows all of the user's code, and reads its source: bytecode varies with the Python."""

    def follows(self, thing: type | FunctionType | ModuleType) -> bool:
        try:
            return not plugins.is_installed(Path(inspect.getfile(thing)))
        except (OSError, TypeError):  # It is built in, or was typed at a prompt.
            return isinstance(thing, type) and thing.__module__ == "__main__"

    def persistent_id(self, thing: Any) -> Any:
        thing = inspect.unwrap(thing) if callable(thing) else thing
        if isinstance(thing, CodeType) or (isinstance(thing, ModuleType) and self.follows(thing)):
            with suppress(OSError, SyntaxError):
                tree = ast.parse(textwrap.dedent(inspect.getsource(thing)))
                if tree.body and isinstance(definition := tree.body[0], ast.FunctionDef):
                    definition.name, definition.decorator_list = "_", []
                return syntax_hash(ast.unparse(tree).encode()).encode()
        return super().persistent_id(thing)
