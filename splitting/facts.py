"""What a plan knows of a scenario without its rows."""

from dataclasses import dataclass
from typing import Any

from occbench.datasets.dataset import Dependence, Headings, SplitKind, Step
from occbench.datasets.preprocessing import Recipe


@dataclass(frozen=True)
class ClassFacts:
    """The normal rows, or the anomalous ones. An id is an array's SHA-256, and its file's name."""

    rows_id: str
    count: int
    time_id: str | None = None
    group_id: str | None = None
    is_test_id: str | None = None
    position_id: str | None = None
    pixels_id: str | None = None
    """For embedded images, the id of their pixels. It seeds the splits, which networks share."""

    @property
    def metadata_ids(self) -> tuple[str | None, ...]:
        return self.time_id, self.group_id, self.is_test_id, self.position_id


@dataclass(frozen=True)
class ScenarioFacts:
    normal: ClassFacts
    anomalous: ClassFacts
    n_columns: int
    recipe: Recipe
    split: SplitKind = "random"
    dependence: Dependence = "random"
    n_official_test: tuple[int, int] = (0, 0)
    """The normal and the anomalous rows in the official test part."""
    column_names: tuple[str, ...] = ()
    headings: Headings | None = None
    schema: dict[str, Any] | None = None
    drifting: tuple[str, ...] = ()
    """For a user's table in time order, the columns that drift among the normal rows."""
    subjects: tuple[int, int] | None = None
    """For rows that are held out by subject, how many are normal and how many anomalous."""
    copies: tuple[float, float] = (1, 1)
    """Without subjects, the normal rows for each independent one, and so the anomalies."""
    embedding: Step | None = None
    """The step that turned images into these rows, with its network's exact revision."""
    patch_shape: tuple[int, ...] | None = None

    def __hash__(self) -> int:
        return hash((self.normal, self.anomalous))

    @property
    def array_names(self) -> list[str]:
        classes = self.normal, self.anomalous
        return [name for each in classes for name in (each.rows_id, *each.metadata_ids) if name]
