"""JumpStarter (Ma and others, 2021): online services, with 19 metrics every five minutes."""

import io
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from occbench.datasets.builtin.logs import GITHUB, as_log, files_in, register_log, seconds
from occbench.datasets.dataset import Dataset

PREFIX = "jumpstarter-"
MIRROR = f"{GITHUB}NetManAIOps/JumpStarter/b77022f1ee0b37decfb848fb1ced4707573c2529/dataset/"
FILES = files_in("jumpstarter/", MIRROR)
START, STEP = "2021-01-04", 300  # The files have no times, so this Monday is ours.


def _load(folder: str, file: str) -> Dataset:
    train, test, labels = (
        np.loadtxt(io.BytesIO(FILES[f"{folder}/{part}/{file}"].read()), delimiter=",")
        for part in ("train", "test", "test_label")
    )
    X = np.vstack([train, test])
    time, names = seconds(START) + STEP * np.arange(len(X)), range(1, X.shape[1] + 1)
    is_anomalous = np.append(np.zeros(len(train)), labels)  # The training rows have no labels.
    return as_log(X, (f"metric {each}" for each in names), time, is_anomalous, len(train))


for _path in (PurePosixPath(path) for path in FILES if "/train/" in path):
    _name = f"{_path.parts[0].removeprefix('Dataset')}-{_path.stem.removeprefix('service')}"
    register_log(PREFIX + _name, partial(_load, _path.parts[0], _path.name))
