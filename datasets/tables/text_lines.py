"""Decode a file or a pipe into lines, a part at a time, so that memory does not grow with it."""

import codecs
import gzip
import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from queue import Empty, Queue
from threading import Event, Thread, current_thread, main_thread
from typing import Any

from occbench.datasets import limits

STANDARD_INPUT = Path("-")
PART_BYTES, PIPE_BYTES = 2**22, 2**16
_NOT_ASCII = bytes(range(128, 256))


def is_pipe(path: Path) -> bool:
    """/dev/stdin counts even if it leads to a file, since its name does not say what kind."""
    is_special = path.is_fifo() or path.is_char_device() or path.is_socket()
    return is_special or path == STANDARD_INPUT or path.parent.as_posix() in ("/dev", "/dev/fd")


def split_lines(text: str) -> io.StringIO:
    return io.StringIO(text, newline="")


def lines_of(path: Path) -> Iterator[str]:
    return chain.from_iterable(map(split_lines, Text(path)))


class Text:
    """Parts that end where a line does, but for the last. If ``is_live``, none waits for more."""

    def __init__(self, path: Path, is_live: bool = False) -> None:
        self.path, self.is_live = path, is_live
        self.name = "standard input" if path == STANDARD_INPUT else str(path)
        self.encoding = "utf-8"

    def __iter__(self) -> Iterator[str]:
        rest = ""
        with limits.reading(self.name, "text"):
            for part in self._decoded(_arrivals(self.path) if self.is_live else self._parts()):
                if len(text := rest + part) > limits.LINE_CHARACTERS:
                    longest = max(map(len, split_lines(text)))
                    limits.check(
                        self.name, longest, limits.LINE_CHARACTERS, "characters on one line"
                    )
                # Among line feeds, a final carriage return is half of a line's end.
                end = text.rfind("\n" if "\n" in text else "\r") + 1
                if end:
                    yield text[:end]
                rest = text[end:]
        yield rest

    def _parts(self) -> Iterator[bytes]:
        size = 0
        with _opened(self.path, buffering=-1) as file:
            while part := file.read(PART_BYTES):
                size += len(part)
                limits.check(self.name, size, limits.FILE_BYTES, "bytes when unpacked")
                yield part

    def _decoded(self, parts: Iterator[bytes]) -> Iterator[str]:
        import ftfy

        first, rest = next(parts, b""), b""
        if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            self.encoding = "utf-16"
            yield from codecs.iterdecode(chain([first], parts), "utf-16")
            return
        for part in chain([first], parts):
            part = rest + part
            end = len(part.rstrip(_NOT_ASCII))  # The last character may be cut in two.
            limits.check(self.name, len(part) - end, limits.LINE_CHARACTERS, "bytes on one line")
            # The space keeps stray bytes from passing for UTF-16's mark.
            part, rest = b" " + part[:end], part[end:]
            text, self.encoding = (
                (part.decode(), "utf-8") if part.isascii() else ftfy.guess_bytes(part)
            )
            yield text[1:]
        yield ftfy.guess_bytes(b" " + rest)[0][1:]


def _opened(path: Path, buffering: int) -> Any:
    if path == STANDARD_INPUT:
        file = sys.stdin.buffer
        return nullcontext(file if buffering else getattr(file, "raw", file))
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb", buffering)


def _arrivals(path: Path) -> Iterator[bytes]:
    """Yield all that has arrived. A thread drains the pipe meanwhile, since a pipe holds little."""
    queue: Queue[bytes | Exception] = Queue(max(1, PART_BYTES // PIPE_BYTES))

    def drain() -> None:
        try:
            # Python cannot exit while a thread waits inside a buffered standard input.
            with _opened(path, buffering=0) as file:
                for piece in iter(partial(file.read, PIPE_BYTES), b""):
                    queue.put(piece)
            queue.put(b"")
        except Exception as error:
            queue.put(error)

    Thread(target=drain, daemon=True).start()
    with _noting_signals() as is_stopped:
        while not is_stopped.is_set():
            try:
                pieces = [queue.get(timeout=0.2), *(queue.get() for _ in range(queue.qsize()))]
            except Empty:
                continue
            yield b"".join(piece for piece in pieces if isinstance(piece, bytes))
            if isinstance(pieces[-1], Exception):
                raise pieces[-1]
            if not pieces[-1]:
                return


@contextmanager
def _noting_signals() -> Iterator[Event]:
    """Ctrl-C or a request to terminate ends a stream as its end would, and a second one at once."""
    is_stopped = Event()
    kinds = (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()
    earlier = {kind: signal.getsignal(kind) for kind in kinds}

    def stop(*_: Any) -> None:
        is_stopped.set()
        for kind, handler in earlier.items():
            signal.signal(kind, handler)

    for kind in kinds:
        signal.signal(kind, signal.SIG_IGN if earlier[kind] is signal.SIG_IGN else stop)
    try:
        yield is_stopped
    finally:
        stop()
