"""Run a plug-in's file, and keep the modules beside it apart from every other plug-in's.

Two plug-ins may each have a helper.py, but Python has one name for both. So one plug-in at a time
is *entered*, and only its modules are in `sys.modules`. Its own import statements enter it.
"""

import builtins
import importlib.util
import re
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


def is_installed(path: Path) -> bool:
    """Whether a file is part of Python or of a library, which a version then describes."""
    in_library = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_library or path.resolve().is_relative_to(_STANDARD_LIBRARY)


@dataclass(eq=False)
class Plugin:
    path: Path
    classes: dict[str, type] = field(default_factory=dict)
    """What it registered, by name."""
    _prepended: list[str] = field(default_factory=list)
    """What it put at the front of sys.path as it ran."""
    _appended: list[str] = field(default_factory=list)
    """Its own folders, and what it appended to sys.path."""
    _outer_path: list[str] = field(default_factory=list)
    """sys.path as it was before the plug-in was entered."""
    _names: set[str] = field(default_factory=set)
    _modules: dict[str, ModuleType] = field(default_factory=dict)
    """Its modules, which are ``_names`` and all under them, kept while it is not entered."""

    @property
    def module_name(self) -> str:
        # The name has no folder in it, so that a model file still finds its class after a move.
        return "occbench_plugin_" + re.sub(r"\W", "_", self.path.stem)

    @property
    def import_path(self) -> list[str]:
        return list(dict.fromkeys([*self._prepended, str(self.path.parent), *self._appended]))

    def run(self) -> None:
        folder = self.path.parent
        package: list[str] = []
        while (folder / "__init__.py").is_file() and folder.name.isidentifier():
            folder, package = folder.parent, [folder.name, *package]
        self._appended = list(dict.fromkeys([str(self.path.parent), str(folder)]))
        self._names.add(self.module_name)
        enter(self)
        for name in self._hidden_modules():
            del sys.modules[name]
        # Relative imports start from the package that the file is in, or else from its folder.
        spec = importlib.util.spec_from_file_location(
            ".".join([*package, self.module_name]),
            self.path,
            submodule_search_locations=None if package else [str(folder)],
        )
        assert spec is not None
        module = sys.modules[self.module_name] = importlib.util.module_from_spec(spec)
        module.__name__ = self.module_name
        before = list(sys.path)
        try:
            _Loader(self.module_name, str(self.path), self).exec_module(module)
        finally:
            start = sys.path.index(before[0]) if before[0] in sys.path else 0
            self._prepended = sys.path[:start]
            self._appended += [entry for entry in sys.path[start:] if entry not in before]

    def _import(self, *arguments: Any, **keywords: Any) -> ModuleType:
        enter(self)
        return builtins.__import__(*arguments, **keywords)

    def _hidden_modules(self) -> list[str]:
        """The caller's own modules that have the name of one of this plug-in's."""
        hidden = set()
        for name in filter(str.isidentifier, list(sys.modules)):
            files = self.path.with_name(f"{name}.py"), self.path.parent / name / "__init__.py"
            if any(file.is_file() for file in files):
                own = getattr(sys.modules[name], "__file__", None)
                if own and not is_installed(Path(own)) and Path(own).resolve() not in files:
                    hidden.add(name)
        return _modules_under(hidden - {"__main__", "occbench"})

    def _install(self) -> None:
        self._outer_path = list(sys.path)
        sys.path[:] = [*self._prepended, *sys.path, *self._appended]
        sys.modules.update(self._modules)

    def _uninstall(self) -> None:
        self._modules = {name: sys.modules.pop(name) for name in _modules_under(self._names)}
        own = {*self._prepended, *self._appended}
        sys.path[:] = dict.fromkeys(p for p in sys.path if p in self._outer_path or p not in own)


_entered: Plugin | None = None
loaded: dict[Path, Plugin] = {}


def enter(plugin: Plugin | None) -> None:
    global _entered
    if plugin is not _entered:
        if _entered:
            _entered._uninstall()
        _entered = plugin
        if plugin:
            import_afresh()
            plugin._install()


def enter_for(kind: type) -> None:
    """Let a class's methods import their own plug-in's modules."""
    for plugin in loaded.values():
        if kind in plugin.classes.values():
            enter(plugin)


def outer_import_path() -> list[str]:
    """sys.path, without what any plug-in added."""
    plugin = _entered
    enter(None)
    entries = list(sys.path)
    enter(plugin)
    return entries


def import_afresh() -> None:
    """From now on, import the user's own modules from their source."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        is_library = spec and spec.origin and is_installed(Path(spec.origin))
        if is_library or name.partition(".")[0] == "occbench":
            return spec
        if path is None and _entered:
            added = [entry for entry in sys.path if entry not in _entered._outer_path]
            own = PathFinder.find_spec(name, [*added, *_entered.import_path])
            if own and (own.origin or not (spec and spec.origin)):  # Namespace packages last.
                spec = own
                _entered._names.add(name)
        if spec and type(spec.loader) is SourceFileLoader:
            is_own = _entered and name.partition(".")[0] in _entered._names
            spec.loader = _Loader(name, str(spec.origin), _entered if is_own else None)
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, plugin: Plugin | None) -> None:
        super().__init__(name, path)
        self.plugin = plugin

    def get_code(self, fullname: str) -> CodeType:
        # Cached bytecode would miss an edit made within the same second, and hide what was read.
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        if self.plugin:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self.plugin._import}
        try:
            super().exec_module(module)
        finally:
            enter(self.plugin or _entered)  # It may have used another plug-in's detector.


def _modules_under(packages: set[str]) -> list[str]:
    return [name for name in list(sys.modules) if name.partition(".")[0] in packages]
