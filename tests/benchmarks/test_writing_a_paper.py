"""Follow docs/writing-a-paper.md, on fewer scenarios and repeats."""

import re
import shlex
import shutil
from pathlib import Path

import yaml
from typer.testing import CliRunner

from occbench.cli import app

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "writing-a-paper.md").read_text(encoding="utf-8")


def test_the_page_links_each_file_or_shows_it_as_it_is():
    files = [*DOCS.glob("paper/*.py"), *DOCS.glob("paper/*.yaml")]
    assert len(files) == 6
    for path in files:
        assert f"](paper/{path.name})" in PAGE or path.read_text() in PAGE, path


def test_its_commands_give_a_main_table_an_ablation_two_curves_and_a_check(lab, fits, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DOCS / "paper", lab.folder / "paper"))
    main = yaml.safe_load(Path("main.yaml").read_text())
    lab.suite(
        "paper/main.yaml", **main | {"repeats": 2, "scenarios": {"8": main["scenarios"]["digit-8"]}}
    )
    for line in re.findall(r"^occbench (.*)", PAGE, re.MULTILINE):
        command, _, target = line.partition(" > ")
        arguments = shlex.split(command, comments=True)
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        if target:
            Path(target).write_text(done.stdout, encoding="utf-8")
    assert arguments[0] == "verify"
    assert r"\label{tab:main}" in Path("main.tex").read_text()
    assert re.search(r"^\$\\sigma = 0\$ & .* significant", Path("ablation.tex").read_text(), re.M)
    figures = re.findall(r"`(results/\S+\.pdf)`", PAGE)
    assert len(figures) == 3
    for figure in figures:
        assert Path(figure).read_bytes().startswith(b"%PDF")
