"""The project's own files agree with each other."""

import re
import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def test_conda_asks_for_the_versions_that_pip_does():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for_pip = {*project["dependencies"], *project["optional-dependencies"]["vision"]}
    listed = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    for_conda = {
        entry.replace("pytorch-cpu", "torch").replace("matplotlib-base", "matplotlib")
        for entry in listed
        if isinstance(entry, str)
    }
    assert for_conda - for_pip == {"python=3.11", "make", "pip"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
