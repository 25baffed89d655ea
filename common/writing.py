"""Write a file whole or not at all, and never in the place of one that occbench did not write.

A name proves nothing, so each kind of output has a test that knows it by its content.
"""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

IsOurs = Callable[[Path], bool]


def stamp(name: str) -> str:
    """Text for a picture's metadata. It holds for one name, so a renamed copy is the user's."""
    return f"occbench {hashlib.sha256(name.encode(errors='replace')).hexdigest()[:12]}"


def is_stamped(path: Path) -> bool:
    return stamp(path.name).encode() in path.read_bytes()


def is_replaceable(path: Path, is_ours: IsOurs) -> bool:
    """Whether writing there would lose nothing but an earlier output of this kind."""
    if not (path := _reached(path)).exists():
        return True
    return path.is_file() and (not path.stat().st_size or is_ours(path))


def check_replaceable(path: Path, is_ours: IsOurs, kind: str, inputs: Iterable[Path] = ()) -> None:
    """Refuse to replace an input, by whatever link or name, or a file that is not ``kind``."""
    advice = "give --out another name"
    if not (reached := _reached(path)).exists():
        return
    if reached.is_dir():
        raise ValueError(f"{path} is a folder, where a file is to be written; {advice}")
    if any(each.exists() and reached.samefile(each) for each in inputs):
        raise ValueError(f"writing {path} would overwrite an input; {advice}")
    if not is_replaceable(path, is_ours):
        raise ValueError(
            f"this would overwrite {path}, which is not {kind} that occbench wrote; "
            f"move it, or {advice}"
        )


def remove(path: Path, is_ours: IsOurs) -> None:
    """Delete an earlier output. Anything else stays, as does a link: occbench makes none."""
    if path.is_file() and not path.is_symlink() and is_ours(path):
        path.unlink()


@contextmanager
def replacing(path: Path, is_ours: IsOurs, kind: str) -> Iterator[Path]:
    """Yield a place to write that then becomes ``path``, so that no one sees part of a file."""
    check_replaceable(path, is_ours, kind)
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
            partial = Path(scratch, target.name)
            yield partial
            partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error


def write_atomically(path: Path, content: bytes) -> None:
    """For caches and scratch folders, where every file is occbench's."""
    with replacing(path, lambda _: True, "a file") as partial:
        partial.write_bytes(content)


def _reached(path: Path) -> Path:
    """``new/../a`` does not exist while ``new`` does not, but a write to it reaches ``a``."""
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name
