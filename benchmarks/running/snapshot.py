"""How the detectors' files and libraries stood in this run, as the driver saw them."""

from collections.abc import Iterable
from contextlib import suppress

from occbench.benchmarks.planning.fingerprint import sources
from occbench.benchmarks.planning.inputs import ABSENT, Inputs, sha256, state
from occbench.benchmarks.planning.plan import Trial
from occbench.benchmarks.records.provenance import Ingredients
from occbench.benchmarks.running.setup import Setup
from occbench.detectors import plugins, registry

CHANGED = "changed during the run"


class Snapshot:
    """Looks at each input once, so that all of a run's trials are judged alike."""

    def __init__(self, setup: Setup, detectors: Iterable[str]) -> None:
        self.setup = setup
        self._states: dict[tuple[str | None, str], str] = {}
        self._noted: set[tuple[str, str]] = set()
        self._files: dict[str, dict[str, str]] = {}
        self._packages: set[str] = set()
        self._plugins = [
            {"file": path.name, "sha256": sha256(path)} for path in plugins.loaded if path.is_file()
        ]
        for name in dict.fromkeys(detectors):
            self._note_code(name, name)

    def state(self, trial: Trial, entry: str) -> str:
        if (key := (self.setup.outsider(trial), entry)) not in self._states:
            self._states[key] = state(entry, self.setup.places(key[0]))
        return self._states[key]

    def matches(self, trial: Trial, inputs: Inputs) -> bool:
        return all(self.state(trial, entry) == was for entry, was in inputs.items())

    def note(self, trial: Trial, inputs: Inputs) -> None:
        for entry, was in inputs.items():
            if was == ABSENT or (trial.detector, entry) in self._noted:
                continue
            self._noted.add((trial.detector, entry))
            kind, _, name = entry.partition(" ")
            if kind == "library":
                self._packages.add(name)
            elif kind == "detector":
                self._note_code(name, trial.detector)
            elif kind == "file":
                files = self._files.setdefault(trial.detector, {})
                files[name] = CHANGED
                if self.state(trial, entry) == was:
                    places = self.setup.places(self.setup.outsider(trial))
                    with suppress(OSError):
                        files[name] = sha256(places.find(name))

    def ingredients(self) -> Ingredients:
        files = {name: dict(sorted(files.items())) for name, files in self._files.items() if files}
        return Ingredients(self._plugins, files, self._packages)

    def _note_code(self, name: str, user: str) -> None:
        self._packages |= sources(name)[1]
        if name in registry.BUILT_IN or (source := self.setup.sources.get(name)) is None:
            return
        found, places = self._files.setdefault(user, {}), self.setup.places(name)
        found |= {places.name(file, was_relative=False): sha256(file) for file in source.files}
        if source.code:
            found[f"the class {registry.detector_class(name).__name__}"] = source.code
