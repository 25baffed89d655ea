"""A real Dask scheduler and two worker processes on loopback."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest

distributed = pytest.importorskip("distributed")

# Each worker notes its fits in its own folder, and stops at the third while its gate is shut.
GATED = """
import json
from beside import POWER
sys.path.insert(0, str(Path(__file__).parents[1] / "lib"))
import far

@register("gated")
class Gated(Centroid):
    def before_fit(self, X):
        self.power = POWER + far.EXTRA
        if (optional := Path("optional.json")).exists():
            self.power += json.loads(optional.read_text())
        if len(X) == 100:  # The noise that it warms up on.
            return
        import late  # So no fit to noise shows that it needs these two.
        self.power += late.EXTRA + np.load(Path(__file__).with_name("late.npy"))
        own = Path(os.environ.get("OWN_FOLDER", "."))
        with open(own / "fits.log", "a") as log:
            print(X.sum(), file=log)
        while (own / "gate").exists() and len((own / "fits.log").read_text().split()) > 2:
            time.sleep(0.05)
"""
FILES = {
    "own/beside.py": "POWER = 1",
    "own/late.py": "EXTRA = 1",
    "lib/far.py": "EXTRA = 1",
    "optional.json": "1",
}


@pytest.fixture
def cluster(lab, tmp_path_factory):
    def dask(folder, *arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        options = {"cwd": folder, "env": os.environ | {"OWN_FOLDER": str(folder)}}
        lab.started.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, **options))
        return lab.started[-1]

    file = tmp_path_factory.mktemp("scheduler") / "scheduler.json"
    loopback = "--dashboard-address", "127.0.0.1:0"
    dask(file.parent, "scheduler", "--port", "0", "--scheduler-file", file, *loopback)
    lab.wait_until(lambda: file.exists() and file.read_text().endswith("}"))
    address, workers = json.loads(file.read_text())["address"], {}
    for nanny in ("--no-nanny", "--nanny"):
        folder = tmp_path_factory.mktemp("worker")
        options = "--nthreads", "1", "--local-directory", folder, nanny, *loopback
        workers[folder] = dask(folder, "worker", address, *options)
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
    yield address, workers
    for worker in workers.values():
        worker.terminate()
        worker.wait(60)


def test_a_cluster_gives_the_same_numbers_though_a_worker_is_killed(lab, cluster):
    address, workers = cluster
    (doomed_folder, doomed), (other_folder, _) = workers.items()
    for name, content in FILES.items():
        (lab.folder / name).parent.mkdir(exist_ok=True)
        (lab.folder / name).write_text(content)
    np.save(lab.folder / "own" / "late.npy", 1.0)
    lab.plugin(GATED, "own/mine.py")
    lab.suite(detectors={"gated": None, "rbfdd": {"grid": {"epochs": [1, 2]}}}, repeats=12)
    command = "run", "suite.yaml", "--plugin", "own/mine.py"
    assert lab.occbench(*command, "--out", "local", "--jobs", 1).returncode == 0

    for folder in workers:
        (folder / "gate").touch()
    driver = lab.start(*command, "--out", "remote", "--scheduler", address)
    logs = [folder / "fits.log" for folder in workers]
    lab.wait_until(lambda: all(log.exists() and len(log.read_text().split()) == 3 for log in logs))
    # Each worker has its own copy of the rows and the plug-in, so the driver's can go.
    assert len(list(doomed_folder.rglob("*.npy"))) == len(list(other_folder.rglob("*.npy"))) == 3
    for path in [*lab.folder.rglob("*.npy"), *lab.folder.rglob("*.py")]:
        path.unlink()
    children = psutil.Process(doomed.pid).children(recursive=True)
    doomed.kill()
    (other_folder / "gate").unlink()
    _, errors = driver.communicate(timeout=180)
    assert driver.returncode == 0, errors

    local, remote = (
        pd.read_csv(lab.folder / name / "runs.csv").drop(columns=["fit_seconds", "score_seconds"])
        for name in ("local", "remote")
    )
    pd.testing.assert_frame_equal(local, remote, check_exact=True)
    lab.wait_until(lambda: not list(other_folder.rglob("*.npy")), seconds=30)
    lab.wait_until(lambda: all(map(lab.is_gone, children)), seconds=30)
