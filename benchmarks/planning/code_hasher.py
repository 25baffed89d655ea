"""Hash code: a file by its syntax, and a class or a function with every value that it uses."""

import ast
import dis
import hashlib
import inspect
import io
import json
import sys
import textwrap
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from occbench.detectors import plugins

_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__module__", "__slotnames__", "_abc_impl"),
    *("__firstlineno__", "__static_attributes__"),
}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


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

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Expr(ast.Constant(str())):
                return None
        # Most nodes are within expressions, which hold no statements.
        return node if isinstance(node, ast.expr) else self.generic_visit(node)


def is_unimportable(thing: type | FunctionType) -> bool:
    """Whether another process could not find it by name, so that cloudpickle sends all of it."""
    found: Any = sys.modules.get(thing.__module__) if thing.__module__ != "__main__" else None
    for name in thing.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is not thing and thing.__module__ != "builtins"


def describe(kind: type) -> tuple[str, list[str]]:
    """Return a hash that is the same in the next process, and the modules that the class uses."""
    hasher = CodeHasher()
    try:
        return hasher.hash(kind), hasher.modules
    except Exception as error:
        raise ValueError(
            f"{kind.__name__} uses something that cannot be sent to a worker ({error}); "
            "create that inside fit"
        ) from error


class CodeHasher(cloudpickle.Pickler):
    """cloudpickle's own bytes vary between runs: they have a notebook cell's number and an id."""

    def __init__(self) -> None:
        self._content = io.BytesIO()
        super().__init__(self._content)
        self.modules: list[str] = []
        self._seen: set[type | FunctionType] = set()

    def hash(self, thing: object) -> str:
        self.dump(thing)
        return hashlib.sha256(self._content.getvalue()).hexdigest()

    def follows(self, thing: type | FunctionType) -> bool:
        """Whether to hash its code, and not just its name."""
        return is_unimportable(thing)

    def persistent_id(self, thing: Any) -> Any:
        if isinstance(thing, str):
            return thing.encode(errors="surrogatepass")  # Or equal strings would differ by id.
        if isinstance(thing, set | frozenset):
            return sorted(thing, key=repr)
        if isinstance(thing, CodeType):
            return [thing.co_code, thing.co_consts, thing.co_names, thing.co_varnames]
        if isinstance(thing, ModuleType):
            self.modules.append(thing.__name__)
            return [thing.__name__]
        if not isinstance(thing, type | FunctionType):
            return None
        if thing in self._seen:
            return [thing.__qualname__]
        if not self.follows(thing):
            self.modules.append(thing.__module__ or "")
            return [thing.__module__, thing.__qualname__]
        self._seen.add(thing)
        if isinstance(thing, type):
            members = {key: value for key, value in vars(thing).items() if key not in _BOOKKEEPING}
            return [thing.__qualname__, thing.__bases__, members]
        names = sorted(set(_names_in(thing.__code__)))
        self.modules += [name for name in names if name.startswith(("occbench.", "torch"))]
        used = [thing.__globals__.get(name) for name in names]
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, thing.__closure__, used]


class SourceHasher(CodeHasher):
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
                if tree.body and isinstance(tree.body[0], ast.FunctionDef):
                    tree.body[0].name, tree.body[0].decorator_list = "_", []
                return syntax_hash(ast.unparse(tree).encode()).encode()
        return super().persistent_id(thing)


def _names_in(code: CodeType) -> list[str]:
    """The globals that a function reads and the modules that it imports, inner functions too."""
    kinds = "LOAD_GLOBAL", "LOAD_NAME", "IMPORT_NAME"
    names = [step.argval for step in dis.get_instructions(code) if step.opname in kinds]
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return names + [name for function in inner for name in _names_in(function)]
