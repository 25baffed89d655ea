"""Write tables as Markdown, LaTeX and CSV, so that whatever they hold stays text."""

import re
from dataclasses import dataclass, field

import pandas as pd
from tabulate import tabulate


class Bold(str):
    """A cell to emphasise."""


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    totals: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a line break, these two would be read as its options.
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "–": "--",
}
_FITTING_COLUMNS = 5  # A wider table is shrunk to the width of the page.


def markdown_text(text: str) -> str:
    # An underscore inside a word, and < or & before a space, mean nothing in Markdown.
    special = r"[\\`*\[\]|~$]|[<&](?! )|(?<![^\W_])_|_(?![^\W_])|^[#>]"
    return re.sub(special, lambda match: "\\" + match[0], _one_line(text))


def markdown(table: TextTable) -> str:
    def cell(text: str) -> str:
        return f"**{markdown_text(text)}**" if isinstance(text, Bold) else markdown_text(text)

    header, *rows = ([*map(cell, row)] for row in (table.header, *table.rows, *table.totals))
    body = tabulate(rows, header, tablefmt="github", disable_numparse=True)
    return "\n\n".join([f"## {markdown_text(table.title)}", body, *map(markdown_text, table.notes)])


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in _one_line(text))


def latex(table: TextTable) -> str:
    def lines(rows: list[list[str]]) -> list[str]:
        def cell(text: str) -> str:
            return rf"\textbf{{{latex_text(text)}}}" if isinstance(text, Bold) else latex_text(text)

        return [" & ".join(map(cell, row)) + r" \\" for row in rows]

    tabular = [
        rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
        r"\toprule",
        *lines([table.header]),
        r"\midrule",
        *lines(table.rows),
        *([r"\midrule", *lines(table.totals)] if table.totals else []),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    if len(table.header) > _FITTING_COLUMNS:
        tabular = [r"\resizebox{\linewidth}{!}{%", *tabular, "}"]
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{latex_text(' '.join([table.title + '.', *table.notes]))}}}",
            *tabular,
            r"\end{table}",
        ]
    )


def spreadsheet_text(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def from_spreadsheet_text(text: str) -> str:
    return text.removeprefix("'")


def csv_text(frame: pd.DataFrame) -> str:
    words = frame.select_dtypes(exclude="number")
    safe = frame.assign(**{name: words[name].map(spreadsheet_text) for name in words})
    return safe.to_csv(index=False, lineterminator="\n")


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()
