"""Combine members by the weighted harmonic mean of their p-values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from occbench.detectors._ensemble.member import Member, MemberFit
from occbench.detectors._ensemble.scaler import ScaledRows
from occbench.detectors._ensemble.tail_probabilities import (
    TailProbability,
    log_mean_exp,
    softmax_shares,
)
from occbench.detectors._numerics.rows import Array


@dataclass(frozen=True)
class HarmonicMean:
    members: list[Member]
    p_values: TailProbability

    @classmethod
    def fit(
        cls, fits: Sequence[MemberFit], sample: ScaledRows, rng: np.random.Generator
    ) -> tuple[Self, Array]:
        """Also return the sample's leave-one-out `neg_log_p`."""
        members, scores = zip(*(fit(sample, rng) for fit in fits), strict=True)
        mean = cls(list(members), TailProbability.of(np.vstack(scores)).with_light_tails())
        return mean, log_mean_exp(mean._log_terms(scores))

    def neg_log_p(self, rows: ScaledRows) -> Array:
        return log_mean_exp(self._terms_for(rows))

    def attribution(self, rows: ScaledRows) -> Array:
        """Each member divides its share of `neg_log_p` among the columns."""
        terms = self._terms_for(rows)
        ends = np.cumsum([len(member.weights) for member in self.members])
        shares = np.split(softmax_shares(terms), ends[:-1])
        attribution = sum(
            share.sum(axis=0)[:, None] * _proportions(member.attribution(rows))
            for member, share in zip(self.members, shares, strict=True)
        )
        return np.asarray(attribution * log_mean_exp(terms)[:, None])

    def _terms_for(self, rows: ScaledRows) -> Array:
        return self._log_terms([member.anomaly_scores(rows) for member in self.members])

    def _log_terms(self, anomaly_scores: Sequence[Array]) -> Array:
        """Return log(w / p) for each anomaly score, with weights that average 1."""
        weights = np.concatenate([member.weights for member in self.members])
        least_p = [getattr(member, "least_p", 0) for member in self.members for _ in member.weights]
        with np.errstate(divide="ignore"):
            neg_log_p = self.p_values(np.vstack(anomaly_scores)).clip(max=-np.log(least_p)[:, None])
        return neg_log_p + np.log(weights / weights.mean())[:, None]


def _proportions(attribution: Array) -> Array:
    """Scale each row to a sum of 1. A row of zeros gives every column an equal share."""
    attribution = np.where(attribution.any(axis=1, keepdims=True), attribution, 1)
    return attribution / attribution.sum(axis=1, keepdims=True)
