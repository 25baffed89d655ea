"""The default detector for tables: several simple detectors, combined through their p-values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from occbench.common.arrays import Array
from occbench.common.wording import check_name
from occbench.detectors._ensemble.counting import ColumnRarity, ExactRarity, PairRarity, RangeExcess
from occbench.detectors._ensemble.distances import NeighbourDistance, WhitenedDistance
from occbench.detectors._ensemble.p_values import HarmonicMean, MemberFit
from occbench.detectors._ensemble.repeats import Repeats
from occbench.detectors._ensemble.scaler import ScaledRows, Scaler
from occbench.detectors._ensemble.wrapped import WrappedDetector
from occbench.detectors._numerics.rows import map_blocks
from occbench.detectors.base import Detector, SearchSpace
from occbench.detectors.registry import check_parameters, names, register, resolved

OWN_MEMBERS: dict[str, MemberFit] = {
    "columns": ColumnRarity.fit,
    "pairs": PairRarity.fit,
    "neighbours": NeighbourDistance.fit,
    "whitened": WhitenedDistance.fit,
    "range": RangeExcess.fit,
    "exact": ExactRarity.fit,
    "repeats": Repeats.fit,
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
        Its own "columns", "pairs", "neighbours", "whitened", "range", "exact" and "repeats", and
        any detectors of the registry. Each is a name, or a name with hyperparameters:
        ``{"knn": {"n_neighbors": 1}}``.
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
        mean, left_out = HarmonicMean.fit(fits, self.scaler_.transform(rows), rng)
        self.members_, self.p_values_ = mean.members, mean.p_values

        # Only the scores' mean and spread are used, so rows outside the sample repeat its scores.
        scores = np.resize(left_out, len(X))
        scores[chosen] = left_out[: len(chosen)]
        return -scores

    def _score(self, X: Array) -> Array:
        return -self._by_block(self._mean.neg_log_p, X)

    def explain(self, X: ArrayLike) -> Array:
        """Return each column's attribution in each row. A row's add up to minus its score.

        Each member gets its term's share of the sum Σ (w / p), and divides that among the columns.
        """
        return self._by_block(self._mean.attribution, self._validated(X))

    @property
    def _mean(self) -> HarmonicMean:
        return HarmonicMean(self.members_, self.p_values_)

    def _by_block(self, measure: Callable[[ScaledRows], Array], X: Array) -> Array:
        return map_blocks(
            lambda rows: measure(self.scaler_.transform(rows)), X, 4 * X.shape[1] + 64
        )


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
