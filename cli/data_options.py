"""Options that say how to read a user's own data. Every command that reads one has the same."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from occbench.cli.options import listed

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="One table, several with the same columns, or a folder of tables or photographs. "
        "A dash stands for standard input.",
    ),
]
Test = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Later data to test on. May be repeated."),
]
Label = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column that says which rows are normal.")
]
Normal = Annotated[
    list[str] | None,
    typer.Option(metavar="VALUE", help="The label of normal rows. May be repeated."),
]
Anomalous = Annotated[
    list[str] | None,
    typer.Option(metavar="VALUE", help="Likewise for anomalies.", show_default="the rest"),
]
Ignore = Annotated[str | None, listed("COLUMN,...", "Columns to leave out.")]
Keep = Annotated[str | None, listed("COLUMN,...", "Columns to use that would be left out.")]
Time = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column that puts the rows in time order.")
]
Group = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column that names each row's subject.")
]
Split = Annotated[
    Literal["random", "ordered", "grouped"] | None,
    typer.Option(help="How rows are held out.", show_default="what the rows call for"),
]
Schema = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="What `occbench schema` printed, edited or in part."),
]
Embed = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="For photographs, a pretrained network: a name on Hugging Face, or a folder.",
        show_default="facebook/dinov2-small",
    ),
]
