"""Find the column of subject IDs, such as patients or batches, by which to group the split."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from occbench.datasets.spelling import words
from occbench.datasets.tables import column_profile, correlation
from occbench.datasets.tables.column_profile import ColumnProfile

_ID = r" ?(id|no|nr|num|number|code|name|key|ref)?"
# Future patients and batches are always new, so a few are enough to hold out by. Future rows may
# come from the same few machines, whose ID is then a category.
TRANSIENT_HEADING = re.compile(
    r"(patient|subj|subject|participant|proband|volunteer|person|individual|donor|animal|mouse|rat"
    rf"|specimen|batch|lot|wafer|run|trial|session|recording|serial|sn|pid){_ID}"
)
PERSISTENT_HEADING = re.compile(
    r"(user|customer|client|account|household|student|employee|speaker|writer|driver|player|cow"
    rf"|machine|device|unit|engine|turbine|pump|vehicle|asset|sample|case|experiment){_ID}"
    r"|(.* )?(id|uuid|guid|serial( no| number)?)|id .*"
)
FEWEST_TRANSIENT, FEWEST_PERSISTENT = 5, 10
CATEGORY_HEADING = re.compile(
    r"\b(post ?(al )?code|postal|zip ?(code)?|city|town|county|country|state|region|district|area"
    r"|type|kind|category|class|status|service|protocol|port|error|event|product|sku|model|brand"
    r"|department|diagnosis|reason|currency|language|age|year|month|day|hour)\b"
)
CODE = re.compile(r".*\d.*")
MIN_INTRACLASS = 0.15  # For a column whose heading does not suggest an ID.


def codes(values: NDArray[np.float64]) -> NDArray[np.int64]:
    """Number the subjects. A row with no ID is a subject of its own."""
    found = pd.factorize(values)[0]
    return np.where(found < 0, len(values) + np.arange(len(values)), found).astype(np.int64)


def id_columns(
    profiles: Mapping[str, ColumnProfile], rows: NDArray[np.intp], kept: Collection[str]
) -> list[str]:
    """Return the columns of subject IDs among these rows. The first is the one to split by."""
    features = [n for n, r in profiles.items() if not r.left_out and not r.column.categories]
    correlations, sizes = {}, {}
    for name, profile in profiles.items():
        values = profile.values[rows]
        values = values[~np.isnan(values)]
        if name in kept or not _may_be_an_id(profile, values, len(rows)):
            continue
        heading, counts = words(name), np.unique(values, return_counts=True)[1]
        is_transient = bool(TRANSIENT_HEADING.fullmatch(heading))
        fewest = FEWEST_TRANSIENT if is_transient else FEWEST_PERSISTENT
        if not fewest <= len(counts) <= 0.75 * len(values):
            continue
        is_named = is_transient or PERSISTENT_HEADING.fullmatch(heading)
        if not is_named and not _is_recorded_by_subject(profile, values, counts):
            continue
        subjects = codes(profile.values[rows])
        chosen = correlation.sample_segments(np.argsort(subjects, kind="stable"), len(features))
        numbers = matrix(profiles, [other for other in features if other != name], rows[chosen])
        intraclass = correlation.intraclass_correlation(numbers, subjects[chosen])
        if is_named or _has_distinct_subjects(intraclass, numbers, profile.values[rows[chosen]]):
            correlations[name], sizes[name] = intraclass.mean, len(counts)
    if not correlations:
        return []
    # Of nested IDs, take the coarsest: holding out visits would leave their patients in training.
    best = max(correlations.values())
    strong = [name for name in correlations if correlations[name] >= min(best / 2, best)]
    first = min(strong, key=lambda name: (sizes[name], name))
    return [first, *(name for name in sizes if name != first and sizes[name] >= sizes[first])]


def matrix(
    profiles: Mapping[str, ColumnProfile], names: list[str], rows: NDArray[np.intp]
) -> NDArray[np.float64]:
    return np.array([profiles[name].values[rows] for name in names]).reshape(-1, len(rows)).T


def _may_be_an_id(profile: ColumnProfile, filled: NDArray[np.float64], n_rows: int) -> bool:
    is_time = profile.left_out in (column_profile.DATES, column_profile.TIMES)
    if is_time or CATEGORY_HEADING.search(words(profile.column.name)):
        return False
    return len(filled) > n_rows / 2 and column_profile.are_whole(filled)


def _is_recorded_by_subject(
    profile: ColumnProfile, values: NDArray[np.float64], counts: NDArray[np.intp]
) -> bool:
    """Whether it holds codes, not words, whose rows are contiguous or about equal in number."""
    are_codes = all(map(CODE.fullmatch, profile.column.categories or ()))
    is_balanced = counts.var() < counts.mean() / 4  # Chance counts are Poisson: variance = mean.
    is_repeated = bool(np.median(counts) > 1)
    return are_codes and is_repeated and (bool(is_balanced) or correlation.is_contiguous(values))


def _has_distinct_subjects(
    intraclass: correlation.Correlation, numbers: NDArray[np.float64], values: NDArray[np.float64]
) -> bool:
    """Tell an ID from a quantity, such as a dose, which also has a high intraclass correlation.

    Adjacent doses have similar rows, and adjacent IDs do not.
    """
    if not intraclass or intraclass.mean < MIN_INTRACLASS:
        return False
    order = np.argsort(values, kind="stable")
    adjacent = correlation.autocorrelation_across_subjects(numbers[order], values[order])
    return bool(adjacent.correlations.mean() < intraclass.correlations.mean() / 2)
