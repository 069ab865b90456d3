import time

import cv2
import pytest
from face_footage import frame_with, write_clip

from shapevote.video import sources


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Twenty frames of a moving face, then ten of the wall."""
    frames = [frame_with(((150 + 6 * number, 150),)) for number in range(20)] + [frame_with()] * 10
    return write_clip(tmp_path_factory.mktemp("clips") / "clip.mp4", frames)


@pytest.fixture
def camera(monkeypatch, clip):
    """Camera 0 plays the clip in real time, and is then as if unplugged. There is no other camera."""
    real = cv2.VideoCapture

    class Playing:
        made = 0

        def __init__(self, number):
            self.capture = real(str(clip)) if number == 0 else real()
            self.isOpened, self.get, self.release = (
                self.capture.isOpened,
                self.capture.get,
                self.capture.release,
            )

        def set(self, key, value):
            return False

        def read(self):
            time.sleep(1 / 25)
            read = self.capture.read()
            Playing.made += read[0]
            return read

    monkeypatch.setattr(
        cv2, "VideoCapture", lambda name, *rest: Playing(name) if isinstance(name, int) else real(name, *rest)
    )
    monkeypatch.setattr(sources, "CAMERA_TIMEOUT_S", 1.0)
    monkeypatch.setattr(sources, "_PERMISSION_WAIT_S", 0)
    return Playing
