"""Deep SVDD's pretraining as an autoencoder, and its training. This file loads torch."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from occbench.common.arrays import Array
from occbench.detectors._networks.deep_svdd_network import (
    SIDE,
    Architecture,
    Layers,
    decode,
    encode,
)
from occbench.detectors._networks.descent import arrays, descend, tensor

# The paper's schedule, as shares of its 150 epochs.
QUICK_SHARE = 50 / 150  # After this, the steps are a tenth of the size.
WARM_UP_SHARE = 10 / 150  # Until then, the radius is measured after every epoch,
RADIUS_SHARE = 5 / 150  # and from then on, this often.

PRETRAINING_DECAY = 1e-3
MIN_CENTRE = 0.1  # Zero weights would trivially map every row to a centre of zero.
DICTIONARY_IMAGES, DICTIONARY_STEPS, DICTIONARY_BATCH = 500, 1000, 10


@dataclass(frozen=True)
class Trainer:
    batch_size: int
    learning_rate: float
    affine: bool
    """Whether batch normalisation learns its scales and shifts."""
    device: str

    def n_batches(self, rows: Array) -> int:
        return math.ceil(len(rows) / self._even_size(rows))

    def batch(self, rows: Array) -> Tensor:
        return tensor(rows, self.device).movedim(0, -1).contiguous()

    def run(
        self,
        decayed: list[Tensor],
        undecayed: list[Tensor],
        weight_decay: float,
        loss: Callable[[Tensor, int], Tensor],
        rows: Array,
        rates: Array,
        rng: np.random.Generator,
    ) -> Array:
        """Train for an epoch at each of ``rates``, which are shares of the learning rate."""

        def batch_loss(batch: Array, epoch: int) -> Tensor:
            return loss(self.batch(rows[batch]), epoch)

        sizes = self.learning_rate * rates.repeat(self.n_batches(rows))
        size = self._even_size(rows)
        return descend(
            decayed, batch_loss, sizes, len(rows), size, rng, weight_decay, undecayed=undecayed
        )

    def learned(self, scales_or_shifts: list[Tensor]) -> list[Tensor]:
        return scales_or_shifts if self.affine else []

    def _even_size(self, rows: Array) -> int:
        """A last batch of a few rows would be normalised badly."""
        return math.ceil(len(rows) / math.ceil(len(rows) / self.batch_size))


@dataclass(frozen=True)
class TrainedEncoder:
    weights: list[Array]
    normalisers: list[Array]
    centre: Array
    loss_curve: Array


def pretrained(
    rows: Array,
    architecture: Architecture,
    has_dictionary: bool,
    trainer: Trainer,
    epochs: int,
    seed: int,
) -> Layers:
    """Return the encoder of an autoencoder."""
    rng = np.random.default_rng(seed)
    encoder = Layers.glorot(architecture.encoder_shapes, rng, trainer.device)
    decoder = Layers.glorot(architecture.decoder_shapes, rng, trainer.device)
    if has_dictionary:
        encoder.weights[0] = tensor(dictionary(rows, len(encoder.weights[0]), rng), trainer.device)

    def squared_error(batch: Tensor, _epoch: int) -> Tensor:
        reconstructed = decode(decoder, encode(encoder, batch)[0], architecture)
        return torch.nn.functional.mse_loss(reconstructed, batch, reduction="sum") / batch.shape[-1]

    decayed = encoder.weights + decoder.weights + trainer.learned(encoder.scales + decoder.scales)
    shifts = trainer.learned(encoder.shifts + decoder.shifts)
    trainer.run(decayed, shifts, PRETRAINING_DECAY, squared_error, rows, np.ones(epochs), rng)
    return encoder


def dictionary(images: Array, n_filters: int, rng: np.random.Generator) -> Array:
    """Filters that are the atoms of a sparse code for the images' standardised patches."""
    from sklearn.decomposition import MiniBatchDictionaryLearning

    if min(images.shape[2:]) < SIDE:
        raise ValueError(
            f"first_filters can be a dictionary only on {SIDE} × {SIDE} pixels or more"
        )
    sample = images[rng.permutation(len(images))[:DICTIONARY_IMAGES]]
    windows = np.lib.stride_tricks.sliding_window_view(sample, (SIDE, SIDE), axis=(2, 3))
    patches = np.moveaxis(windows, 1, 3).reshape(-1, images.shape[1] * SIDE**2)
    mean, spread = patches.mean(axis=0, dtype=np.float64), patches.std(axis=0, dtype=np.float64)
    learner = MiniBatchDictionaryLearning(n_filters, random_state=int(rng.integers(2**31)))
    for batch in rng.integers(len(patches), size=(DICTIONARY_STEPS, DICTIONARY_BATCH)):
        learner.partial_fit((patches[batch] - mean) / np.where(spread > 0, spread, 1))
    # The authors' layers mirror their filters, and torch's do not.
    return learner.components_.reshape(n_filters, -1, SIDE, SIDE)[..., ::-1, ::-1].copy()


def trained_encoder(
    rows: Array,
    start: Layers,
    nu: float | None,
    trainer: Trainer,
    epochs: int,
    weight_decay: float,
    rng: np.random.Generator,
) -> TrainedEncoder:
    """Pull the codes to their initial mean. ``nu`` is None for the one-class objective."""
    encoder = deepcopy(start)
    mixed = rng.permutation(len(rows))

    @torch.no_grad()
    def measured() -> tuple[Tensor, list[Tensor]]:
        """Return every row's code, and the mean of each layer's normalisers."""
        batches = np.array_split(mixed, trainer.n_batches(rows))
        codes, used = zip(*(encode(encoder, trainer.batch(rows[b])) for b in batches), strict=True)
        return torch.cat(codes, 1), [torch.stack(each).mean(0) for each in zip(*used, strict=True)]

    mean = measured()[0].mean(dim=1, keepdim=True)
    centre = mean.abs().clamp(min=MIN_CENTRE).copysign(mean)
    radius_epochs = radius_schedule(epochs)
    squared_radius = 0.0

    def loss(batch: Tensor, epoch: int) -> Tensor:
        nonlocal squared_radius
        if nu is not None and epoch in radius_epochs:
            radius_epochs.remove(epoch)
            everywhere = (measured()[0] - centre).square().sum(dim=0).numpy(force=True)
            squared_radius = float(np.quantile(everywhere, 1 - nu))
        distances = (encode(encoder, batch)[0] - centre).square().sum(dim=0)
        if nu is None:
            return distances.mean()
        return squared_radius + (distances - squared_radius).relu().mean() / nu

    rates = np.where(np.arange(epochs) < QUICK_SHARE * epochs, 1, 0.1)
    undecayed = trainer.learned(encoder.scales + encoder.shifts)
    curve = trainer.run(encoder.weights, undecayed, weight_decay, loss, rows, rates, rng)
    (fixed_centre,) = arrays([centre[:, 0]])
    return TrainedEncoder(arrays(encoder.weights), arrays(measured()[1]), fixed_centre, curve)


def radius_schedule(epochs: int) -> set[int]:
    """The epochs before which the soft boundary's radius is measured."""
    warm_up, period = round(WARM_UP_SHARE * epochs), max(1, round(RADIUS_SHARE * epochs))
    return {*range(warm_up + 1), *range(warm_up + 1, epochs, period)}
