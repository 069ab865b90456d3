import gc
import tracemalloc
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from face_footage import face_model, frame_with, pupils_at

import shapevote
from shapevote import Fit, ShapevoteError, Tracker
from shapevote.io.video_file import VideoFile
from shapevote.simulate.films import simulate_film
from shapevote.tracking.follower import Follower

HERE = ((240, 150),)


@pytest.fixture
def tracker():
    return Tracker(face_model())


def ids(faces):
    return [face.id for face in faces]


def frames_until(tracker, frame, count):
    return next((number for number in range(1, 31) if len(tracker.update(frame)) == count), np.inf)


def test_follows_a_face_that_moves_turns_and_grows(tracker):
    for number in range(50):
        place = (
            (240 + 110 * np.sin(number / 9), 150 + 30 * np.sin(number / 7)),
            number * 0.9,
            1 + number / 200,
        )
        (face,) = tracker.update(frame_with(place))
        assert face.id == 0 and face.score > 0.5
        assert abs(face.points[:2] - pupils_at(*place)).max() < 4
    assert face.head_pose.roll == pytest.approx(-place[1] + 3, abs=4)


def test_every_stage_runs_on_every_frame(tracker):
    tracker.update(frame_with(HERE))
    for x in (243, 246):
        (face,) = tracker.update(frame_with(((x, 150),)))
        fit = tracker.fits()[face.id]
        assert [name for name, _ in fit.steps] == ["start", "pupils", "coarse", "fine"]
        assert np.array_equal(fit.points, face.raw_points) and fit.vote_map()[0].max() > 0


@pytest.mark.parametrize("cover", [0, 14])
def test_a_tracked_fit_is_judged_as_a_stills_is(tracker, cover):
    frame = frame_with(HERE)
    tracker.update(frame)
    frame[165 : 165 + cover, 250 : 250 + cover] = 255
    (face,), fit = tracker.update(frame), tracker.fits()[0]
    assert face.score == pytest.approx(fit.score, abs=0.002)
    np.testing.assert_allclose(face.radius, fit.radius, rtol=1e-6)


def test_smoothing_steadies_a_noisy_picture(tracker):
    rng, frame = np.random.default_rng(0), frame_with(HERE)
    faces = [tracker.update(frame + rng.normal(0, 12, (*frame.shape[:2], 1)))[0] for _ in range(30)]
    smooth, raw = (
        abs(np.diff([getattr(each, key) for each in faces], 2, axis=0)).mean()
        for key in ("points", "raw_points")
    )
    assert smooth < raw / 2


def test_two_faces_keep_their_ids_as_they_change_sides(tracker):
    seen = []
    for x in range(100, 380, 8):
        faces = tracker.update(frame_with(((x, 90), 0, 0.7), ((480 - x, 240), 0, 0.7)))
        seen.append({face.id: face.points[0, 1] < 160 for face in faces})
    assert len(seen[0]) == 2 and all(each == seen[0] for each in seen)


@pytest.mark.parametrize("wait", range(12, 20, 2))
def test_finds_a_second_face(tracker, wait):
    for _ in range(wait):
        tracker.update(frame_with(((110, 150),)))
    assert frames_until(tracker, frame_with(((110, 150),), ((370, 160), 0, 0.8)), 2) <= 10


def test_loses_a_covered_face_and_knows_it_again(tracker):
    assert ids(tracker.update(frame_with(HERE))) == [0]
    assert not any(tracker.update(frame_with()) for _ in range(20)) and tracker.fits() == {}
    assert frames_until(tracker, frame_with(((260, 150),)), 1) <= 3
    assert ids(tracker.update(frame_with(((260, 150),)))) == [0]


def test_a_long_lost_id_is_never_given_again(tracker):
    tracker.update(frame_with(HERE), 0.0)
    tracker.update(frame_with(), 10.0)
    frames_until(tracker, frame_with(HERE), 1)
    assert ids(tracker.update(frame_with(HERE))) == [1]


def test_an_id_does_not_pass_to_another_person_in_the_same_place(tracker, shared_data):
    seen = []
    for example in shapevote.read_dataset(shared_data / "muct" / "train").examples[:80:8]:
        seen += ids([tracker.update(example.load().pixels) for _ in range(3)][-1])
    assert len(set(seen)) == len(seen) == 10


def test_follows_a_real_webcam_clip(tracker, shared_data):
    with closing(VideoFile(shared_data / "video" / "webcam-motion.mp4")) as video:
        assert all(ids(tracker.update(frame.pixels, frame.time_s)) == [0] for frame in video)


def test_sees_no_face_in_radiographs(tracker):
    assert not any(tracker.update(simulate_film(seed)[0].pixels) for seed in range(30))


def test_a_picture_that_has_come_to_rest_is_searched_once_as_a_still(tracker, monkeypatch):
    searches = []
    monkeypatch.setattr(Follower, "search", lambda *_: searches.append(1))
    for seed in [0] * 12 + [1, 2, 3] * 2 + [4] * 12:
        tracker.update(np.random.default_rng(seed).integers(0, 256, (90, 120), np.uint8))
    assert len(searches) == 2


def test_finds_a_tilted_face_in_the_end(tracker):
    assert frames_until(tracker, frame_with(((240, 150), 45)), 1) < 30


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY),
        lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA),
        lambda frame: frame[..., 1:2],
        lambda frame: frame[..., ::-1],
        lambda frame: frame.astype(np.uint16) * 200,
        lambda frame: np.where(frame == 140, np.nan, frame / 255),
    ],
)
def test_takes_any_kind_of_array(tracker, convert):
    for _ in range(3):
        (face,) = tracker.update(convert(frame_with(HERE)))
    assert abs(face.points[:2] - pupils_at(*HERE)).max() < 3


def test_frames_may_change_size_and_time_may_go_wrong(tracker):
    place = ((1200, 600), 0, 5)
    for time_s in (5.0, 5.0, 1.0, np.nan, None, 1e9):
        (small,) = tracker.update(frame_with(HERE), time_s)
        assert abs(small.points[:2] - pupils_at(*HERE)).max() < 3
    for _ in range(3):
        (large,) = tracker.update(frame_with(place, size=(1920, 1080)))
    assert abs(large.points[:2] - pupils_at(*place)).max() < 15
    assert all(tracker.update(np.zeros(shape, np.uint8)) == [] for shape in [(1, 1), (1, 1), (3, 900)])


@pytest.mark.parametrize("frame", [None, np.zeros((0, 5)), np.zeros((5, 5, 2)), "clip.mp4"])
def test_refuses_what_is_no_frame(tracker, frame):
    with pytest.raises(ShapevoteError):
        tracker.update(frame)


def test_memory_is_flat_and_kept_faces_hold_no_pixels(tracker):
    lap = [frame_with(HERE)] * 5 + [frame_with()] * 3
    for frame in lap * 5:
        tracker.update(frame)
    tracemalloc.start()
    kept = [tracker.update(frame, 4.0 * number, check_time=False) for number, frame in enumerate(lap * 15)]
    gc.collect()
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert sum(map(len, kept)) > 40 and used < 1_000_000


@pytest.mark.parametrize("mirrored", [False, True])
def test_follows_any_model_either_way_round(knee_model, mirrored):
    (image, points), tracker = simulate_film(100), Tracker(knee_model)
    for shift in range(0, 24, 3):
        frame, truth = (
            np.pad(image.pixels, ((0, 0), (shift, 24 - shift)), "edge"),
            points + np.array([shift, 0]),
        )
        if mirrored:
            frame, truth = frame[:, ::-1], truth * (-1, 1) + (frame.shape[1] - 1, 0)
        (knee,) = tracker.update(frame)
        assert knee.id == 0 and np.linalg.norm(knee.points - truth, axis=1).mean() < 4
    assert knee.head_pose is None and tracker.fits()[0].mirrored == mirrored


def test_a_model_of_parts_is_located_on_each_frame(monkeypatch):
    whole = Fit(np.array([[0.0, 0], [9, 0], [0, 9], [9, 9]]), np.ones(4), 0.8, "ok")
    cropped = replace(whole, points=np.where([[1], [1], [0], [0]], whole.points, np.nan))
    fits = [whole, whole, cropped, cropped, Fit.not_found(4), whole]
    answers = iter(fits)
    monkeypatch.setattr(shapevote.Model, "locate", lambda *_: next(answers))
    tracker = Tracker("spine-ap")
    seen = [tracker.update(np.zeros((20, 20))) for _ in fits]
    assert list(map(ids, seen)) == [[0], [0], [0], [0], [], [1]]
    np.testing.assert_allclose(seen[3][0].points, cropped.points, atol=1e-9)


def test_a_face_that_changes_as_it_tilts_is_still_followed(shared_data):
    tracker = Tracker(face_model())
    with closing(VideoFile(shared_data / "video" / "two-faces.gif")) as video:
        counts = [len(tracker.update(frame.pixels, frame.time_s)) for frame in video]
    assert counts.count(2) > 0.9 * len(counts)


def test_one_subject_keeps_one_id_however_long_lost():
    tracker = Tracker(face_model(), max_faces=1)
    assert ids(tracker.update(frame_with(((110, 150),), ((370, 160),)), 0.0)) == [0]
    tracker.update(frame_with(), 10.0)
    elsewhere = frame_with(((240, 200), 10, 0.7))
    assert frames_until(tracker, elsewhere, 1) < 30 and ids(tracker.update(elsewhere)) == [0]


def test_milliseconds_are_refused(tracker):
    with pytest.raises(ShapevoteError, match="in seconds, but frames are 40 apart"):
        for number in range(3):
            tracker.update(frame_with(HERE), 40.0 * number)


@pytest.mark.parametrize("settings", [{"max_faces": 0}, {"max_faces": 1.5}, {"smoothing": np.nan}])
def test_refuses_bad_settings(settings):
    with pytest.raises(ShapevoteError, match="must be"):
        Tracker(face_model(), **settings)
