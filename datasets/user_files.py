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
    from occbench.datasets.tables import arrays, features, table

    paths = [Path(each) for each in ([path] if isinstance(path, str | Path) else path)]
    only, ready = paths[0] if len(paths) == 1 else None, None
    if only and only.is_dir():
        n_images = sum(each.suffix.lower() in images.SUFFIXES for each in only.rglob("*"))
        ready = images.load_folder(only) if n_images > len(table.files_in(only)) else None
    elif only and only.is_file() and only.suffix.lower() == ".npz":
        ready = arrays.ready_dataset(only)
    if ready:
        if test or time or group or ignore:
            raise ValueError(f"{only} is not a table, so test, time, group and ignore do not apply")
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
