"""Weak sightings, which must hold up over a few frames before they begin a track."""

import numpy as np

from shapevote.tracking.follower import Follower, Sighting

_MOST, _FRAMES = 2, 8


class Probation:
    """Adds up the evidence for each. Chance makes one good fit far more often than several in a row."""

    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._watched: list[tuple[Sighting, int]] = []

    def add(self, sighting: Sighting) -> None:
        is_new = not any(each.overlaps(sighting.pose, sighting.mirrored) for each, _ in self._watched)
        if sighting.evidence > 0 and is_new and len(self._watched) < _MOST:
            self._watched.append((sighting, _FRAMES))

    def review(self, frame: np.ndarray) -> list[Sighting]:
        """Follow each into this frame, and hand over those whose evidence has now reached 1."""
        watched, self._watched, proven = self._watched, [], []
        for last, frames_left in watched:
            sighting = self._follower.follow(frame, last.points, last.pose, last.mirrored)
            if sighting:
                sighting = sighting._replace(evidence=last.evidence + sighting.evidence)
                if sighting.evidence >= 1:
                    proven.append(sighting)
                elif sighting.evidence > 0 and frames_left > 1:
                    self._watched.append((sighting, frames_left - 1))
        return proven
