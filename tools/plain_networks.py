"""GOAD and Deep SVDD in plain torch.nn, from our reading of their authors' code.

They share no code with occbench's own. The tests compare the two, and `make bench` times both.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

Epochs = Iterable[Iterable[Tensor]]
"""The batches of each epoch."""


class GOAD(nn.Module):
    """After lironber/GOAD. Its head's leaky ReLU works in place, as theirs does."""

    def __init__(self, projections: Tensor, hidden_sizes: Sequence[int]) -> None:
        super().__init__()
        self.projections = projections
        n_projections, width, _ = projections.shape
        layers: list[nn.Module] = []
        for n_in, n_out in pairwise([width, *hidden_sizes]):
            layers += [nn.LeakyReLU(0.2), nn.Conv1d(n_in, n_out, 1, bias=False)]
        self.trunk = nn.Sequential(*layers[1:])
        self.head = nn.Sequential(
            nn.LeakyReLU(0.2, inplace=True), nn.Conv1d(hidden_sizes[-1], n_projections, 1)
        )

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        codes = self.trunk(torch.einsum("mwc,rc->rwm", self.projections, rows))
        return codes.mT, self.head(codes)

    def fit(self, epochs: Epochs, learning_rate: float = 1e-3) -> None:
        optimiser = torch.optim.Adam(self.parameters(), learning_rate, betas=(0.5, 0.999))
        labels = torch.arange(len(self.projections))
        for batches in epochs:
            centres = []
            for rows in batches:
                codes, logits = self(rows)
                centres.append(codes.detach().mean(dim=0))
                distances = (codes[:, :, None] - codes.mean(dim=0)).square().sum(dim=3)
                nearest_other = (distances + 1e6 * torch.eye(len(labels))).min(dim=2).values
                triplets = (distances.diagonal(dim1=1, dim2=2) + 1 - nearest_other).relu()
                entropy = functional.cross_entropy(logits, labels.expand(len(rows), -1))
                _step(optimiser, entropy + 0.1 * triplets.mean())
            self.centres = torch.stack(centres).mean(dim=0)

    @torch.no_grad()
    def score(self, rows: Tensor) -> Tensor:
        distances = (self(rows)[0][:, :, None] - self.centres).square().sum(dim=3)
        return (-distances).log_softmax(dim=2).diagonal(dim1=1, dim2=2).sum(dim=1)


class DeepSVDD:
    """After lukasruff/Deep-SVDD, on 28 × 28 images. Their PyTorch port is not ``affine``."""

    def __init__(self, affine: bool = True) -> None:
        def block(n_in: int, n_out: int, padding: int = 2) -> list[nn.Module]:
            convolution = nn.Conv2d(n_in, n_out, 5, padding=padding, bias=False)
            return [convolution, nn.BatchNorm2d(n_out, 1e-4, affine=affine), nn.LeakyReLU(0.01)]

        self.encoder = nn.Sequential(
            *(*block(1, 8), nn.MaxPool2d(2)),
            *(*block(8, 4), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(4 * 7 * 7, 32, bias=False)),
        )
        self.decoder = nn.Sequential(
            *(nn.Unflatten(1, (2, 4, 4)), nn.LeakyReLU(0.01), nn.Upsample(scale_factor=2)),
            *(*block(2, 4), nn.Upsample(scale_factor=2)),
            *(*block(4, 8, padding=1), nn.Upsample(scale_factor=2)),
            *(nn.Conv2d(8, 1, 5, padding=2, bias=False), nn.Sigmoid()),
        )

    def pretrain(self, epochs: Epochs, learning_rate: float = 1e-4) -> None:
        network = nn.Sequential(self.encoder, self.decoder)
        decayed = [p for name, p in network.named_parameters() if name.endswith("weight")]
        optimiser = torch.optim.Adam(network.parameters(), learning_rate)
        for batches in epochs:
            for images in batches:
                error = (network(images) - images).square().sum(dim=(1, 2, 3)).mean()
                _step(optimiser, error + _penalty(decayed, 1e-3))

    def fit(
        self,
        everything: Sequence[Tensor],
        epochs: Epochs,
        nu: float | None = None,
        learning_rate: float = 1e-4,
        weight_decay: float = 1e-6,
    ) -> None:
        """Follow the paper's schedule for 150 epochs, as far as ``epochs`` go."""
        mean = self._codes(everything).mean(dim=0)
        self.centre = torch.where(mean.abs() < 0.1, 0.1 * mean.sign(), mean)
        decayed = [p for p in self.encoder.parameters() if p.ndim > 1]
        optimiser = torch.optim.Adam(self.encoder.parameters(), learning_rate)
        schedule = torch.optim.lr_scheduler.MultiStepLR(optimiser, [50], 0.1)
        squared_radius = self._squared_radius(everything, nu)
        for epoch, batches in enumerate(epochs):
            for images in batches:
                loss = distances = self._distances(self.encoder(images))
                if nu is not None:
                    loss = squared_radius + (distances - squared_radius).relu() / nu
                _step(optimiser, loss.mean() + _penalty(decayed, weight_decay))
            schedule.step()
            if epoch < 10 or epoch % 5 == 0:
                squared_radius = self._squared_radius(everything, nu)

    @torch.no_grad()
    def score(self, images: Tensor) -> Tensor:
        return -self._distances(self.encoder.eval()(images))

    def _distances(self, codes: Tensor) -> Tensor:
        return (codes - self.centre).square().sum(dim=1)

    @torch.no_grad()
    def _codes(self, batches: Sequence[Tensor]) -> Tensor:
        return torch.cat([self.encoder(images) for images in batches])

    def _squared_radius(self, batches: Sequence[Tensor], nu: float | None) -> float:
        if nu is None:
            return 0
        return float(self._distances(self._codes(batches)).quantile(1 - nu))


def _penalty(weights: Sequence[Tensor], decay: float) -> Tensor:
    return decay / 2 * torch.stack([each.square().sum() for each in weights]).sum()


def _step(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
