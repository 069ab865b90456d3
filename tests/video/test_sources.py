import struct
import time
from contextlib import closing

import numpy as np
import pytest
from face_footage import frame_with, write_clip
from PIL import Image

from shapevote import ShapevoteError
from shapevote.video.sources import open_source
from shapevote.workbench.stacks import VideoArray


def read_all(path):
    with closing(open_source(path)) as source:
        return list(source)


def test_a_file_gives_every_frame_with_its_time(clip):
    frames = read_all(clip)
    assert [frame.number for frame in frames] == list(range(30))
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(30) / 25)


def test_uneven_times_are_the_files_own(tmp_path):
    first, *rest = (Image.new("L", (16, 16), 40 * number) for number in range(4))
    first.save(tmp_path / "uneven.gif", save_all=True, append_images=rest, duration=[40, 900, 100, 2000])
    assert [frame.time_s for frame in read_all(tmp_path / "uneven.gif")] == pytest.approx(
        [0, 0.04, 0.94, 1.04]
    )


def test_phone_video_is_upright(tmp_path):
    upright = frame_with(((200, 150),))
    data = bytearray(write_clip(tmp_path / "phone.mp4", [np.rot90(upright).copy()] * 3).read_bytes())
    # A phone stores the sensor's picture, and a quarter turn in the track header's matrix.
    struct.pack_into(">9i", data, data.rindex(b"tkhd") + 44, 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    (tmp_path / "phone.mp4").write_bytes(data)
    assert abs(read_all(tmp_path / "phone.mp4")[0].pixels.astype(int) - upright).mean() < 6


@pytest.mark.parametrize("name", ["0", "50%d off.mp4", "rtsp é.mp4"])
def test_an_odd_name_is_still_a_file(clip, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(clip.read_bytes())
    assert len(read_all(name)) == 30


def test_what_is_no_video_is_named(clip, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "half.mp4").write_bytes(clip.read_bytes()[:5000])
    (tmp_path / "folder").mkdir()
    for name in ("empty.mp4", "half.mp4", "folder", "missing.mp4"):
        with pytest.raises(ShapevoteError, match=f"{name}: (is damaged|cannot be read)"):
            read_all(tmp_path / name)


def test_a_camera_gives_a_slow_consumer_its_newest_frame(camera):
    numbers = []
    with closing(open_source("0")) as source:
        for frame in source:
            numbers.append(frame.number)
            if len(numbers) == 2:
                break
            while camera.made < frame.number + 8:
                time.sleep(0.01)
    assert numbers[1] >= numbers[0] + 6 and frame.time_s > 0.2


def test_no_camera(camera):
    with pytest.raises(ShapevoteError, match="camera 1: not found"):
        open_source(1)


@pytest.mark.parametrize(
    ("name", "count"), [("long-audio.mkv", 120), ("long-audio.webm", 120), ("trim-long-gop.mp4", 45)]
)
def test_a_sound_file_whose_stated_length_is_not_its_pictures(inputs, name, count):
    assert len(read_all(inputs / "video" / name)) == len(VideoArray(inputs / "video" / name)) == count


@pytest.mark.parametrize("padding", [0, 3000])
def test_a_cut_matroska_file_is_damaged(inputs, tmp_path, padding):
    data = (inputs / "video" / "long-audio.webm").read_bytes()
    (tmp_path / "a.webm").write_bytes(data[:-3000] + bytes(padding))
    with pytest.raises(ShapevoteError, match="is damaged"):
        read_all(tmp_path / "a.webm")


@pytest.mark.parametrize("name", ["vfr.mp4", "vfr.mkv", "trim-long-gop.mp4", "hflip.mp4"])
def test_the_viewer_shows_the_frame_that_tracking_saw(inputs, name):
    frames, array = read_all(inputs / "video" / name), VideoArray(inputs / "video" / name)
    for number in [*np.random.default_rng(0).permutation(len(frames))[:25], 0, 1, 1, len(frames) - 1]:
        assert np.array_equal(array[number][..., ::-1], frames[number].pixels), number


def test_mirrored_and_stretched_video_is_as_a_player_shows_it(inputs):
    mirrored, stretched, plain = (
        read_all(inputs / "video" / name)[5].pixels for name in ("hflip.mp4", "sar.mp4", "long-audio.mkv")
    )
    assert np.array_equal(mirrored, plain[:, ::-1]) and stretched.shape == (96, 171, 3)
