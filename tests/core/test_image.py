import numpy as np
import pytest

from shapevote import Image, ShapevoteError
from shapevote.core.image import check_size


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", ">u2", "i4", "u8", "f2", "f4", "f8"])
def test_values_keep_their_depth(dtype):
    values = np.array([[0, 1, 255], [7, 100, 3]]) * (1 if dtype == "u1" else 8)
    pixels = Image(values.astype(dtype).T).pixels
    assert np.array_equal(pixels, values.T) and pixels.flags.c_contiguous and pixels.dtype.isnative


@pytest.mark.parametrize("channels", [3, 4])
def test_colour_is_read_as_bgr(channels):
    colours = np.zeros((1, 2, channels), np.uint8)
    colours[0, 0, 0] = colours[0, 1, 2] = 255
    assert Image(colours).pixels.tolist() == [[29, 76]]


def test_values_that_are_not_finite_become_the_darkest():
    given = np.array([[np.nan, 5, np.inf, 2]], np.float32)
    assert Image(given).pixels.tolist() == [[2, 5, 2, 2]]
    assert np.isnan(given[0, 0])
    assert not Image(np.full((2, 2), np.nan)).pixels.any()


def test_spacing_gives_the_pixel_aspect():
    assert Image(np.zeros((2, 2)), spacing=(0.9, 0.3)).pixel_aspect == pytest.approx(3)


@pytest.mark.parametrize(
    ("pixels", "spacing", "cause"),
    [
        (np.zeros(5), None, "grey or colour"),
        (np.zeros((4, 4, 2)), None, "grey or colour"),
        (np.zeros((4, 4), complex), None, "grey or colour"),
        ("film.png", None, "grey or colour"),
        (np.zeros((0, 4)), None, "no pixels"),
        (np.zeros((4, 4)), (0, 1), "above zero"),
        (np.zeros((4, 4)), (np.nan, 1), "above zero"),
        (np.zeros((4, 4)), (100, 1), "not credible"),
    ],
)
def test_bad_images_are_refused(pixels, spacing, cause):
    with pytest.raises(ShapevoteError, match=cause):
        Image(pixels, spacing)


@pytest.mark.parametrize("size", [(20_000, 10_001), (32_001, 1)])
def test_the_size_limit_is_stated(size):
    check_size(20_000, 10_000)
    with pytest.raises(ShapevoteError, match="limit of 200 megapixels"):
        check_size(*size)
