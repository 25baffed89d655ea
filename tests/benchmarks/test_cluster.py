"""A real Dask scheduler and two worker processes on loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from occbench import run
from occbench.common.writing import write_atomically

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.cluster

# Each worker notes its fits in its own folder, and stops at the third while its gate is shut.
GATED = """
@register("gated")
class Gated(Centroid):
    def before_fit(self, X):
        if len(X) == 100:  # The noise that it warms up on.
            return
        own = Path(os.environ.get("OWN_FOLDER", "."))
        with open(own / "fits.log", "a") as log:
            print(X.sum(), file=log)
        while (own / "gate").exists() and len((own / "fits.log").read_text().split()) > 2:
            time.sleep(0.05)
"""
SCATTERED = """
import json
import pandas as pd
from beside import POWER
sys.path.insert(0, str(Path(__file__).parents[1] / "lib"))
import far

register("plain")(Centroid)

@register("scattered")
class Scattered(Centroid):
    def before_fit(self, X):
        self.power = POWER + far.EXTRA
        if (optional := Path("optional.json")).exists():
            self.power += json.loads(optional.read_text())
        if len(X) > 100:  # So no fit to noise shows that it needs these three.
            import late
            self.power += late.EXTRA + np.load(Path(__file__).with_name("late.npy"))
            self.power += pd.read_parquet(Path(__file__).with_name("late.parquet")).v[0]
            print(__file__, far.__file__, late.__file__, Path.cwd(), file=sys.stderr)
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
    lab.plugin(GATED)
    lab.suite(detectors=["gated"], repeats=12)
    command = "run", "suite.yaml", "--plugin", "mine.py"
    assert lab.occbench(*command, "--out", "local", "--jobs", 1).returncode == 0

    for folder in workers:
        (folder / "gate").touch()
    driver = lab.start(*command, "--out", "remote", "--scheduler", address)
    logs = [folder / "fits.log" for folder in workers]
    lab.wait_until(
        lambda: all(log.exists() and len(log.read_text().split()) == 3 for log in logs), 400
    )
    # Each worker has its own copy of the rows and the plug-in, so the driver's can go.
    assert len(list(doomed_folder.rglob("*.npy"))) == len(list(other_folder.rglob("*.npy"))) == 2
    for path in [*lab.folder.rglob("*.npy"), *lab.folder.rglob("*.py")]:
        path.unlink()
    children = psutil.Process(doomed.pid).children(recursive=True)
    doomed.kill()
    (other_folder / "gate").unlink()
    _, errors = driver.communicate(timeout=400)
    assert driver.returncode == 0, errors

    local, remote = (
        pd.read_csv(lab.folder / name / "runs.csv").drop(columns=["fit_seconds", "score_seconds"])
        for name in ("local", "remote")
    )
    pd.testing.assert_frame_equal(local, remote, check_exact=True)
    lab.wait_until(lambda: not list(other_folder.rglob("*.npy")), seconds=30)
    lab.wait_until(lambda: all(map(lab.is_gone, children)), seconds=30)


def test_whatever_a_plug_in_reads_reaches_the_workers_and_nothing_else(lab, monkeypatch, capfd):
    monkeypatch.chdir(lab.folder)
    for name, content in (FILES | {"own/private.txt": ""}).items():
        (lab.folder / name).parent.mkdir(exist_ok=True)
        (lab.folder / name).write_text(content)
    np.save("own/late.npy", 1.0)
    pd.DataFrame({"v": [1]}).to_parquet("own/late.parquet")
    plugins = [lab.plugin(SCATTERED, "own/mine.py")]
    detectors = {"scattered": None, "plain": {"params": {"power": 6}}, "kde": None}
    suite, sent = lab.suite(detectors=detectors, repeats=2), []
    monkeypatch.setattr(
        "occbench.benchmarks.running.dask_pool.write_atomically",
        lambda path, content: (sent.append(path), write_atomically(path, content)),
    )
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    scratch = lab.folder / "scratch"
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, local_directory=scratch, **options
    ) as local:
        results = run(suite, "out", plugins=plugins, scheduler=local.scheduler_address)
        lab.wait_until(lambda: not any(name.startswith("occb") for name in local.scheduler.plugins))
    assert not results.problems()
    aucs = results.runs.groupby("detector")["roc_auc"].mean()
    assert aucs["scattered"] == aucs["plain"]
    names = {path.name for path in sent if path.parent.name != "store.sqlite-rows"}
    assert names == {"mine.py", "late.npy", "late.parquet", *(Path(f).name for f in FILES)}
    places = [word for word in capfd.readouterr().err.split() if word.startswith(str(lab.folder))]
    assert len(places) == 8
    assert all(place.startswith(str(scratch)) for place in places)

    run(suite, "out", plugins=plugins)
    assert ": fits" not in capfd.readouterr().err
