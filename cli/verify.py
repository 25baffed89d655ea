from typing import Annotated

import typer

from occbench.cli import options


def verify(
    folder: options.ResultsFolder,
    trials: Annotated[int, typer.Option(min=1, metavar="N", help="How many to refit.")] = 10,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Chooses the trials.", show_default="at random")
    ] = None,
    plugin: options.Plugins = None,
    suite: Annotated[
        str | None,
        typer.Option(
            "--suite",
            metavar="SUITE",
            help="For a folder that did not record its suite, or whose data has moved.",
        ),
    ] = None,
    jobs: options.Jobs = None,
) -> None:
    """Refit a sample of a folder's trials, and say whether its figures hold."""
    from occbench import benchmarks

    found = benchmarks.verify(
        folder, trials=trials, seed=seed, plugins=plugin or (), suite=suite, jobs=jobs
    )
    print(found, flush=True)
    if not found.agrees:
        raise ValueError(f"some figures in {folder} differ")
