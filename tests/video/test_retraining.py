import numpy as np
import pytest
from face_footage import read_clip

import shapevote
from shapevote import ShapevoteError
from shapevote.core.image import grey_pixels
from shapevote.io.recipe_file import bundled_anatomy


@pytest.fixture
def folder(clip, tmp_path):
    (tmp_path / "clip.mp4").write_bytes(clip.read_bytes())
    return tmp_path


def test_naparis_table_of_a_videos_frames_is_a_data_set(folder):
    rows = [
        f"{2 * n + point},{frame},{100 + point},{50 + frame}"
        for n, frame in enumerate((17, 3))
        for point in (0, 1)
    ]
    (folder / "clip.csv").write_text("\n".join(["index,axis-0,axis-1,axis-2", *rows]))
    examples, frames = shapevote.read_dataset(folder).examples, read_clip(folder / "clip.mp4")
    assert [each.name for each in examples] == ["clip.mp4#17", "clip.mp4#3"]
    for each, frame in zip(examples, (17, 3), strict=True):
        assert np.array_equal(each.load().pixels, grey_pixels(frames[frame]))
        assert each.points.tolist() == [[50 + frame, 100], [50 + frame, 101]]


def test_corrections_of_a_bundled_models_points_keep_its_measures_but_not_its_search():
    bundled = shapevote.load_recipe("face68")
    own = bundled_anatomy(bundled.points)
    assert (own.measures, own.events, own.curves) == (bundled.measures, bundled.events, bundled.curves)
    assert not (own.stages or own.polish or own.name) and bundled_anatomy(bundled.points[1:]) is None


def test_a_frame_that_a_video_lacks_is_named(folder):
    with pytest.raises(ShapevoteError, match=r"clip.mp4: has no frame 30; its frames are 0 to 29"):
        shapevote.read_image(folder / "clip.mp4", frame=30)
