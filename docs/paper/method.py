import torch
from sklearn.base import BaseEstimator

from occbench import register

from .network import autoencoder


@register("denoiser")
class Denoiser(BaseEstimator):
    """Learns to clean noisy normal rows, and scores a row by how badly it is rebuilt."""

    def __init__(self, width=32, noise=0.3, epochs=60, random_state=0):
        self.width, self.noise, self.epochs = width, noise, epochs
        self.random_state = random_state

    def fit(self, X, y=None):
        torch.manual_seed(self.random_state)
        rows = torch.as_tensor(X, dtype=torch.float32)
        self.network_ = autoencoder(X.shape[1], self.width)
        optimiser = torch.optim.Adam(self.network_.parameters(), lr=0.02)
        self.loss_curve_ = []
        for _ in range(self.epochs):
            noisy = rows + self.noise * torch.randn_like(rows)
            loss = (self.network_(noisy) - rows).square().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            self.loss_curve_.append(loss.item())
        return self

    @torch.no_grad()
    def score_samples(self, X):  # Higher is more normal.
        rows = torch.as_tensor(X, dtype=torch.float32)
        return -(self.network_(rows) - rows).square().sum(dim=1).numpy()
