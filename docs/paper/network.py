from torch import nn


def autoencoder(n_columns, width):
    return nn.Sequential(nn.Linear(n_columns, width), nn.Tanh(), nn.Linear(width, n_columns))
