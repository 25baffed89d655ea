"""What a plan knows of a scenario without its rows."""

import json
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class ScenarioFacts:
    """All that a plan needs to know about a scenario. An id is the SHA-256 of the rows."""

    normal_id: str
    anomalous_id: str
    n_normal: int
    n_anomalous: int
    n_columns: int
    categorical: tuple[int, ...] = ()
    needs_preparing: bool = False
    image_shape: tuple[int, ...] | None = None

    @property
    def array_names(self) -> tuple[str, str]:
        return self.normal_id, self.anomalous_id

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved: dict[str, Any] = json.loads(text)
        saved |= {key: tuple(value) for key, value in saved.items() if isinstance(value, list)}
        return cls(**saved)
