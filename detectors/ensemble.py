"""The default detector for tables: several simple detectors, combined through their p-values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from occbench.common.names import check_name
from occbench.detectors._ensemble.counting import ColumnRarity, PairRarity
from occbench.detectors._ensemble.distances import NeighbourDistance, WhitenedDistance
from occbench.detectors._ensemble.exact import ExactRarity
from occbench.detectors._ensemble.member import Member
from occbench.detectors._ensemble.ranges import RangeExcess
from occbench.detectors._ensemble.scaler import ScaledRows, Scaler
from occbench.detectors._ensemble.tail_probabilities import (
    TailProbability,
    log_mean_exp,
    softmax_shares,
)
from occbench.detectors._ensemble.wrapped import WrappedDetector
from occbench.detectors._numerics.rows import Array, map_blocks
from occbench.detectors.base import Detector, SearchSpace
from occbench.detectors.registry import check_parameters, names, register, resolved

MemberFit = Callable[[ScaledRows, np.random.Generator], tuple[Member, Array]]

OWN_MEMBERS: dict[str, MemberFit] = {
    "columns": ColumnRarity.fit,
    "pairs": PairRarity.fit,
    "neighbours": NeighbourDistance.fit,
    "whitened": WhitenedDistance.fit,
    "range": RangeExcess.fit,
    "exact": ExactRarity.fit,
}


@register("ensemble")
@dataclass(kw_only=True, eq=False, repr=False)
class Ensemble(Detector):
    """Combines several anomaly scores by the harmonic mean of their p-values.

    Each member gives one or more anomaly scores. Each becomes a p-value: the share of training rows
    that score as high when they are left out. Beyond the highest of those, −log p rises linearly
    with the score. The smallest p-values dominate the weighted harmonic mean::

        score = log( Σ w  /  Σ (w / p) )

    Parameters
    ----------
    members : list
        Its own "columns", "pairs", "neighbours", "whitened", "range" and "exact", and any detectors
        of the registry. Each is a name, or has hyperparameters: ``{"knn": {"n_neighbors": 1}}``.
    max_rows : int
        With more training rows than this, the members learn from a random sample.
    threshold, random_state
        See `Detector`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 3)).round()
    >>> detector = Ensemble(random_state=0).fit(X)
    >>> detector.predict([[0, 1, 0], [0, 9, 0], [0, 1, 0.5]]).tolist()
    [1, -1, -1]
    >>> detector.explain([[0, 9, 0], [0, 1, 0.5]]).argmax(axis=1).tolist()
    [1, 2]
    """

    members: Sequence[str | Mapping[str, Any]] = tuple(OWN_MEMBERS)
    max_rows: int = 10_000
    search_space: ClassVar[SearchSpace] = {
        "members": [
            list(some)
            for size in (1, 2, len(OWN_MEMBERS))
            for some in combinations(OWN_MEMBERS, size)
        ]
    }

    @staticmethod
    def wrapped_detectors(params: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
        try:
            members = _parsed(params.get("members"))
        except ValueError:  # They are the default ones, or a mistake that `fit` will report.
            return []
        return [(name, own) for name, own in members if name not in OWN_MEMBERS]

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> Array:
        self._require_positive("max_rows", whole=True)
        fits = [_fit_of(*member) for member in _parsed(self.members)]

        chosen = rng.choice(len(X), min(len(X), self.max_rows), replace=False)
        rows = X[np.resize(chosen, max(2, len(chosen)))]  # A lone row is its own neighbour.
        self.scaler_ = Scaler.of(rows)
        sample = self.scaler_.transform(rows)
        members, anomaly_scores = zip(*(fit(sample, rng) for fit in fits), strict=True)
        self.members_: list[Member] = list(members)
        self.p_values_ = TailProbability.of(np.vstack(anomaly_scores)).with_light_tails()

        left_out = -log_mean_exp(self._weighted_log_terms(anomaly_scores))
        # Only the scores' mean and spread are used, so rows outside the sample repeat its scores.
        scores = np.resize(left_out, len(X))
        scores[chosen] = left_out[: len(chosen)]
        return scores

    def _score(self, X: Array) -> Array:
        def score(block: Array) -> Array:
            return -log_mean_exp(self._terms_for(self.scaler_.transform(block)))

        return map_blocks(score, X, 4 * X.shape[1] + 64)

    def explain(self, X: ArrayLike) -> Array:
        """Return each column's attribution in each row. A row's add up to minus its score.

        Each member gets its term's share of the sum Σ (w / p), and divides that among the columns.
        """

        def parts(block: Array) -> Array:
            rows = self.scaler_.transform(block)
            terms = self._terms_for(rows)
            ends = np.cumsum([len(member.weights) for member in self.members_])
            shares = np.split(softmax_shares(terms), ends[:-1])
            attribution = sum(
                share.sum(axis=0)[:, None] * _proportions(member.attribution(rows))
                for member, share in zip(self.members_, shares, strict=True)
            )
            return attribution * log_mean_exp(terms)[:, None]

        rows = self._validated(X)
        return map_blocks(parts, rows, 4 * rows.shape[1] + 64)

    def _terms_for(self, rows: ScaledRows) -> Array:
        return self._weighted_log_terms([member.anomaly_scores(rows) for member in self.members_])

    def _weighted_log_terms(self, anomaly_scores: Sequence[Array]) -> Array:
        """Return log(w / p) for each anomaly score, with weights that average 1."""
        weights = np.concatenate([member.weights for member in self.members_])
        neg_log_p = self.p_values_(np.vstack(anomaly_scores))
        return neg_log_p + np.log(weights / weights.mean())[:, None]


def _parsed(members: object) -> list[tuple[str, dict[str, Any]]]:
    """Return each member's name and hyperparameters."""
    if not isinstance(members, list | tuple) or not members:
        raise ValueError(f"members must be a list such as [columns, knn], not {members!r}")
    found = []
    for member in members:
        named = {member: None} if isinstance(member, str) else member
        match list(named.items()) if isinstance(named, Mapping) else None:
            case [(str(name), None | {} as params)]:
                found.append((name, dict(params or {})))
            case _:
                raise ValueError(
                    "a member is a name, or a name with hyperparameters as in "
                    f"{{knn: {{n_neighbors: 1}}}}, not {member!r}"
                )
    return found


def _fit_of(name: str, params: dict[str, Any]) -> MemberFit:
    if name in OWN_MEMBERS:
        if params:
            raise ValueError(f"the member {name} has no hyperparameters")
        return OWN_MEMBERS[name]
    if "." not in (name := resolved(name)):
        check_name("member", name, [*OWN_MEMBERS, *names()])
    check_parameters(name, params)
    return partial(WrappedDetector.fit, name, params)


def _proportions(attribution: Array) -> Array:
    """Scale each row to a sum of 1. A row of zeros gives every column an equal share."""
    attribution = np.where(attribution.any(axis=1, keepdims=True), attribution, 1)
    return attribution / attribution.sum(axis=1, keepdims=True)
