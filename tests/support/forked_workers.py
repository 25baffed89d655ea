"""Start workers as forks of one process that is warm already, which saves two seconds each time.

Tests that run the command as a process of its own still start workers as a user's run does.
"""

import multiprocessing
import os
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor


def executor(n_workers, initializer, initargs, env):
    start = initializer, os.environ | env
    return ProcessPoolExecutor(n_workers, context=_server(), initializer=_start, initargs=start)


@cache
def _server():
    forkserver.set_forkserver_preload(["warm_worker"])
    with patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parent)):
        forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def _start(become_a_worker, environment):
    """Give the fork the environment and the unseeded generator of a new process."""
    os.environ.clear()
    os.environ.update(environment)
    np.random.seed()
    become_a_worker(os.getppid())
