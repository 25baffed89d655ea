"""Load a user's own labelled data."""

from collections.abc import Sequence
from pathlib import Path

from occbench.datasets import images
from occbench.datasets.dataset import Dataset


def load_file(path: str | Path, label: str | None = None, ignore: Sequence[str] = ()) -> Dataset:
    """Return a table, an .npz file with X and y, or a folder of images by class.

    ``label`` names a table's column of classes, and ``ignore`` the columns to leave out.
    """
    from occbench.datasets.tables.features import read_features
    from occbench.datasets.tables.table import open_table, read_npz

    path = Path(path)
    if path.is_dir():
        return images.load_folder(path)
    if path.suffix.lower() == ".npz" and path.is_file():
        X, y = read_npz(path)
        if y is None:
            raise ValueError(f"{path} has no array named y to hold the labels")
        if X.ndim > 2:
            return images.from_array(str(path), X, y)
        label = "y"
    table = open_table(path)
    if label is None:
        shown = ", ".join(map(repr, table.names[:30])) + (", …" if len(table.names) > 30 else "")
        raise ValueError(f"name the label column of {path}; its columns are {shown}")
    return read_features(table, label, ignore)[0]
