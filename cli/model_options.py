"""What the commands for one's own data have in common."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

Detector = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A name from `occbench list`.",
        show_default="ensemble, or patch-knn for photographs",
    ),
]
Params = Annotated[
    list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="May be repeated.")
]
Explain = Annotated[
    bool,
    typer.Option("--explain", help="Name the columns that drove each alarm, or draw its heat map."),
]
Embed = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="For photographs, a pretrained network: a name on Hugging Face, or a folder.",
        show_default="facebook/dinov2-small",
    ),
]


@contextmanager
def ending_on_interrupt() -> Iterator[None]:
    """Let Ctrl-C end the process, for Python does not notice it inside a compiled solver.

    Nothing is cleaned up, so no file may be written meanwhile.
    """
    is_ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_ours := is_ours and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
