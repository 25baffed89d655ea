"""The autoencoder as a PyTorch module, for training on a GPU. Importing this file loads torch."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from occbench.common.arrays import Array
from occbench.detectors._networks.aen_steps import ADADELTA_EPSILON, RHO

_ACTIVATIONS = {"linear": nn.Identity, "relu": nn.ReLU, "sigmoid": nn.Sigmoid}


class Autoencoder(nn.Module):
    """Each layer is a matrix of shape (inputs + 1, outputs) whose last row is the bias."""

    def __init__(self, encoder: Array, decoder: Array, hidden: str, output: str) -> None:
        super().__init__()
        self.encoder = nn.Parameter(torch.tensor(encoder))
        self.decoder = nn.Parameter(torch.tensor(decoder))
        self.hidden, self.output = _ACTIVATIONS[hidden](), _ACTIVATIONS[output]()

    def forward(self, rows: Tensor) -> Tensor:
        code = self.hidden(torch.addmm(self.encoder[-1], rows, self.encoder[:-1]))
        return self.output(torch.addmm(self.decoder[-1], code, self.decoder[:-1]))

    def learn(
        self, X: Array, orders: Iterable[Array], batch_size: int, is_adam: bool, rate: float
    ) -> list[float]:
        """Minimise the mean squared error, and return it for an epoch in each order."""
        rows, losses = torch.tensor(X, device=self.encoder.device), []
        optimiser = (
            torch.optim.Adam(self.parameters(), lr=rate, fused=True)
            if is_adam
            else torch.optim.Adadelta(self.parameters(), lr=rate, rho=RHO, eps=ADADELTA_EPSILON)
        )
        for order in orders:
            total = rows.new_zeros(())
            for indices in torch.tensor(order, device=rows.device).split(batch_size):
                batch = rows[indices]
                optimiser.zero_grad()
                loss = nn.functional.mse_loss(self(batch), batch)
                loss.backward()
                optimiser.step()
                total += loss.detach() * len(batch)
            losses.append(float(total) / len(rows))
        return losses
