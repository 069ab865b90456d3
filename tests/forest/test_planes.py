import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import convolve1d, uniform_filter

from shapevote.forest.features import bank_offsets, draw_bank
from shapevote.forest.planes import BLOCK, BOX_WIDTHS, INTENSITY_PLANES, PLANE_COUNT, fill_planes


def planes_of(frame, binomial=True):
    planes = np.full((PLANE_COUNT, frame.size + 8), 77, np.uint8)
    fill_planes(frame.astype(np.float32), binomial, planes)
    assert (planes[:, frame.size :] == 77).all()
    return planes[:, : frame.size].reshape(-1, *frame.shape).astype(float)


def random_frame(seed, down, across):
    y, x = np.mgrid[: down * BLOCK, : across * BLOCK]
    return np.random.default_rng(seed).normal(size=y.shape) * (5 + x) + 3 * y


def averaged(plane, gap, binomial):
    weights = np.zeros(2 * gap + 1)
    weights[::gap] = [1 / 4, 1 / 2, 1 / 4] if binomial else 1 / 3
    return convolve1d(convolve1d(plane, weights, axis=0), weights, axis=1)


@given(st.integers(0, 99), st.integers(2, 5), st.integers(2, 7))
def test_the_first_plane_has_its_local_mean_and_contrast_removed(seed, down, across):
    frame = random_frame(seed, down, across)
    blocks = frame.reshape(down, BLOCK, across, BLOCK)
    mean, contrast = (uniform_filter(f(blocks, axis=(1, 3)), 3, mode="nearest") for f in (np.mean, np.std))
    gain = 26 / (contrast + 0.2 * blocks.std(axis=(1, 3)).mean())
    mean, gain = (cv2.resize(each, frame.shape[::-1]) for each in (mean, gain))
    np.testing.assert_allclose(planes_of(frame)[0], np.clip((frame - mean) * gain + 128, 0, 255), atol=0.51)


@given(st.integers(0, 99), st.booleans())
def test_the_other_planes_average_the_first_and_its_edges(seed, binomial):
    planes, inner = planes_of(random_frame(seed, 4, 6), binomial), np.s_[8:-8, 8:-8]
    for plane, gap in ((1, 1), (2, 2), (3, 4)):
        np.testing.assert_allclose(
            planes[plane][inner], averaged(planes[plane - 1], gap, binomial)[inner], atol=2
        )
    for plane, step in enumerate([(0, 1), (1, 0), (1, 1), (1, -1)], 4):
        change = np.roll(planes[0], step, (0, 1)) - np.roll(planes[0], np.negative(step), (0, 1))
        expected = averaged(averaged(2 * np.minimum(abs(change), 127), 1, binomial), 2, binomial)
        np.testing.assert_allclose(planes[plane][inner], expected[inner], atol=4)


@given(st.floats(1e-3, 1e3), st.floats(-300, 300))
def test_brightness_and_contrast_make_no_difference(gain, offset):
    frame = random_frame(0, 3, 5)
    np.testing.assert_allclose(planes_of((frame + 100 * offset) * gain)[0], planes_of(frame)[0], atol=1)


def test_leaving_out_the_edges_changes_no_other_plane_and_writes_no_further():
    frame = random_frame(0, 3, 5).astype(np.float32)
    planes = np.full((PLANE_COUNT, frame.size), 77, np.uint8)
    fill_planes(frame, True, planes[:INTENSITY_PLANES])
    assert (planes[:INTENSITY_PLANES].ravel() == planes_of(frame)[:INTENSITY_PLANES].ravel()).all()
    assert (planes[INTENSITY_PLANES:] == 77).all()
    assert draw_bank(41, "brightness", np.random.default_rng(0))[..., 0].max() == INTENSITY_PLANES - 1


def test_a_flat_frame_is_mid_grey_with_no_edges():
    planes = planes_of(np.full((16, 24), 4000))
    assert (planes[:4] == 128).all() and not planes[4:].any()


@given(st.integers(7, 127), st.sampled_from(["pairs", "brightness", "haar"]))
def test_every_box_of_every_feature_lies_inside_the_patch(patch, style):
    bank = draw_bank(patch, style, np.random.default_rng(patch)).astype(int)
    half_widths = np.take(BOX_WIDTHS, bank[..., :1]) // 2
    assert (abs(bank[..., 1:]) + half_widths <= patch // 2).all()


def test_offsets_address_plane_row_and_column():
    bank = np.array([[[2, -3, 1], [7, 4, -2]]], np.int8)
    assert bank_offsets(bank, 6000, 100).tolist() == [[12_097, 41_804]]
