"""Read a folder of images: its files, classes, training and test parts, and masks."""

import os
import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from occbench.common.lists import are_paths, as_list, grouped
from occbench.datasets.dataset import Classes, members
from occbench.datasets.heading_line import heading_line
from occbench.datasets.images.decoding import ImageFiles, pages_of
from occbench.datasets.spelling import canonical, some

GOOD_NAMES = {"good", "ok", "normal", "pass"}
# The names of the top folders of an official split, and whether each is the test part.
_PARTS = {"train": False, "training": False, "test": True, "testing": True}
_PARTS |= dict.fromkeys(["val", "valid", "validation"], False)
_MASK_FOLDER = re.compile(r"(.*[ _-])?(masks|ground[ _-]?truths?|gt|annotations?)", re.IGNORECASE)
_MASK_FILE = re.compile(r"(.*[ _.-])(mask|gt|label)|mask[ _-].*", re.IGNORECASE)
_SAMPLED_IMAGES = 4

# A file with a suffix of one of these is an image, and an error if it cannot be read.
_COMMON = {"AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP"}
# Under another name, a PPM's signature could start a table, and a TIFF's a camera's raw file.
_KNOWN_BY_SIGNATURE = _COMMON - {"PPM", "TIFF"}
# Pillow recognises these, but draws them with another program or not at all.
_NOT_DECODED = {"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}

# How occbench's outputs begin. Each must go on matching what every release has written.
_OUR_SCORES = rb"\A\W*file[,\t](page[,\t])?anomaly_"
_OUR_PICTURE_OR_SCORES = rb"Software\0occbench [0-9a-f]{12}|" + _OUR_SCORES
_OUR_HEAT_MAP_PAGE = rb'<meta name="generator" content="occbench">'
_OUR_RUN_RECORD = rb'\A\{\s*"format":\s*\d+,\s*"(name|title)":'


@dataclass(frozen=True)
class _Entry:
    path: Path
    label: str
    """The class's folder, or "" for an image that is in none."""
    is_test: bool | None
    """None unless the folder has a part for training and a part for testing."""


@dataclass(frozen=True)
class ImageFolder:
    """The photographs that a command was given: one, a list, or any number of folders."""

    name: str
    files: ImageFiles
    labels: NDArray[np.str_]
    """Each image's class, from its subfolder; "" if it is in none."""
    is_train: NDArray[np.bool_]
    is_test: NDArray[np.bool_]
    """An image is in neither part unless the folders have both."""
    notes: list[str]

    @classmethod
    def of(
        cls, source: Any, test: Any = None, classes: tuple[Classes, Classes] | None = None
    ) -> Self:
        """With ``test``, the source gives only its training part, and that only its test part.

        ``classes`` are the normal ones and the anomalous ones, if the user named any.
        """
        given = as_list(source)
        entries, notes = _entries(given)
        if test is not None:
            if not are_images(test):
                raise ValueError("a model of photographs needs photographs to test on")
            later, more_notes = _entries(as_list(test))
            if given[1:] and classes and _are_batches(entries, later, *classes):
                labels = {each.label for each in entries}
                entries = _entries(given, are_classes=False)[0]
                if names := labels - {each.label for each in entries}:
                    notes.append(f"Took all the images in {some(sorted(names))} as normal.")
            entries = [replace(each, is_test=False) for each in entries if not each.is_test]
            entries += [replace(each, is_test=True) for each in later if each.is_test is not False]
            notes = list(dict.fromkeys(notes + more_notes))
        pages = [(each, page) for each in entries for page in pages_of(each.path)]
        entries = [each for each, _ in pages]
        return cls(
            str(given[0]) + f" and {len(given) - 1:,} more" * (len(given) > 1),
            ImageFiles(tuple(each.path for each in entries), tuple(page for _, page in pages)),
            np.array([each.label for each in entries]),
            np.array([each.is_test is False for each in entries]),
            np.array([each.is_test is True for each in entries]),
            notes,
        )

    def labelled(self, normal: Any) -> NDArray[np.str_]:
        """The labels, with the first ``normal`` class for training images that have none."""
        name = str(normal[0]) if normal and normal != "rest" else "good"
        return np.where(self.is_train & (self.labels == ""), name, self.labels)


def are_images(source: Any) -> bool:
    return are_paths(source) and all(holds_photos(Path(each)) for each in as_list(source))


def _are_batches(
    entries: list[_Entry], later: list[_Entry], normal: Classes, anomalous: Classes
) -> bool:
    """Whether the training folders have names such as monday and tuesday, which are no classes.

    Not unless the test part has the normal class: otherwise that may be a mistyped folder's name.
    """
    own, tested = (np.unique([each.label for each in part]) for part in (entries, later))
    known = normal, anomalous, tested.tolist()
    is_class = any(members(own[own != ""], each, must_exist=False).any() for each in known)
    is_class = is_class or not GOOD_NAMES.isdisjoint(map(canonical, own.tolist()))
    return not is_class and bool(members(tested, normal, must_exist=False).any())


def _entries(given: list[Any], are_classes: bool = True) -> tuple[list[_Entry], list[str]]:
    """Several folders, as from ``parts/*``, may each be the class of the images directly in it."""
    entries, notes = [], []
    for path in map(Path, given):
        if path.is_dir():
            found, its_notes = _listing(path)
            own = path.absolute().name if are_classes and given[1:] else ""
            for each in found:
                label = each.label or (own if each.is_test is None else "")
                entries.append(_Entry(path / each.path, label, each.is_test))
            notes += its_notes
        else:
            entries.append(_Entry(path, "", None))
    return entries, notes


def _listing(folder: Path) -> tuple[list[_Entry], list[str]]:
    """Return a folder's images, by their paths from it, and notes on what was skipped."""
    images, others = list_files(folder)
    masks, notes = _masks(folder, images), []
    if others:
        notes.append(f"Skipped {len(others):,} file(s) that are not images, such as {others[0]}.")
    if masks:
        notes.append(f"Skipped {len(masks):,} mask(s), such as {min(masks)}.")
    images = [path for path in images if path not in masks]
    if not images:
        raise ValueError(f"{folder} has no images")
    # In a folder such as the whole of MVTec AD, the products would become classes.
    inner = (path.parts[:2] for path in images if path.parts[2:])
    if products := sorted({top for top, part in inner if part.lower() == "train"}):
        raise ValueError(
            f"{folder} holds a folder for each product; give one of them, such as "
            f"{folder / products[0]}"
        )
    parts = {_PARTS.get(path.parts[0].lower()) for path in images if path.parts[1:]}
    return [_entry(path, has_parts=parts >= {False, True}) for path in images], notes


def holds_photos(path: Path) -> bool:
    """Whether this is an image, or a folder that is mostly of images."""
    if not path.is_dir():
        return is_image(path)
    images, others = list_files(path)
    stems = {image.stem for image in images}
    # An image's notes and annotations share its name, and do not count against it.
    others = [f for f in others if f.stem not in stems or f.suffix.lower() in (".csv", ".xlsx")]
    # A workbook is slow to read, so they are opened only until the answer is known.
    foreign = (each for each in others if not is_scored_listing(path / each))
    return len(images) > len(others) or len(images) > len(list(islice(foreign, len(images))))


def _entry(path: Path, has_parts: bool) -> _Entry:
    folders = list(path.parts[:-1])
    is_test = _PARTS.get(folders[0].lower()) if folders else None
    if is_test is not None:
        del folders[0]
    return _Entry(path, folders[0] if folders else "", is_test if has_parts else None)


def _masks(folder: Path, images: list[Path]) -> set[Path]:
    """Find segmentation masks by name, or by their pixels where the name could be a class's."""
    by_folder = grouped((path.parent, path) for path in images)
    masks = {
        path
        for path in images
        if any(map(_MASK_FOLDER.fullmatch, path.parts[:-1]))
        or (_MASK_FILE.fullmatch(path.stem) and _look_like_masks(folder, [path]))
    }
    rest = {parent: paths for parent, paths in by_folder.items() if set(paths) - masks}
    two_level = {parent for parent, paths in rest.items() if _look_like_masks(folder, paths)}
    photo_stems = {path.stem for parent in rest.keys() - two_level for path in rest[parent]}
    for parent in two_level:
        is_named = "mask" in map(str.lower, parent.parts)
        if is_named or all(path.stem in photo_stems for path in rest[parent]):
            masks.update(rest[parent])
    return masks


def _look_like_masks(folder: Path, paths: list[Path]) -> bool:
    """Whether each of a sample has just two levels, black and one other, apart from edges."""
    has_marks = False
    for path in paths[:: 1 + len(paths) // _SAMPLED_IMAGES]:
        first_page = ImageFiles((folder / path,), (0,)).with_own_levels()
        levels = np.asarray(first_page.open(0, 512).convert("L"))
        peak = int(levels.max())
        if np.mean((levels <= peak // 16) | (levels >= peak - peak // 16)) < 0.98:
            return False
        if levels.min() > peak // 16:
            return False
        has_marks |= peak > 0
    # All-black images may be anomalies, so they count as masks only if their path says "mask".
    return has_marks or "mask" in str(paths[0]).lower()


def list_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the images and the other files at any depth, as sorted paths from ``folder``."""
    images, others = [], []
    for path in _walk(folder):
        if _begins(path, _OUR_PICTURE_OR_SCORES) or _is_in_report(path):
            continue
        if is_image(path):
            images.append(path.relative_to(folder))
        elif path.parent == folder or not _holds_results(path.parent):
            others.append(path.relative_to(folder))
    return sorted(images), sorted(others)


def is_scored_listing(path: Path) -> bool:
    """Whether this is occbench's scores of images, in a format whose first bytes cannot show it."""
    if path.suffix.lower() not in (".xlsx", ".parquet") or not os.access(path, os.R_OK):
        return False
    return re.search(_OUR_SCORES, heading_line(path).encode()) is not None


def is_image(path: Path) -> bool:
    """A common suffix settles it. Under any other name, it is one if Pillow can open it."""
    from PIL import Image

    by_suffix = _formats_by_suffix().get(path.suffix.lower())
    if by_suffix in _COMMON:
        return True
    possible = {by_suffix if path.suffix else "TIFF", *_KNOWN_BY_SIGNATURE}
    formats = [name for name in Image.OPEN if name in possible]
    if path.is_file():  # Reading from a pipe would use up its start.
        with suppress(Exception), Image.open(path, formats=formats):
            return True
    return False


@cache
def _formats_by_suffix() -> dict[str, str]:
    from PIL import Image

    known = Image.registered_extensions()
    return {suffix: name for suffix, name in known.items() if name not in _NOT_DECODED}


def _walk(root: Path) -> list[Path]:
    """Follow links, but enter each folder once, and by its own name if it has one here."""
    found: list[Path] = []
    pending, seen = deque([root]), set(root.resolve().parents)
    while pending:
        folder = pending.popleft()
        real = folder.resolve()
        if real in seen or _begins(folder / "index.html", _OUR_HEAT_MAP_PAGE):
            continue
        seen.add(real)
        for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
            if not (os.access(path, os.R_OK) and path.is_dir()):
                found.append(path)  # So a broken link or a forbidden folder is reported.
            elif not path.is_symlink():
                pending.appendleft(path)
            elif path.resolve() not in real.parents:  # A link upwards would bring in its siblings.
                pending.append(path)
    return found


def _is_in_report(path: Path) -> bool:
    """Early releases left Matplotlib's name in a report's figures, and not their own."""
    is_placed = path.parent.name == "figures" and _holds_results(path.parent.parent)
    return is_placed and (path.suffix == ".pdf" or _begins(path, rb"Software\0Matplotlib"))


def _holds_results(folder: Path) -> bool:
    return _begins(folder / "run.json", _OUR_RUN_RECORD)


def _begins(path: Path, pattern: bytes) -> bool:
    if not (os.access(path, os.R_OK) and path.is_file()):
        return False
    with path.open("rb") as file:
        return re.search(pattern, file.read(1024)) is not None
