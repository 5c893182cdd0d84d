"""The result of a gallery search, and the rule of one face per identity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

STRANGER_THRESHOLD_FRACTION = 0.6
"""Below this fraction of its threshold, a face is unlikely to be accepted in another view."""


@dataclass(frozen=True)
class Match:
    """The enrolled person most similar to a face. The defaults describe an empty gallery."""

    person_id: int | None = None
    nearest_name: str | None = None
    score: float = 0.0
    threshold: float = 1.0
    accepted: bool = False

    @property
    def name(self) -> str | None:
        """`nearest_name` if the match is accepted, and otherwise None."""
        return self.nearest_name if self.accepted else None

    def is_accepted_with_margin(self, margin: float) -> bool:
        """Return whether the score also passes a threshold whose Fisher transform is raised."""
        step = math.tanh(margin)  # The addition formula also holds for a threshold of 1.
        return self.accepted and self.score >= (self.threshold + step) / (1 + self.threshold * step)

    def as_rejected(self) -> Self:
        """Return a copy with `accepted=False`."""
        return replace(self, accepted=False)


def resolve_duplicate_identities(matches: Sequence[Match]) -> list[Match]:
    """Return the `matches` of one image, with only the highest score of each person accepted."""
    by_score = sorted((m for m in matches if m.accepted), key=lambda match: match.score)
    best = {match.person_id: match for match in by_score}
    return [m if best.get(m.person_id) is m else m.as_rejected() for m in matches]
