import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shapevote.tracking.region import region_view


@given(st.integers(60, 540), st.integers(60, 340), st.floats(0.5, 9), st.booleans(), st.booleans())
def test_a_region_keeps_the_frames_coordinates(x, y, step_px, mirrored, colour):
    rows, columns = np.mgrid[:401, :603]
    ramp = (columns - x + 2 * (rows - y) + 128).clip(0, 255)
    frame = np.dstack([ramp] * 3).astype(np.uint8) if colour else ramp.astype(float)
    centre = complex(-x if mirrored else x, y)
    view = region_view(frame, centre, 40 + 40j, step_px, mirrored)
    assert abs(view.resample(centre, step_px, step_px * 1j, 1, 1).item() - 128) <= 1
    assert view.levels[0].pixels.size < 130**2


@given(st.complex_numbers(max_magnitude=1e4), st.floats(0, 1e4), st.floats(0.1, 1e3))
def test_a_region_is_never_empty(centre, reach_px, step_px):
    view = region_view(np.full((7, 50, 3), 9, np.uint8), centre, reach_px * (1 + 1j), step_px, False)
    assert (view.resample(centre, step_px, step_px * 1j, 2, 2) == 9).all()
