"""The photographs that a command was given: one, a list, or any number of folders."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from occbench.benchmarks.planning.sections import as_list
from occbench.datasets.images.decoding import ImageFiles
from occbench.datasets.images.folders import Entry, Listing, holds_photos
from occbench.detectors._numerics.rows import Array


def are_photos(source: Any) -> bool:
    given = as_list(source)
    return bool(given) and all(
        isinstance(p, str | PathLike) and holds_photos(Path(p)) for p in given
    )


@dataclass(frozen=True)
class Album:
    name: str
    paths: list[Path]
    labels: Array
    """Each image's class, from its subfolder; "" if it is in none."""
    is_test: Array
    notes: list[str]

    @classmethod
    def of(cls, source: Any) -> Self:
        if not are_photos(source):
            raise ValueError("this model is for photographs; give it images, or a folder of them")
        given = [Path(each) for each in as_list(source)]
        entries, notes = [], []
        for path in given:
            if not path.is_dir():
                entries.append(Entry(path, "", None))
                continue
            (listing := Listing.of(path)).check_one_product()
            entries += [
                Entry(path / each.path, each.label, each.is_test) for each in listing.entries
            ]
            notes += listing.notes
        return cls(
            name=str(given[0]) + f" and {len(given) - 1:,} more" * (len(given) > 1),
            paths=[entry.path for entry in entries],
            labels=np.array([entry.label for entry in entries]),
            is_test=np.array([bool(entry.is_test) for entry in entries]),
            notes=notes,
        )

    def photos(self, places: Any = None) -> ImageFiles:
        return ImageFiles.of(self.paths if places is None else [self.paths[at] for at in places])
