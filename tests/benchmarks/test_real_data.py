"""A short run of Table 2, held to the results of a separate NumPy and scikit-learn script."""

import pytest

from occbench import Ranking, run
from occbench.datasets import DataUnavailableError

REFERENCE = {
    "wisconsin": {"ocsvm": 0.883, "aen": 0.965, "rbfdd": 0.957, "dwsvdd": 0.951},
    "mnist-0-1": {"ocsvm": 0.956, "aen": 0.949, "rbfdd": 0.95, "dwsvdd": 0.956},
    "fashion-t-s": {"ocsvm": 0.607, "rbfdd": 0.488, "dwsvdd": 0.607},
    "kdd-satan": {"ocsvm": 0.699, "aen": 0.924, "rbfdd": 0.777, "dwsvdd": 0.702},
}
TOLERANCE = {"ocsvm": 0.015, "dwsvdd": 0.015, "aen": 0.04, "rbfdd": 0.04}


@pytest.mark.parametrize("scenario", REFERENCE)
def test_table2_agrees_with_the_reference(scenario, tmp_path, fits, real_data):
    expected, repeats = REFERENCE[scenario], 20 if scenario == "wisconsin" else 2
    try:
        results = run(
            "table2", tmp_path, scenarios=[scenario], detectors=[*expected], repeats=repeats
        )
    except DataUnavailableError as error:
        pytest.skip(str(error))
    means = Ranking.of(results).mean.loc[scenario]
    for detector, figure in expected.items():
        assert means[detector] == pytest.approx(figure, abs=TOLERANCE[detector]), detector
