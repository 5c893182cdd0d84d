"""What `forget` deletes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ErasureSummary:
    """Counts of all that one `forget` deletes or changes."""

    name: str
    """The stored spelling."""
    faces: int = 0
    """Enrolled faces."""
    sightings: int = 0
    """Sightings under the person's name, with their images."""
    stranger_sightings: int = 0
    """Sightings of strangers whose face matches the person, with their images."""
    other_faces: int = 0
    """Stored faces outside sightings: those of corrections, and matching unlabeled ones."""
    former_names: int = 0
    redacted_events: int = 0
    """Events that are kept, with the name removed from their `file`, `source` and `message`."""
    drift_references: int = 0
    """Sources whose drift reference is reset. Each contains statistics of the faces seen there."""
    generations: int = 0
    """Generations of the model that the refit replaces."""
    resumed: bool = False
    """An earlier call deleted the rows, so the counts are 0 and only the cleanup remained."""
    scenes: int = 0
    """Scene images in which the person is in view, including those of others' sightings."""
