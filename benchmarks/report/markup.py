"""Write tables as Markdown, LaTeX, HTML and CSV, in a chosen style, so that text stays text."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Self

import pandas as pd
from tabulate import tabulate

from occbench.benchmarks.analysis.ranking import Ranking
from occbench.common.wording import capitalised, p_text

if TYPE_CHECKING:
    import jinja2

MISSING = "–"
LATEX_NEEDS = r"% Needs \usepackage{booktabs,graphicx}"
CONTINUED = ", continued"

MAX_DECIMALS = 12


class Bold(str):
    """A cell to emphasise."""


class Code(str):
    """A paragraph that is a command, to be pasted as it stands."""


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    totals: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    key: str = ""
    """The word that tells its LaTeX label from those of a document's other tables."""
    is_matrix: bool = False
    """Whether its first column names the rows, and all the others are of one kind."""

    def oriented(self, transpose: bool) -> Self:
        """Transposed, it has a row for each detector."""
        if not transpose:
            return self
        header, *rows = map(list, zip(self.header, *self.rows, *self.totals, strict=True))
        return replace(self, header=["Detector", *header[1:]], rows=rows, totals=[])

    def in_blocks(self, width: int) -> list[Self]:
        """Cut a matrix that is over ``width`` characters wide into tables of a few columns each."""
        lines = [self.header, *self.rows, *self.totals]
        if not (self.is_matrix and self.rows):
            return [self]
        first, *others = (3 + max(map(len, column)) for column in zip(*lines, strict=True))
        n_blocks = min(len(others), ceil(sum(others) / max(width - first, width / 2)))
        size, blocks = ceil(len(others) / n_blocks), list[Self]()
        for start in range(1, len(self.header), size):
            header, *rows = ([line[0], *line[start : start + size]] for line in lines)
            cut = len(self.rows)
            block = replace(self, header=header, rows=rows[:cut], totals=rows[cut:])
            blocks.append(
                replace(block, title=self.title + CONTINUED, notes=[]) if blocks else block
            )
        return blocks

    def truncated(self, most: int, whole: str) -> Self:
        """Keep the first rows, and name the file that has them all."""
        if len(self.rows) <= most:
            return self
        note = f"These are the first {most} of {len(self.rows):,}; {whole} has them all."
        return replace(self, rows=self.rows[:most], notes=[note, *self.notes])


def bolded(texts: list[str], is_best: Iterable[bool]) -> list[str]:
    return [Bold(text) if best else text for text, best in zip(texts, is_best, strict=True)]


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
# pdfLaTeX stops at a Greek letter.
_LATEX |= {
    letter: "$\\" + unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda") + "$"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_MOST_ROWS_AT_FULL_SIZE = 25
_LONG_TEXT = 32  # On a page, a longer cell may wrap.


def markdown_text(text: str, *, math: bool = False) -> str:
    if isinstance(text, Code):
        return textwrap.indent(text, "    ")
    # An underscore inside a word, and < or & before a space, mean nothing in Markdown.
    special = r"[\\`*\[\]|~$]|[<&](?! )|(?<![^\W_])_|_(?![^\W_])|^[#>]"
    return _escaped(text, partial(re.sub, special, lambda match: "\\" + match[0]), math)


def markdown(table: TextTable, *, math: bool = False) -> str:
    escaped = partial(markdown_text, math=math)
    cell = partial(_cell, escaped, "**{}**")
    header, *rows = ([*map(cell, row)] for row in (table.header, *table.rows, *table.totals))
    body = [tabulate(rows, header, tablefmt="github", disable_numparse=True)] if rows else []
    return "\n\n".join([f"## {escaped(table.title)}", *body, *map(escaped, table.notes)])


def latex_text(text: str, *, math: bool = False) -> str:
    return _escaped(text, lambda plain: plain.translate(str.maketrans(_LATEX)), math)


def latex(table: TextTable, label: str, *, math: bool = False, align: str = "l") -> str:
    """``align`` is for every column but the first."""
    escaped = partial(latex_text, math=math)

    def lines(rows: list[list[str]]) -> list[str]:
        cell = partial(_cell, escaped, r"\textbf{{{}}}")
        return [" & ".join(map(cell, row)) + r" \\" for row in rows]

    size = r"\small" if len(table.rows) <= _MOST_ROWS_AT_FULL_SIZE else r"\scriptsize"
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            rf"\centering{size}\setlength{{\tabcolsep}}{{4pt}}",
            rf"\caption{{{escaped(' '.join([table.title + '.', *table.notes]))}}}",
            rf"\label{{{label}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{align * (len(table.header) - 1)}}}",
            r"\toprule",
            *lines([table.header]),
            r"\midrule",
            *lines(table.rows),
            *([r"\midrule", *lines(table.totals)] if table.totals else []),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    )


def document(
    title: str, paragraphs: list[str], tables: list[TextTable], form: str, *, math: bool = False
) -> str:
    """Markdown, or else a part of an HTML page, for a notebook."""
    if form == "html":
        template = templates().get_template("notebook.html")
        return template.render(title=title, paragraphs=paragraphs, tables=tables)
    heading, *texts = (markdown_text(text, math=math) for text in (title, *paragraphs))
    return "\n\n".join([f"# {heading}", *texts, *(markdown(t, math=math) for t in tables)]) + "\n"


def templates() -> "jinja2.Environment":
    import jinja2  # Most commands write no HTML.

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.tests["bold"] = lambda cell: isinstance(cell, Bold)
    environment.tests["code"] = lambda paragraph: isinstance(paragraph, Code)
    environment.tests["long"] = lambda cell: len(cell) > _LONG_TEXT
    environment.tests["table"] = lambda part: isinstance(part, TextTable)
    return environment


def _cell(escaped: Callable[[str], str], bold: str, text: str) -> str:
    return bold.format(escaped(text)) if isinstance(text, Bold) else escaped(text)


def _escaped(text: str, escape: Callable[[str], str], math: bool) -> str:
    line = re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()
    pieces = re.split(r"(\$[^$]+\$)", line) if math else [line]
    return "".join(piece if place % 2 else escape(piece) for place, piece in enumerate(pieces))


@dataclass(frozen=True)
class TableStyle:
    decimals: int | None = None
    """By default three, or one for percentages."""
    percent: bool = False
    transpose: bool = False
    ranks: bool = True
    math: bool = False
    """Whether whatever stands between two dollar signs in a name is mathematics."""
    label: str | None = None
    """LaTeX's label for the first table. The others add a word to it."""

    def __post_init__(self) -> None:
        if self.decimals is not None and self.decimals not in range(MAX_DECIMALS + 1):
            raise ValueError(f"decimals must be from 0 to {MAX_DECIMALS}, not {self.decimals!r}")
        if self.label is not None and not re.fullmatch(r"[\w:./-]+", self.label, re.ASCII):
            raise ValueError(f"a label has letters, digits and _:./-, unlike {self.label!r}")


PLAIN = TableStyle()


@dataclass(frozen=True)
class Formatter:
    """Prints one metric's values."""

    ranking: Ranking
    style: TableStyle = PLAIN

    def __post_init__(self) -> None:
        metric = self.ranking.metric
        if self.style.percent and metric.smallest == 0 and metric.largest is None:
            raise ValueError(f"{metric.title} cannot be a percentage")

    def __call__(self, value: float, sign: str = "") -> str:
        decimals, is_percent = self.style.decimals, self.style.percent
        if decimals is None:
            decimals = self.ranking.decimals - 2 * is_percent
        return number_text(value * 100 if is_percent else value, decimals, sign)

    @property
    def title(self) -> str:
        unit = ", in percent" if self.style.percent else ""
        direction = "" if self.ranking.metric.higher_is_better else ", lower is better"
        return capitalised(self.ranking.title) + unit + direction

    def best(self, values: pd.Series) -> pd.Series:
        """Which values equal the best, once they are rounded."""
        best = self.ranking.metric.best(values)
        return (values.map(self) == self(best)) & values.notna() & (len(values) > 1)

    def row(self, values: pd.Series) -> list[str]:
        return bolded(list(map(self, values)), self.best(values))


def number_text(value: float, decimals: int = 3, sign: str = "") -> str:
    return MISSING if math.isnan(value) else f"{value:{sign}z.{decimals}f}".replace("-", "−")


def p_cell(p: float) -> str:
    return MISSING if math.isnan(p) else p_text(p).lstrip("p =")
