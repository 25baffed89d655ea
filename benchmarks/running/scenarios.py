"""Load a suite's scenarios, and put their rows where workers can map them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import occbench.datasets
from occbench.benchmarks.planning.fingerprint import digest
from occbench.benchmarks.planning.suite import ScenarioSpec
from occbench.benchmarks.records.store import Store
from occbench.benchmarks.splitting.facts import ScenarioFacts
from occbench.common.progress import say
from occbench.datasets import Dataset, load_dataset, load_file
from occbench.datasets.registry import DATASETS
from occbench.detectors._numerics.rows import Array


@dataclass
class Staging:
    """A folder of arrays, each named by its content."""

    folder: Path
    store: Store
    _latest: tuple[object, Dataset] | None = None

    def facts(self, spec: ScenarioSpec) -> ScenarioFacts:
        """Describe a scenario. A finished run on built-in data needs nothing more of it."""
        loader = DATASETS.get(spec.dataset or "")
        if not _is_built_in(loader):
            return self.stage(spec)
        # Built-in files are pinned by checksums in their loaders, so the source decides the rows.
        package = Path(occbench.datasets.__file__).parent
        sources = sorted([*package.rglob("[!.]*.py"), *package.rglob("[!.]*.csv")])
        key = digest([spec.model_dump(mode="json"), [path.read_text("utf-8") for path in sources]])
        if (facts := self.store.facts(key)) is None:
            self.store.save_facts(key, facts := self.stage(spec))
        return facts

    def has(self, facts: ScenarioFacts) -> bool:
        return all((self.folder / f"{name}.npy").exists() for name in facts.array_names)

    def stage(self, spec: ScenarioSpec) -> ScenarioFacts:
        assert spec.normal is not None
        scenario = self.dataset(spec).scenario(spec.normal, spec.anomalous)
        return ScenarioFacts(
            normal_id=self._save(scenario.normal),
            anomalous_id=self._save(scenario.anomalous),
            n_normal=len(scenario.normal),
            n_anomalous=len(scenario.anomalous),
            n_columns=scenario.normal.shape[1],
            categorical=scenario.categorical,
            needs_preparing=scenario.needs_preparing or spec.standardise,
            image_shape=scenario.image_shape,
        )

    def dataset(self, spec: ScenarioSpec) -> Dataset:
        source = spec.dataset, spec.file, spec.label, spec.ignore
        if self._latest is None or self._latest[0] != source:
            self.forget()
            if spec.file:
                self._latest = source, load_file(spec.file, spec.label, tuple(spec.ignore))
                say(self._latest[1].reading)
            else:
                self._latest = source, load_dataset(str(spec.dataset))
        return self._latest[1]

    def forget(self) -> None:
        """Free the memory of the latest data set."""
        self._latest = None

    def _save(self, rows: Array) -> str:
        rows = np.ascontiguousarray(rows)
        content = hashlib.sha256(f"{rows.dtype} {rows.shape}".encode())
        content.update(rows.data)
        if not (path := self.folder / f"{content.hexdigest()}.npy").exists():
            try:
                with path.open("wb") as file:
                    np.lib.format.write_array_header_1_0(
                        file, np.lib.format.header_data_from_array_1_0(rows)
                    )
                    file.write(rows.data)  # Unlike np.save, this reports why a write failed.
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(self.folder.parent)) from error
        return path.stem


def _is_built_in(loader: object) -> bool:
    module = getattr(getattr(loader, "func", loader), "__module__", "")
    return module.startswith("occbench.datasets.")
