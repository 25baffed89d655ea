"""Load a user's own labelled data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from occbench.datasets import images
from occbench.datasets.dataset import Classes, Dataset, SplitKind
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

    paths = [Path(each) for each in ([path] if isinstance(path, str | Path) else path)]
    if len(paths) == 1 and (ready := _other_than_a_table(paths[0])):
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


def _other_than_a_table(path: Path) -> Dataset | None:
    from occbench.datasets.tables import arrays, official, table

    if path.is_dir():
        n_images = sum(each.suffix.lower() in images.SUFFIXES for each in path.rglob("*"))
        return images.load_folder(path) if n_images > len(table.files_in(path)) else None
    if not path.is_file() or path.suffix.lower() != ".npz":
        return None
    shapes = arrays.shapes(path, "X", "y", *official.ARRAYS)
    if len(shapes.get("X", ())) > 2:
        if "y" not in shapes:
            raise ValueError(f"{path} has no array named y to hold the labels")
        return images.from_array(str(path), *arrays.load(path))
    return official.from_arrays(path) if shapes.keys() == set(official.ARRAYS) else None
