"""`import occbench`: its names, its reference page and its notebook."""

import inspect
import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import pytest
import reference
import yaml
from nbclient import NotebookClient

import occbench
from occbench.cli import app

ROOT = Path(__file__).parents[2]
FORK_THE_WORKERS = f"""
import sys, joblib.externals.loky
sys.path.append({str(ROOT / "tests/support")!r})
import forked_workers
if sys.platform == "linux":
    joblib.externals.loky.ProcessPoolExecutor = forked_workers.executor
"""


def test_importing_it_loads_no_library():
    script = "import sys, occbench; print({'numpy', 'numba', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-P", "-c", script]).strip() == b"set()"


def test_the_package_and_its_citation_have_one_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == version
    assert occbench.__version__ == version


@pytest.mark.parametrize("command", app.registered_commands, ids=lambda c: c.callback.__name__)
def test_every_command_is_a_function_with_its_options(command):
    name = command.callback.__name__
    function = getattr(occbench, {"score": "score_file"}.get(name, name))
    options = set(inspect.signature(command.callback).parameters) - {"plugins"}  # load_plugin
    taken = set(inspect.signature(function).parameters)
    styles = {"decimals", "percent", "transpose", "no_ranks", "math", "label"}
    assert options - taken == {"table": styles, "fit": {"out"}}.get(name, set())


def test_the_reference_page_is_that_of_todays_docstrings():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run make reference"


def test_the_notebook_runs(tmp_path):
    notebook = nbformat.read(ROOT / "docs/tour.ipynb", as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(FORK_THE_WORKERS))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = str([cell.get("outputs") for cell in notebook.cells])
    assert "failed" not in shown
    assert "DIFFERS" not in shown
    assert "<td" in shown
    assert "occbench.fit(data, comparison=" in shown
