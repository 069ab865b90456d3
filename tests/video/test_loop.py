import csv
import os
import signal
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from face_footage import face_model, frame_with, pupils_at, read_clip, write_clip

import shapevote
from shapevote import ShapevoteError
from shapevote.cli import main

LEFT_ARROW = chr(0xFF51)


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def track(source, **options):
    return shapevote.track(source, face_model(), window=False, **options)


def test_the_command_writes_a_table_and_a_video(clip, tmp_path):
    table, video = tmp_path / "new" / "faces.csv", tmp_path / "faces.MP4"
    result = CliRunner().invoke(main, ["track", str(clip), "--no-window", "--csv", table, "--output", video])
    assert result.exit_code == 0 and "30 frames, 20 with a face" in result.output
    rows = rows_of(table)
    assert ",".join(rows[0]) == "frame,time_s,face,point,name,x,y,x_raw,y_raw,score,yaw,pitch,roll,radius"
    assert len(rows) == 20 * 17 + 10
    pupil = rows[10 * 17]
    assert (pupil["frame"], pupil["time_s"], pupil["face"], pupil["name"]) == ("10", "0.4", "0", "left_pupil")
    assert [float(pupil["x"]), float(pupil["y"])] == pytest.approx(pupils_at((210, 150))[0], abs=3)
    assert abs(float(pupil["yaw"])) < 10
    assert [value for value in rows[-1].values() if value] == ["29", "1.16"]
    drawn, plain = read_clip(video), read_clip(clip)
    assert len(drawn) == 30 and cv2.absdiff(drawn[10], plain[10])[130:190, 170:250].max() > 80


@pytest.mark.parametrize("taken", ["csv", "output"])
def test_an_earlier_recording_is_kept_and_nothing_is_left_behind(clip, tmp_path, taken):
    paths = {"csv": tmp_path / "a.csv", "output": tmp_path / "a.mp4"}
    paths[taken].write_text("earlier")
    with pytest.raises(ShapevoteError, match="already exists"):
        track(clip, **paths)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_unwritable_outputs(clip, tmp_path):
    for options in ({"csv": clip / "a.csv"}, {"output": clip / "a.mp4"}):
        with pytest.raises(ShapevoteError, match="cannot be written"):
            track(clip, **options)
    with pytest.raises(ShapevoteError, match=r"must end in one of \.webm"):
        track(clip, output=tmp_path / "a.txt")


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files through setrlimit")
@pytest.mark.parametrize(("option", "name"), [("--csv", "a.csv"), ("--output", "a.mp4")])
def test_a_full_disk_gets_one_line_and_leaves_whole_frames(clip, tmp_path, option, name):
    track(clip)  # compiles the kernels, which could not be stored under the limit
    limit = "import resource, shapevote.cli; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))"
    command = [
        sys.executable,
        "-B",
        "-c",
        f"{limit}; shapevote.cli.main()",
        "track",
        clip,
        "--no-window",
        option,
        tmp_path / name,
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.splitlines()[-1].startswith(
        f"Error: {tmp_path / name}: c"
    )
    if option == "--csv":
        assert (tmp_path / name).read_text().endswith("\n") and len(rows_of(tmp_path / name)) % 17 == 0


def test_what_precedes_the_damage_in_a_video_is_saved(tmp_path):
    path = write_clip(tmp_path / "cut.avi", [frame_with(((200, 150),))] * 100, codec="MJPG")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(ShapevoteError, match=r"cut.avi: is damaged or cut short: it ends after 3\d frames"):
        track(path, csv=tmp_path / "a.csv", output=tmp_path / "a.avi")
    assert (
        len({row["frame"] for row in rows_of(tmp_path / "a.csv")}) == len(read_clip(tmp_path / "a.avi")) >= 30
    )


def test_a_camera_that_stops_leaves_its_recording_at_true_speed(camera, tmp_path):
    with pytest.raises(ShapevoteError, match="camera 0: stopped"):
        track(0, csv=tmp_path / "a.csv", output=tmp_path / "a.mp4")
    rows = rows_of(tmp_path / "a.csv")
    assert rows[0]["face"] == "0" and rows[-1]["frame"] == "29"
    assert len(read_clip(tmp_path / "a.mp4")) == pytest.approx(
        25 * (float(rows[-1]["time_s"]) - float(rows[0]["time_s"])) + 1, abs=1
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_between_frames(clip, tmp_path, monkeypatch, number):
    def signal_then_update(tracker, pixels, time_s, update=shapevote.Tracker.update, **options):
        if time_s > 3.5 / 25:
            signal.raise_signal(number)
        return update(tracker, pixels, time_s, **options)

    monkeypatch.setattr(shapevote.Tracker, "update", signal_then_update)
    earlier = signal.signal(number, signal.default_int_handler)
    outputs = ["--csv", str(tmp_path / "a.csv"), "-o", str(tmp_path / "a.mp4")]
    result = CliRunner().invoke(main, ["track", str(clip), "--no-window", *outputs])
    assert signal.signal(number, earlier) is signal.default_int_handler
    assert result.exit_code == 130 and len(read_clip(tmp_path / "a.mp4")) == 5
    assert len(rows_of(tmp_path / "a.csv")) == 5 * 17


def test_ctrl_c_reaches_the_caller_and_leaves_whole_files(clip, tmp_path):
    def interrupt(done, total, activity):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        track(clip, csv=tmp_path / "a.csv", output=tmp_path / "a.mp4", progress=interrupt)
    assert len(read_clip(tmp_path / "a.mp4")) == 5 and len(rows_of(tmp_path / "a.csv")) == 5 * 17


@pytest.mark.parametrize("name", ["vfr.mp4", "vfr.mkv"])
def test_the_annotated_video_lasts_as_long_as_one_of_uneven_rate(inputs, tmp_path, name):
    track(inputs / "video" / name, output=tmp_path / "a.mp4")
    rate_hz = cv2.VideoCapture(str(tmp_path / "a.mp4")).get(cv2.CAP_PROP_FPS)
    assert len(read_clip(tmp_path / "a.mp4")) / rate_hz == pytest.approx(7.95, abs=0.1)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_gets_one_line(clip, tmp_path):
    bare = {key: value for key, value in os.environ.items() if "DISPLAY" not in key and "QT_" not in key}
    command = [sys.executable, "-m", "shapevote", "track", clip, "--csv", tmp_path / "a.csv"]
    result = subprocess.run(command, env=bare, capture_output=True, text=True)
    assert result.returncode == 1 and "no display" in result.stderr and "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_keys_show_votes_pause_and_quit(clip, monkeypatch):
    keys, shown = iter([" ", None, LEFT_ARROW, "V", "v", " ", "q"]), []
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0))
    for name in ("namedWindow", "destroyWindow", "getWindowProperty", "waitKey"):
        monkeypatch.setattr(cv2, name, lambda *_: 1)
    monkeypatch.setattr(cv2, "imshow", lambda _, picture: shown.append(picture))
    monkeypatch.setattr(cv2, "waitKeyEx", lambda _: ord(key) if (key := next(keys, None)) else -1)
    summary = shapevote.track(clip, face_model())
    assert summary.frames <= 2 and not summary.interrupted
    playing, paused, _, with_votes, without = shown[:5]
    assert np.array_equal(paused, without) and (paused != playing).any()
    assert (with_votes != paused).any(axis=2).sum() > 500


@pytest.mark.skipif(sys.platform == "linux" and "DISPLAY" not in os.environ, reason="needs a display")
def test_a_real_window_plays_to_the_end(clip):
    # OpenCV's Qt must not share a process with the viewer's, whose tests may run in this one.
    result = subprocess.run(
        [sys.executable, "-m", "shapevote", "track", clip], capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0 and "30 frames, 20 with a face" in result.stdout


def test_a_start_and_an_end_keep_the_files_own_numbers(clip, tmp_path):
    options = ["--no-window", "--start", "0:00.4", "--end", "0.6", "--measures", tmp_path / "a.csv"]
    assert CliRunner().invoke(main, ["track", str(clip), *options]).exit_code == 0
    rows = rows_of(tmp_path / "a.csv")
    assert [(row["frame"], row["face"]) for row in rows] == [(str(number), "0") for number in range(10, 15)]
    assert rows[0]["time_s"] == "0.4"
    with pytest.raises(
        ShapevoteError, match=r"lasts 1.2 s, so it has no frame at 400 s; times are in seconds"
    ):
        track(clip, start_s=400)


def test_a_folder_gives_one_table_and_goes_on_past_a_damaged_video(clip, tmp_path):
    (tmp_path / "in" / "day 2").mkdir(parents=True)
    for name, data in {"a.MP4": clip.read_bytes(), "b.mp4": b"cut", "day 2/c.mp4": clip.read_bytes()}.items():
        (tmp_path / "in" / name).write_bytes(data)
    options = ["--no-window", "--end", "0.2", "--measures", tmp_path / "a.csv", "-o", tmp_path / "out"]
    result = CliRunner().invoke(main, ["track", str(tmp_path / "in"), *options])
    assert result.exit_code == 1 and "b.mp4: is damaged" in result.output and "10 frames" in result.output
    assert [row["video"] for row in rows_of(tmp_path / "a.csv")] == ["a.MP4"] * 5 + ["day 2/c.mp4"] * 5
    assert len(read_clip(tmp_path / "out" / "day 2" / "c.mp4.webm")) == 5


def test_a_stream_on_loopback(tmp_path):
    write_clip(tmp_path / "live.mkv", [frame_with(((200, 150),))] * 8)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        try:
            assert track(f"http://{host}/live.mkv").frames_with_faces == 8
            with pytest.raises(ShapevoteError, match=f"^http://{host}: does not answer"):
                track(f"http://name:secret@{host}/none?key=secret")
        finally:
            server.shutdown()


def test_a_camera_without_the_resolution_says_what_it_has(camera, clip):
    with pytest.raises(ShapevoteError, match="its nearest is 480x320"):
        track(0, resolution=(1280, 720))
    assert track(0, resolution=(480, 320), end_s=0.2).frames > 0
    with pytest.raises(ShapevoteError, match="only a camera's"):
        track(clip, resolution=(480, 320))
