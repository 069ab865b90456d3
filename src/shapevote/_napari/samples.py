"""The manifest's sample data."""

from shapevote._napari.files import points_layer_data
from shapevote._napari.images import image_layer_data, placement
from shapevote._napari.units import watch_units
from shapevote.io.landmarks import Landmarks
from shapevote.simulate.films import POINT_NAMES, simulate_film
from shapevote.simulate.spines import parametric_spines, simulate_scan


def spine() -> list[tuple]:
    watch_units()
    return [image_layer_data([simulate_scan(parametric_spines(1)[0], 0)[0]], "simulated spine")]


def knee() -> list[tuple]:
    watch_units()
    image, points = simulate_film(0)
    labels = [Landmarks("simulated knee", points, names=tuple(POINT_NAMES))]
    return [
        image_layer_data([image], "simulated knee"),
        points_layer_data(labels, "simulated knee points", placement(image), {}),
    ]


def portrait() -> list[tuple]:
    """NASA's public-domain portrait of Eileen Collins, which comes inside scikit-image."""
    from skimage.data import astronaut

    return [(astronaut(), {"name": "portrait", "rgb": True}, "image")]
