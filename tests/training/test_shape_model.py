import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shapevote.core.pose import align, extent
from shapevote.training.shape_model import model_shapes
from shapevote.training.symmetry import faces_other_way, mirror_order

BASE = np.array([0, 3, 4 + 1j, 4 + 5j, 2 + 3j, 1 + 6j, -1 + 4j, -2 + 1j]) / 6
MODE = np.array([0, 0, 0, 0, 1j, 0, 0, 0]) / 20
seeds = st.integers(0, 999)


def posed_shapes(seed, count=30):
    """Shapes in any upright pose, in which only the fifth point varies."""
    score, size, angle, x, y = np.random.default_rng(seed).normal(size=(5, count, 1))
    return (BASE + score * MODE) * 100 * np.exp(0.3 * size + 0.15j * angle) + 50 * (x + 1j * y)


@given(seeds)
def test_pose_is_removed_and_the_true_mode_comes_first(seed):
    shapes = posed_shapes(seed, 200)
    model, _, poses = model_shapes(shapes)
    assert abs(extent(model.mean) - 1) < 1e-9 and abs(model.mean - (BASE - BASE.mean())).max() < 0.04
    assert abs(model.modes[0]).argmax() == 4 and model.variances[0] > 0.4 * model.variances.sum()
    assert (
        max(abs(pose.remove(shape) - model.mean).max() for pose, shape in zip(poses, shapes, strict=True))
        < 0.25
    )


@given(seeds)
def test_shapes_that_are_all_partial_are_pieced_together(seed):
    truth = posed_shapes(seed)
    shapes = truth.copy()
    shapes[::2, 4:] = shapes[1::2, :2] = np.nan
    model, filled, _ = model_shapes(shapes)
    assert abs(align(model.mean, BASE).place(model.mean) - BASE).max() < 0.05
    assert np.median(abs(filled - truth)[np.isnan(shapes)]) < 3


@given(seeds, st.sets(st.integers(0, 29), max_size=14))
def test_the_minority_that_faces_the_other_way_is_told(seed, minority):
    flipped, shapes = np.isin(np.arange(30), list(minority)), posed_shapes(seed)
    assert np.array_equal(faces_other_way(np.where(flipped[:, None], -shapes.conj(), shapes)), flipped)


def test_only_a_symmetric_shape_has_opposite_numbers():
    face = np.array([-1 - 1j, 1 - 1j, 0.02, -0.6 + 1j, 0.6 + 1j])
    assert mirror_order(face - face.mean()).tolist() == [1, 0, 2, 4, 3]
    assert mirror_order(BASE - BASE.mean()) is None
