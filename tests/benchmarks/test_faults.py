"""Runs that go wrong, with worker processes and real signals."""

import os
import resource
import signal
import subprocess
import sys
from functools import partial

import pandas as pd
import psutil
import pytest

from occbench import Results
from occbench.benchmarks.running import runner

# It notes each fit in a file, and waits at the fourth for as long as the gate is shut.
GATED = """
@register("gated")
class Gated(Centroid):
    def before_fit(self, X):
        if len(X) == 100:  # The noise that it warms up on.
            return
        with open("fits.log", "a") as log:
            print(X.sum(), file=log)
        while Path("gate").exists() and len(Path("fits.log").read_text().split()) > 3:
            time.sleep(0.05)
"""
RUN = "run", "suite.yaml", "--out", "out", "--plugin", "mine.py"


def fit_log(lab):
    path = lab.folder / "fits.log"
    return path.read_text().split() if path.exists() else []


def numbers(folder):
    return pd.read_csv(folder / "runs.csv").drop(columns=["fit_seconds", "score_seconds"])


def test_one_job_and_two_give_identical_numbers(lab):
    lab.plugin("""
        @register("unseeded")
        class Unseeded(Centroid):
            def before_fit(self, X):
                import torch
                self.power = 1 + np.random.rand() + torch.rand(1).item()
    """)
    grid = {"grid": {"n_kernels": [5, 20], "epochs": [2, 4]}}
    scenarios = {"even": {"dataset": "digits", "normal": [0, 2, 4, 6, 8]}}
    lab.suite(detectors={"rbfdd": grid, "dwsvdd": None, "unseeded": None}, scenarios=scenarios)
    for jobs in "12":
        assert lab.occbench(*RUN, "--out", jobs, "--jobs", jobs).returncode == 0
    pd.testing.assert_frame_equal(*(numbers(lab.folder / jobs) for jobs in "12"), check_exact=True)


def test_a_detector_that_raises_hangs_or_dies_fails_its_own_trial_only(lab):
    lab.plugin("""
        def misbehave_once(name, action):
            @register(name)
            class Misbehaving(Centroid):
                def before_fit(self, X):
                    if len(X) == 100:
                        return
                    try:
                        Path(name).touch(exist_ok=False)
                    except FileExistsError:
                        return
                    action()

        register("plain")(Centroid)
        misbehave_once("raises", lambda: 1 / 0)
        misbehave_once("exits", lambda: sys.exit(3))
        misbehave_once("hangs", lambda: time.sleep(600))
        misbehave_once("dies", lambda: os.kill(os.getpid(), signal.SIGKILL))
    """)
    lab.suite(detectors=["raises", "exits", "hangs", "dies", "plain"], time_limit=4)
    done = lab.occbench(*RUN, "--jobs", 2)
    assert done.returncode == 1
    assert "failed 1/3" in done.stdout
    assert Results.load(lab.out).failures.to_numpy()[:, 1:].tolist() == [
        ["raises", "ZeroDivisionError: division by zero", 1],
        ["exits", "SystemExit: 3", 1],
        ["hangs", "timed out after 4 s", 1],
        ["dies", "its worker process died (SIGKILL(-9))", 1],
    ]
    again = lab.occbench(*RUN, "--jobs", 1)
    assert again.returncode == 0
    assert "11 of 15 trials are already done" in again.stderr


@pytest.mark.parametrize("how", ["Ctrl-C", "kill -9"])
def test_an_interrupted_run_resumes_with_nothing_lost_or_doubled_and_no_orphans(lab, how):
    # Only Linux can end a worker that waits with the interpreter's lock held.
    stuck = GATED.replace("time.sleep(0.05)", "__import__('ctypes').PyDLL(None).sleep(90)")
    lab.plugin(stuck if sys.platform == "linux" else GATED)
    lab.suite(detectors=["gated"], repeats=6)
    (lab.folder / "gate").touch()
    # A shell's background job ignores Ctrl-C, and would pass that on.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    driver = lab.start(*RUN, "--jobs", 1, start_new_session=True, preexec_fn=heed_ctrl_c)
    lab.wait_until(lambda: len(fit_log(lab)) == 4)
    workers = psutil.Process(driver.pid).children(recursive=True)
    if how == "Ctrl-C":
        os.killpg(driver.pid, signal.SIGINT)  # A terminal signals the whole group.
    else:
        driver.kill()
    _, errors = driver.communicate(timeout=60)
    assert driver.returncode != 0
    assert "Traceback" not in errors
    assert workers
    lab.wait_until(lambda: all(map(lab.is_gone, workers)), seconds=30)

    (lab.folder / "gate").unlink()
    assert lab.occbench(*RUN, "--jobs", 1).returncode == 0
    log = fit_log(lab)
    assert log[4:6] == [log[0], log[3]]  # The spot check, and then the fit that was cut short.
    assert (len(log), len(set(log))) == (8, 6)
    assert list(numbers(lab.out).repeat) == list(range(6))
    assert not list(lab.out.glob("*rows"))


def test_two_runs_on_one_folder_take_turns(lab, monkeypatch):
    def open_the_gate(message):
        if "Waiting for another run" in message:
            (lab.folder / "gate").unlink()

    lab.plugin(GATED)
    lab.suite(detectors=["gated"], repeats=6)
    (lab.folder / "gate").touch()
    first = lab.start(*RUN, "--jobs", 1)
    lab.wait_until(lambda: len(fit_log(lab)) >= 4)
    monkeypatch.setattr(runner, "say", open_the_gate)
    second = lab.occbench(*RUN, "--jobs", 1)
    assert first.communicate(timeout=120)[0] == second.stdout
    assert (first.returncode, second.returncode, len(fit_log(lab))) == (0, 0, 6 + 1)


def test_a_full_disk_gives_one_message_and_loses_no_finished_trial(lab):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (120_000, 120_000))

    lab.plugin(GATED)
    lab.suite(detectors=["gated"], repeats=60)
    full = lab.process(*RUN, "--jobs", 1, preexec_fn=limit_file_size)
    assert full.returncode == 1
    assert full.stderr.splitlines()[-1].startswith("error: out/store.sqlite cannot be used")
    n_started = len(fit_log(lab))
    assert 10 < n_started < 60
    assert lab.occbench(*RUN, "--jobs", 1).returncode == 0
    assert len(fit_log(lab)) <= 62  # Only a spot check and the trial that was not saved repeat.


def test_a_folder_that_cannot_be_made_fails_before_any_fit(lab):
    lab.plugin(GATED)
    lab.suite(detectors=["gated"])
    (lab.folder / "file").touch()
    done = lab.occbench(*RUN, "--out", "file/out")
    assert (done.returncode, done.stderr) == (1, "error: file/out: Not a directory\n")
    assert not fit_log(lab)


def test_a_gpu_that_is_not_there_fails_at_once(lab):
    done = lab.occbench("run", "demo", "--device", "cuda:99")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "cuda:99 is not available" in done.stderr
    assert not (lab.folder / "results").exists()


def test_a_script_can_run_a_detector_that_it_defines_and_keeps_its_output_apart(lab):
    lab.suite(detectors=["inline"])
    script = lab.plugin(
        """
        from occbench import run
        @register("inline")
        class Inline(Centroid):
            def before_fit(self, X):
                print("chatter")
        print(list(run("suite.yaml", "out", jobs=1).runs.status))
        """
    )
    printed = subprocess.check_output([sys.executable, script], cwd=lab.folder, text=True)
    assert printed == "['ok', 'ok', 'ok']\n"
