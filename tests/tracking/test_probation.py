from types import SimpleNamespace

import pytest

from shapevote.core.pose import Pose
from shapevote.tracking.follower import Sighting
from shapevote.tracking.probation import Probation


def sighting(evidence, centre=0j):
    view = SimpleNamespace(mirrored=False)
    return Sighting(view, None, Pose(40 + 0j, centre), None, None, None, evidence, 0.5)


def watching(first, *later):
    """Each frame's count of proven sightings, where a frame is just the evidence that it gives."""
    follower = SimpleNamespace(follow=lambda frame, *_: None if frame is None else sighting(frame))
    probation = Probation(follower)
    probation.add(sighting(first))
    probation.add(sighting(first, centre=3j))
    return [len(probation.review(frame)) for frame in later]


def test_steady_weak_evidence_adds_up_to_one_track():
    assert watching(0.3, 0.3, 0.3, 0.3, 0.3) == [0, 0, 1, 0]


@pytest.mark.parametrize(
    "frames",
    [(0.5, -0.6, 2), (0.5, None, 2), (0, 2), (0.1, *[0] * 8, 2)],
    ids=["contradicted", "lost", "no better than background", "too slow"],
)
def test_other_sightings_are_dropped(frames):
    assert not any(watching(*frames))
