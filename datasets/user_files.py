"""Load a user's own labelled data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from occbench.datasets.dataset import Classes, Dataset, SplitKind
from occbench.datasets.images import pixels
from occbench.datasets.images.folders import holds_photos
from occbench.datasets.spelling import some

Paths = str | Path | Sequence[str | Path]


def load_file(
    path: Paths,
    label: str | None = None,
    ignore: Sequence[str] = (),
    *,
    test: Paths | None = None,
    time: str | None = None,
    group: str | None = None,
    keep: Sequence[str] = (),
    split: SplitKind | None = None,
    normal: Classes | None = None,
    anomalous: Classes = "rest",
) -> Dataset:
    """Read files or folders of tables, as ``read_features`` does; or images; or a ready split."""
    from occbench.datasets.tables import features, table

    paths = _as_paths(path)
    if len(paths) == 1 and paths[0].is_dir() and holds_photos(paths[0]):
        ready: Dataset | None = _photographs(paths[0], _as_paths(test or []), normal)
        test = None
    else:
        ready = _from_arrays(paths[0]) if len(paths) == 1 else None
    if ready:
        if test or time or group or ignore:
            raise ValueError(f"{paths[0]} is no table, so it takes no test, time, group or ignore")
        if split is None or split == "official":
            return ready
        return replace(ready, split=split, dependence=split)

    opened = table.open_table(paths)
    if not (label := label or opened.label):
        shown = some([repr(name) for name in opened.names], 30)
        raise ValueError(f"name the label column of {opened.name}; its columns are {shown}")
    options: dict[str, Any] = {"test": test, "time": time, "group": group, "keep": keep}
    options |= {"split": split, "normal": normal, "anomalous": anomalous}
    return features.read_features(opened, label, ignore, **options)[0]


def _photographs(folder: Path, tests: list[Path], normal: Classes | None) -> Dataset:
    if tests[1:]:
        raise ValueError("photographs to test on must be in one folder")
    name = str(normal[0]) if normal and normal != "rest" else "good"
    return pixels.load_folder(folder, tests[0] if tests else None, name)


def _from_arrays(path: Path) -> Dataset | None:
    """An .npz file may hold a stack of images, or rows that are already split."""
    from occbench.datasets.tables import arrays, official_split

    if not path.is_file() or path.suffix.lower() != ".npz":
        return None
    shapes = arrays.shapes(path, "X", "y", *official_split.ARRAYS)
    if len(shapes.get("X", ())) > 2:
        if "y" not in shapes:
            raise ValueError(f"{path} has no array named y to hold the labels")
        return pixels.from_array(str(path), *arrays.load(path))
    return official_split.from_arrays(path) if shapes.keys() == set(official_split.ARRAYS) else None


def _as_paths(given: Paths) -> list[Path]:
    return [Path(each) for each in ([given] if isinstance(given, str | Path) else given)]
