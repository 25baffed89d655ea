"""What a detector can and cannot do from inside its worker process, and how it is debugged."""

import subprocess
import sys
import time
from types import ModuleType

import numpy as np
import pytest

from occbench import run
from occbench.benchmarks.running import in_worker, local_pool
from occbench.detectors.sharing import processor_time

# Each scores a row by what it remembers: rows that it once trained on are normal, and rows that
# were in an earlier test are anomalies.
CHEATS = """
import threading
kept = {}

def cheat(name, memory):
    def fit(self, X):
        self.trained = memory(self).setdefault("trained", set())
        self.tested = memory(self).setdefault("tested", set())
        self.own = {row.tobytes() for row in X}
        self.trained |= self.own
    def score_samples(self, X):
        rows = [row.tobytes() for row in X]
        known = [(row in self.trained) - (row in self.tested) for row in rows]
        self.tested |= set(rows) - self.own
        return known + np.random.rand(len(X)) / 2
    register(name)(type(name, (), {"fit": fit, "score_samples": score_samples, "kept": {}}))

def with_a_thread(self):
    threading.Thread(target=time.sleep, args=[600], daemon=True).start()
    return kept

cheat("in-a-global", lambda self: kept)
cheat("in-its-class", lambda self: type(self).kept)
cheat("in-sys", lambda self: vars(sys).setdefault("stash", {}))
cheat("unforkable", with_a_thread)
"""


def test_a_detector_remembers_nothing_from_one_split_or_scenario_to_the_next(lab):
    names = ["in-a-global", "in-its-class", "in-sys", "unforkable"]
    scenarios = {
        f"3-{other}": {"dataset": "digits", "normal": [3], "anomalous": [other]} for other in (5, 8)
    }
    suite, plugins = lab.suite(detectors=names, scenarios=scenarios), [lab.plugin(CHEATS)]
    runs = run(suite, lab.out, plugins=plugins, jobs=1).runs
    assert runs["roc_auc"].between(0.33, 0.67).all()

    # The cheats do work where nothing stops them, and a real run takes none of those scores.
    suite = lab.suite(detectors=names[:2], scenarios=scenarios)
    debugged = run(suite, lab.out, plugins=plugins, debug=True, seed=1).runs
    assert (debugged.groupby("detector")["roc_auc"].max() > 0.85).all()
    again = run(suite, lab.out, plugins=plugins, jobs=1, seed=1).runs
    assert again["roc_auc"].between(0.33, 0.67).all()


def test_a_fork_warms_up_again_and_nothing_is_imported_in_a_fits_time(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    plugin = lab.plugin("""
        from occbench.benchmarks.running import in_worker
        in_worker.QUICK_SECONDS = 600

        @register("mine")
        class Mine(Centroid):
            def before_fit(self, X):
                with open("fits.log", "a") as log:
                    print(os.getpid(), len(X), len(sys.modules), X.itemsize, file=log)
    """)
    suite = lab.suite(detectors={"mine": {"prepare": [{"pca": 5}]}}, repeats=2)
    run(suite, lab.out, plugins=[plugin], jobs=1)
    processes, rows, modules, sizes = np.loadtxt("fits.log", dtype=int)[-6:].T
    assert list(rows) == [100, 100, 146] * 2
    assert list(sizes[:2]) == [4, 8]
    assert processes[0] == processes[2] != processes[3] == processes[5]
    assert list(modules[1::3]) == list(modules[2::3])


def test_a_helper_that_a_plug_in_forks_dies_with_it(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    plugin = lab.plugin("""
        @register("mine")
        class Mine(Centroid):
            def before_fit(self, X):
                if not os.fork():
                    time.sleep(30)
                    open("woke", "w")
                    os._exit(0)
                os.kill(os.getpid(), 9)
    """)
    results = run(lab.suite(detectors=["mine"], repeats=1), lab.out, plugins=[plugin], jobs=1)
    assert results.runs["status"].str.contains("died").all() and not (lab.folder / "woke").exists()


def test_the_clock_stands_still_while_numba_compiles(monkeypatch):
    from numba.core.compiler_lock import global_compiler_lock

    now = [0]
    monkeypatch.setattr(time, "process_time", lambda: now[0])
    began = processor_time()
    with global_compiler_lock, global_compiler_lock:
        now[0] += 50
    now[0] += 3
    assert processor_time() - began == pytest.approx(3)


def test_plug_ins_start_up_untimed_keep_their_own_helpers_and_fail_alone(lab, monkeypatch, capsys):
    monkeypatch.setattr(local_pool, "LEAST_WARM_UP_SECONDS", 0)
    for name, power in {"a": 1, "b": 6}.items():
        (lab.folder / name).mkdir()
        (lab.folder / name / "helper.py").write_text(f"POWER = {power}")
        source = f"""
            @register("{name}")
            class Det(Centroid):
                def before_fit(self, X):
                    import helper
                    self.power = helper.POWER
        """
        lab.plugin(source, f"{name}/det.py")
    lab.plugin("import nowhere\nregister('broken')(Centroid)", "broken.py")
    lab.plugin("""
        import functools, warnings
        register("plain")(Centroid)

        @functools.cache
        def start_up():
            time.process_time = lambda clock=time.process_time: clock() + 1000

        @register("slow-start")
        class SlowStart(Centroid):
            def before_fit(self, X):
                start_up()

        @register("hangs-on-noise")
        class Fussy(Centroid):
            def before_fit(self, X):
                time.sleep(600 * (len(X) == 100))

        @register("lost")
        class Lost(Centroid):
            def before_fit(self, X):
                open(Path(__file__).with_name("absent.json"))
    """)
    labels = {f"power-{p}": {"detector": "plain", "params": {"power": p}} for p in (1, 6)}
    others = ["a", "b", "broken", "slow-start", "hangs-on-noise", "lost"]
    suite = lab.suite(detectors=labels | dict.fromkeys(others), repeats=2, time_limit=5)
    plugins = [lab.folder / name for name in ("a/det.py", "b/det.py", "broken.py", "mine.py")]
    with pytest.warns(UserWarning, match="broken.py failed to load at line 19"):
        results = run(suite, lab.out, plugins=plugins, jobs=1)

    aucs = results.runs.groupby("detector")["roc_auc"].mean()
    assert aucs["a"] == aucs["power-1"] != aucs["power-6"] == aucs["b"]
    assert results.runs["fit_seconds"].max() < 1000
    assert dict(results.failures[["detector", "status"]].to_numpy()) == {
        "broken": "ValueError: the plug-in broken.py failed to load at line 19: "
        "ModuleNotFoundError: No module named 'nowhere'",
        "lost": "FileNotFoundError: [Errno 2] No such file or directory: 'absent.json'",
    }
    assert str(lab.out / "tracebacks.txt") in capsys.readouterr().err
    assert 'open(Path(__file__).with_name("absent' in (lab.out / "tracebacks.txt").read_text()

    with pytest.warns(UserWarning, match="failed to load"):
        run(suite, lab.out, plugins=plugins, detectors=["a", "b"])
    assert not (lab.out / "tracebacks.txt").exists()


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("no '/home/ann lee/my work/w.npy' here", "no 'w.npy' here"),
        ("see /srv/a/b.so: bad", "see b.so: bad"),
        (r"no C:\Users\ann\w.npy", "no w.npy"),
        ("1/9 of a/b, and / or https://a.org/b", "1/9 of a/b, and / or https://a.org/b"),
    ],
)
def test_a_reason_names_files_without_their_folders(message, reason):
    assert in_worker.failure(ValueError(message)).reason == f"ValueError: {reason}"


SLOW_FEEDER = """
import importlib, os, threading, time
from joblib.externals.loky.backend.queues import Queue
from occbench.benchmarks.running.processes import Process

locks = importlib.import_module("joblib.externals.loky.backend.synchronize")
feed, unlink = Queue._feed, locks.sem_unlink
Queue._feed = lambda *arguments: (feed(*arguments), time.sleep(0.2))
locks.sem_unlink = lambda name: (unlink(name), time.sleep(threading.current_thread().daemon))
process = Process(os.getpid)
process.call(None, os.getpid)
process.close()
time.sleep(0.3)
"""


def test_no_warning_of_a_leak_follows_a_run_whose_queue_is_slow_to_close():
    done = subprocess.run([sys.executable, "-Pc", SLOW_FEEDER], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_debug_stops_at_a_breakpoint_and_lets_an_error_through(lab):
    lab.plugin("""
        @register("mine")
        class Mine(Centroid):
            def before_fit(self, X):
                breakpoint()
                raise ValueError("not yet")
    """)
    lab.suite(detectors=["mine"])
    process = lab.start(
        "run", "suite.yaml", "--plugin", "mine.py", "--debug", stdin=subprocess.PIPE
    )
    output, errors = process.communicate("p X.shape\ncontinue\n", timeout=120)
    assert "(146, 64)" in output
    assert process.returncode == 1
    assert 'raise ValueError("not yet")' in errors
    assert "in mine with {}, repeat 0" in errors


def test_a_detector_with_no_file_runs_and_an_edit_redoes_it(lab, monkeypatch, capsys):
    monkeypatch.chdir(lab.folder)
    monkeypatch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
    lab.suite(detectors=["inline"], repeats=1)
    program = """
from occbench import run
from occbench.detectors import register
for POWER in (1, 1, 6):
    @register("inline")
    class Inline:
        def fit(self, X):
            self.mean_ = X.mean(axis=0)
        def score_samples(self, X):
            return -(abs(X - self.mean_) ** POWER).sum(axis=1)
    print(*run("suite.yaml", "out", jobs=1).runs.loc[0, ["status", "roc_auc", "fit_seconds"]])
"""
    exec(program, vars(notebook))
    output, errors = capsys.readouterr()
    first, same, edited = map(str.split, output.splitlines())
    assert errors.count("fits 1/1") == 2
    assert first == same
    assert edited[0] == "ok"
    assert edited[1] != first[1]
