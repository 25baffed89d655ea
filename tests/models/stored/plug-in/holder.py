"""A plug-in whose fitted state holds built-in detectors."""

from occbench.detectors import Ensemble, IForest, register


@register("holder")
class Holder:
    def fit(self, X):
        parts = Ensemble(random_state=0), IForest(n_estimators=2, max_samples=16, random_state=0)
        self.parts_ = [part.fit(X) for part in parts]

    def score_samples(self, X):
        return sum(part.score_samples(X) for part in self.parts_)
