"""Load a suite's scenarios, and put their rows where workers can map them."""

import glob
import hashlib
import inspect
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

import occbench.datasets
from occbench.benchmarks.planning.code_hasher import digest
from occbench.benchmarks.planning.scenario_spec import ScenarioSpec
from occbench.benchmarks.records.store import Store
from occbench.benchmarks.statistics.jackknife import mean_copies
from occbench.common.arrays import Array
from occbench.common.progress import say
from occbench.datasets import Dataset, DataUnavailableError, load_dataset, load_file
from occbench.datasets.dataset import RowMetadata, Scenario
from occbench.datasets.images.embedding import Embedding, Images
from occbench.datasets.preprocessing import BASELINE, HISTORY, Recipe
from occbench.datasets.preprocessing.series import Series, drifting_columns
from occbench.datasets.registry import DATASETS
from occbench.splitting import split as facts_module
from occbench.splitting.split import ClassFacts, ScenarioFacts, Split


@dataclass
class Staging:
    """A folder of arrays, each named by its content."""

    folder: Path
    store: Store
    device: str = "cpu"
    _specs: dict[ScenarioFacts, ScenarioSpec] = field(default_factory=dict)
    _latest: tuple[str, Dataset] | None = None

    def facts(self, spec: ScenarioSpec) -> ScenarioFacts:
        """Describe a scenario. Built-in data is loaded again only if something is to be fitted."""
        if Embedding.of(spec.prepare) or not _is_built_in(DATASETS.get(spec.dataset or "")):
            facts = self.stage(spec)
        else:
            key = digest([spec.model_dump(mode="json"), _loading_code()])
            stored = self.store.facts(key)
            facts = stored or self.stage(spec)
            if stored is None:
                self.store.save_facts(key, facts)
        self._specs[facts] = spec
        return facts

    def restage(self, wanted: Iterable[ScenarioFacts]) -> dict[ScenarioFacts, str]:
        """Stage any of these that `facts` knew from the store. Say why any cannot be had."""
        lacking = {}
        for facts in dict.fromkeys(wanted):
            is_staged = all(self._path(name).exists() for name in facts.array_names)
            try:
                if not is_staged and self.stage(self._specs[facts]) != facts:
                    lacking[facts] = "its rows are not the ones in the store"
            except DataUnavailableError as error:
                lacking[facts] = str(error)
        self.forget()
        return lacking

    def stage(self, spec: ScenarioSpec) -> ScenarioFacts:
        """A pretrained network learns nothing from the rows, so that step alone runs here."""
        dataset = _with_split(self.dataset(spec), spec)
        if spec.normal is None and dataset.split != "official":
            raise ValueError("say which classes are normal, as in normal: [0]")
        classes = spec.normal or ["0"], spec.anomalous
        if spec.first_normal_rows:
            later = np.flatnonzero(dataset.sides(*classes)[0])[spec.first_normal_rows :]
            dataset = dataset.select(np.delete(np.arange(len(dataset.X)), later))
        if spec.max_rows:
            dataset = dataset.sample(dataset.sides(*classes), spec.max_rows)
        scenario = dataset.scenario(*classes)
        metadata = scenario.normal_metadata, scenario.anomalous_metadata
        in_test = [0 if each.is_test is None else int(each.is_test.sum()) for each in metadata]
        is_grouped = dataset.dependence == "grouped"
        facts = ScenarioFacts(
            normal=self._saved(scenario.normal, metadata[0]),
            anomalous=self._saved(scenario.anomalous, metadata[1]),
            n_columns=scenario.normal.shape[1],
            recipe=Recipe.of(dataset),
            split=dataset.split,
            dependence=dataset.dependence,
            n_official_test=(in_test[0], in_test[1]),
            column_names=dataset.column_names,
            headings=dataset.headings,
            unlabelled=dataset.schema.unlabelled,
            schema=dataset.schema.to_dict() if dataset.schema.fields else None,
            drifting=_drifting(scenario, dataset.column_names),
            subjects=_subjects(scenario) if is_grouped else None,
            # Subjects are the units, whatever their rows.
            copies=(1, 1) if is_grouped else mean_copies(scenario.normal, scenario.anomalous),
        )
        if (embedding := Embedding.of(spec.prepare)) is None:
            return facts
        if (shape := dataset.image_shape) is None:
            raise ValueError("a pretrained network takes images, and these rows are not")
        images: list[Images] = [
            X.reshape(-1, *shape) for X in (scenario.normal, scenario.anomalous)
        ]
        if photos := dataset.photos:
            images = [photos.select(np.flatnonzero(side)) for side in dataset.sides(*classes)]
        return self._embedded(facts, embedding, images)

    def _embedded(
        self, facts: ScenarioFacts, embedding: Embedding, images: list[Images]
    ) -> ScenarioFacts:
        classes = []
        for pixels, each in zip((facts.normal, facts.anomalous), images, strict=True):
            features = embedding.features(each, self.device)
            rows_id = self._save(features.reshape(len(features), -1))
            classes.append(replace(pixels, rows_id=rows_id, pixels_id=pixels.rows_id))
        return replace(
            facts,
            normal=classes[0],
            anomalous=classes[1],
            n_columns=features[0].size,
            recipe=Recipe(),
            embedding=embedding.pinned().step,
            patch_shape=features.shape[1:] if embedding.patches else None,
        )

    def check(self, facts: ScenarioFacts, split: Split) -> None:
        """Refuse a split that leaves a part empty, if that can be told with what is at hand."""
        ids = facts.normal.metadata_ids, facts.anomalous.metadata_ids
        if all(self._path(name).exists() for each in ids for name in each if name):
            normal, anomalous = (
                RowMetadata(*(np.load(self._path(name)) if name else None for name in each))
                for each in ids
            )
            split.rows(facts, (normal, anomalous))

    def dataset(self, spec: ScenarioSpec) -> Dataset:
        source = spec.dataset or spec.model_dump_json(exclude={"prepare", "train_fraction"})
        source += f" {id(spec.data)} {id(spec.test_data)}" * spec.in_memory
        if self._latest is None or self._latest[0] != source:
            self.forget()
            self._latest = source, _from_user(spec) if spec.is_users else load_dataset(source)
        return self._latest[1]

    def forget(self) -> None:
        """Free the memory of the latest data set."""
        self._latest = None

    def _saved(self, rows: Array, metadata: RowMetadata) -> ClassFacts:
        ids = (None if each is None else self._save(each) for each in vars(metadata).values())
        return ClassFacts(self._save(rows), len(rows), *ids)

    def _save(self, rows: Array) -> str:
        rows = np.ascontiguousarray(rows)
        content = hashlib.sha256(f"{rows.dtype} {rows.shape}".encode())
        content.update(rows.data)
        path = self._path(content.hexdigest())
        if not path.exists():
            try:
                with path.open("wb") as file:
                    header = np.lib.format.header_data_from_array_1_0(rows)
                    np.lib.format.write_array_header_1_0(file, header)
                    file.write(rows.data)  # Unlike np.save, this reports why a write failed.
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(self.folder.parent)) from error
        return path.stem

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.npy"


def _from_user(spec: ScenarioSpec) -> Dataset:
    if spec.in_memory and spec.data is None:
        raise DataUnavailableError("its rows were given in Python, so give them again, as data=")
    if spec.file and glob.has_magic(str(spec.file[0])) and not spec.file[0].exists():
        raise DataUnavailableError(f"no file matches {spec.file[0]}, here or in OCCBENCH_DATA")
    dataset = load_file(
        spec.file or spec.data,
        spec.label,
        spec.ignore,
        test=spec.test or spec.test_data,
        keep_order=spec.keep_order,
        robust=spec.robust,
        time=spec.time,
        group=spec.group,
        keep=spec.keep,
        split=spec.split,
        schema=spec.schema,
        normal=spec.normal,
        anomalous=spec.anomalous,
    )
    if dataset.reading:
        say(dataset.reading)
    return dataset


def _with_split(dataset: Dataset, spec: ScenarioSpec) -> Dataset:
    """Settle the split, and keep only what it needs to know of the rows' origins."""
    has_test = spec.test or spec.test_data is not None
    kind = "official" if has_test else spec.split or dataset.split
    dependence, known = dataset.dependence if kind == "official" else kind, dataset.metadata
    if kind == "official" and known.is_test is None:
        raise ValueError("it has no official test part; name a file under test, or another split")
    if dependence == "grouped" and known.group is None:
        raise ValueError("the grouped split needs a column of group IDs; name it under group")
    steps = dataset.prepare
    if steps and dependence == "random":
        steps = tuple(step for step in steps if step != HISTORY)
    is_log = dependence == "ordered" or HISTORY in (steps or ())
    has_subjects = dependence == "grouped" or BASELINE in (steps or ()) or HISTORY in (steps or ())
    time = np.arange(len(dataset.X), dtype=np.float64) if known.time is None else known.time
    metadata = RowMetadata(
        time if is_log else None,
        known.group if has_subjects else None,
        known.is_test if kind == "official" else None,
    )
    if is_log:  # Number the rows, series after series, before the two classes are separated.
        order = Series(replace(metadata, position=known.position), len(time)).order
        metadata = replace(metadata, position=np.argsort(order))
    return replace(dataset, metadata=metadata, prepare=steps, split=kind, dependence=dependence)


def _drifting(scenario: Scenario, names: tuple[str, ...]) -> tuple[str, ...]:
    X, metadata = scenario.normal, scenario.normal_metadata
    if metadata.time is None or not names:
        return ()
    found = drifting_columns(X, Series(metadata, len(X)))
    return tuple(names[at] for at in found if at not in scenario.categorical)


def _subjects(scenario: Scenario) -> tuple[int, int]:
    normal, anomalous = scenario.normal_metadata.group, scenario.anomalous_metadata.group
    assert normal is not None and anomalous is not None
    return len(np.unique(normal)), len(np.unique(anomalous))


def _is_built_in(loader: object) -> bool:
    module = getattr(getattr(loader, "func", loader), "__module__", "")
    return module.startswith("occbench.datasets.")


@cache
def _loading_code() -> str:
    """Built-in files are pinned by checksums in their loaders, so the source decides the rows."""
    package = Path(occbench.datasets.__file__).parent
    sources = sorted([*package.rglob("[!.]*.py"), *package.rglob("[!.]*.csv")])
    sources += map(Path, [__file__, facts_module.__file__, inspect.getfile(mean_copies)])
    return digest([path.read_text("utf-8") for path in sources])
