"""How the normal and the anomalous rows of a test follow each other in time."""

import numpy as np

from occbench.datasets.dataset import Dependence, RowMetadata
from occbench.detectors._numerics.rows import Array

NORMAL, ANOMALOUS, GAP = range(3)
"""What a timeline is made of. A gap is one or more normal rows that were not scored."""


def timeline(
    dependence: Dependence, metadata: tuple[RowMetadata, RowMetadata], scored: list[Array]
) -> Array | None:
    """Merge each class's ``scored`` rows, which the split has sorted by time, if it is ordered.

    An ordered split also tests the anomalies of the training period. Without the gaps, all of
    those would pass for one incident.
    """
    if dependence != "ordered":
        return None
    normal, anomalous = metadata
    assert normal.moments is not None and anomalous.moments is not None
    # An official training part may be another recording, whose times overlap the test's.
    is_skipped = (
        np.ones(len(normal.moments), bool) if normal.is_test is None else normal.is_test.copy()
    )
    is_skipped[scored[0]] = False
    # Where times are equal the anomalies come first, as they do in the jackknife's incidents.
    times = anomalous.moments[scored[1]], normal.moments[scored[0]], normal.moments[is_skipped]
    kinds = np.array([ANOMALOUS, NORMAL, GAP], np.uint8).repeat([len(each) for each in times])
    kinds = kinds[np.argsort(np.concatenate(times), kind="stable")]
    return kinds[(kinds != GAP) | (np.diff(kinds, prepend=GAP) != 0)]
