"""Time the training of Deep SVDD and GOAD beside plain PyTorch loops, on one thread each."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import plain_networks
import torch
from measuring import Work, measure, timed
from parts import Part, table
from torch import Tensor

from occbench.benchmarks.planning.suite_file import load_suite
from occbench.common.arrays import Array
from occbench.datasets import load_dataset
from occbench.datasets.preprocessing import Preprocessor, Recipe
from occbench.detectors import GOAD, DeepSVDD

EPOCHS = 5
KDD_ROWS = 20_000

METHOD = f"""\
Each side trains the paper's network in a fresh process on one thread, after a small warm-up. \
Times are CPU seconds. Deep SVDD has {EPOCHS} epochs of pretraining and {EPOCHS} of training on \
MNIST's zeros, from random filters. GOAD has one epoch, of Thyroid's first half or of \
{KDD_ROWS:,} of KDD99's attacks. The plain loops are those that the tests compare with, and \
occbench's time also includes scoring its training rows. Like the authors' code, the plain GOAD \
differentiates the distance from every code to every centre. Most of KDD99's rows are copies, \
which occbench sends through the network once for each batch."""


def training_rows(case: str, share: float) -> Array:
    if case == "Deep SVDD, MNIST":
        rows = load_dataset("mnist").scenario([0]).normal[:6000]
        return rows[: math.ceil(share * len(rows))]
    if case == "GOAD, Thyroid":
        scenario = load_dataset("adbench-thyroid").scenario([0])
        rows = scenario.normal[: len(scenario.normal) // 2]
    else:
        scenario = load_dataset("kddcup99-raw").scenario("rest", ["normal"])
        rows = np.random.default_rng(0).permutation(scenario.normal)[:KDD_ROWS]
    recipe = Recipe(is_table=True, categorical=scenario.categorical)
    return Preprocessor.fit(rows[: math.ceil(share * len(rows))], recipe)[1]


def model_for(case: str) -> GOAD | DeepSVDD:
    if case == "Deep SVDD, MNIST":
        model = DeepSVDD(image_shape=(28, 28), affine=True, threshold="mean-std")
        return model.set_params(pretraining_epochs=EPOCHS, epochs=EPOCHS)
    suite = load_suite("goad" if case == "GOAD, Thyroid" else "goad-kdd")
    return GOAD(threshold="mean-std").set_params(**suite.detectors["goad"].params | {"epochs": 1})


def fit_plainly(like: GOAD | DeepSVDD, X: Array) -> None:
    rows = torch.tensor(X, dtype=torch.float32)

    def epochs(values: Tensor, count: int) -> Iterator[tuple[Tensor, ...]]:
        return (values[torch.randperm(len(values))].split(like.batch_size) for _ in range(count))

    if isinstance(like, GOAD):
        projections = torch.randn(like.n_transformations, like.transformed_size, X.shape[1])
        plain_networks.GOAD(projections, like.hidden_sizes).fit(epochs(rows, like.epochs))
        return
    network, images = plain_networks.DeepSVDD(), rows.view(-1, 1, 28, 28)
    network.pretrain(epochs(images, like.pretraining_epochs))
    network.fit(images.split(like.batch_size), epochs(images, like.epochs))


def prepare(case: str, share: float, is_plain: bool) -> Work:
    torch.set_num_threads(1)
    X, model = training_rows(case, share), model_for(case)
    fit = partial(fit_plainly, model) if is_plain else model.fit
    fit(X[:200])
    return lambda: timed(partial(fit, X))[0]


def networks(share: float) -> Part:
    rows = []
    for case in "Deep SVDD, MNIST", "GOAD, Thyroid", "GOAD, KDD99":
        ours, plain = (measure(partial(prepare, case, share, p)).result for p in (False, True))
        rows.append({"case": case, "seconds": ours, "plain_seconds": plain, "ratio": plain / ours})
    columns = {
        "Training": "{case}",
        "occbench": "{seconds:.2f} s",
        "Plain PyTorch": "{plain_seconds:.2f} s",
        "Times as fast": "{ratio:.1f}",
    }
    return Part("The other papers' networks", rows, [METHOD, table(rows, columns)])
