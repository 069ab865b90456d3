import os
import sys

import pytest


@pytest.fixture(scope="session")
def one_viewer(tmp_path_factory):
    pytest.importorskip("napari", reason="needs the viewer extra")
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        pytest.skip("needs a display; run the tests under xvfb-run")
    from viewer_driver import Driver

    driver = Driver()
    yield driver
    driver.viewer.close()


@pytest.fixture
def driver(one_viewer, tmp_path, monkeypatch):
    """The one viewer, emptied. `driver.errors` holds its error notifications, and a test must expect each."""
    from napari.utils.notifications import notification_manager

    monkeypatch.setattr("click.get_app_dir", lambda name: tmp_path / "settings")
    one_viewer.errors = errors = []

    def note(notification):
        if notification.severity == "error":
            errors.append(notification.message)

    notification_manager.notification_ready.connect(note)
    yield one_viewer
    one_viewer.clear()
    notification_manager.notification_ready.disconnect(note)
    assert not errors
