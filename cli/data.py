from typing import Annotated

import typer


def data(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="The data sets to get.", show_default="the paper's four"),
    ] = None,
) -> None:
    """Get data sets and verify them, for instance before going offline."""
    from occbench.datasets import DataUnavailableError, load_dataset

    missing = []
    for name in names or ["mnist", "fashion-mnist", "kddcup99", "wisconsin"]:
        try:
            rows, columns = load_dataset(name).X.shape
        except DataUnavailableError as error:
            missing.append(f"{name}: {error}")
        else:
            print(f"{name}: {rows:,} rows of {columns} columns")
    if missing:
        raise DataUnavailableError("\n  ".join(["some data is unavailable.", *missing]))
