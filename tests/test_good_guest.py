"""The library as a guest in somebody else's program."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import shapevote
from shapevote import ShapevoteError
from shapevote.simulate.films import simulate_film, simulated_dataset

HOST = """
import gc, logging, os, pkgutil, signal, sys, warnings
from importlib import import_module
import cv2, highdicom, numba, pydicom, scipy.linalg, scipy.optimize, scipy.interpolate, SimpleITK
import threadpoolctl
from PIL import Image

def settings():
    return {
        "warnings": list(warnings.filters),
        "logs": [logging.getLogger(name).level for name in ("", "pydicom", "PIL", "numba")],
        "libraries": [cv2.utils.logging.getLogLevel(), Image.MAX_IMAGE_PIXELS],
        "ITK": SimpleITK.ProcessObject.GetGlobalWarningDisplay(),
        "environment": dict(os.environ),
        "threads": {cv2.getNumThreads()} | {each["num_threads"] for each in threadpoolctl.threadpool_info()},
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "collector": [gc.isenabled(), gc.get_threshold()],
    }

def check(*report):
    changed = [name for name, value in settings().items() if value != before[name]]
    assert not changed, (changed, report)

before = settings()
import shapevote
for module in pkgutil.walk_packages(shapevote.__path__, "shapevote."):
    if not module.name.startswith(("shapevote._", "shapevote.batch.cluster")):
        import_module(module.name)
check("imports")
films, model, output = sys.argv[1:]
shapevote.train(shapevote.Dataset(shapevote.read_dataset(films + "/labelled").examples[:5]), progress=check)
shapevote.evaluate(model, films + "/labelled", progress=check)
shapevote.annotate(films + "/unlabelled/plain.dcm", model, output, progress=check)
shapevote.Tracker(model).update(shapevote.read_image(films + "/unlabelled/twelve-bit.dcm").pixels)
check("calls")
"""


@pytest.fixture(scope="module")
def model_file(knee_model, tmp_path_factory):
    shapevote.save_model(knee_model, path := tmp_path_factory.mktemp("guest") / "knee.shapevote")
    return path


def test_importing_and_calling_change_no_setting_of_the_host(sample_data, model_file, tmp_path):
    command = [sys.executable, "-c", HOST, sample_data / "films", model_file, tmp_path]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (ran.returncode, ran.stdout) == (0, ""), ran.stderr[-600:]


def test_ctrl_c_reaches_the_caller(knee_model, sample_data, tmp_path):
    def interrupt(done, total, activity):
        raise KeyboardInterrupt

    for call, *arguments in [
        (shapevote.train, simulated_dataset(6)),
        (shapevote.evaluate, knee_model, simulated_dataset(2)),
        (shapevote.annotate, sample_data / "films" / "unlabelled", knee_model, tmp_path),
    ]:
        with pytest.raises(KeyboardInterrupt):
            call(*arguments, progress=interrupt)


@pytest.mark.parametrize(
    ("call", "arguments", "keywords", "wanted"),
    [
        ("read_image", [None], {}, "a path"),
        ("read_image", ["a.png"], {"spacing_mm": "0.2"}, "millimetres"),
        ("read_image", ["a.png"], {"frame": 1.5}, "a whole number"),
        ("load_model", [3], {}, "a path"),
        ("save_model", ["a.shapevote", object()], {}, "no such file"),
        ("save_recipe", [{"points": []}, "a.toml"], {}, "a Recipe"),
        ("read_dataset", [["a.png"]], {}, "a path"),
        ("train", [[1, 2]], {}, "a Dataset"),
        ("train", [simulated_dataset(1)], {"threads": "2"}, "a whole number"),
        ("train", [simulated_dataset(1)], {"progress": True}, "a function"),
        ("evaluate", [simulated_dataset(1), "hand"], {}, "a Model"),
        ("annotate", [[1], "hand", "out"], {}, "a path or several"),
        ("annotate", [".", None, "out"], {}, "a Model"),
        ("measure", ["points", shapevote.load_recipe("hand")], {}, "expected a Fit"),
        ("measure", [np.zeros((37, 3)), shapevote.load_recipe("hand")], {}, r"of \(x, y\)"),
        ("measure", [np.zeros((37, 2)), None], {}, "a Recipe"),
        ("Tracker", [None], {}, "one Model"),
        ("track", [0.5], {}, "a camera's number"),
        ("Image", [np.zeros((4, 4)), "fine"], {}, "millimetres"),
        ("Image", ["a.png"], {}, "a grey or colour image"),
        ("Dataset", [[shapevote.Example("a", [1, 2, 3], print)]], {}, r"an \(N, 2\) array"),
        ("Recipe", [], {"points": ("a", "a")}, "twice"),
        ("Dataset", ["folder"], {}, "made of Examples"),
    ],
)
def test_a_wrong_argument_is_told_what_was_wanted(call, arguments, keywords, wanted):
    with pytest.raises(ShapevoteError, match=wanted):
        getattr(shapevote, call)(*arguments, **keywords)


def test_a_models_name_or_file_serves_for_the_model(knee_model, model_file, tmp_path):
    image, points = simulate_film(1)
    by_model = shapevote.measure(points, knee_model, image)
    assert [each.value for each in shapevote.measure(points, model_file, image)] == [
        each.value for each in by_model
    ]
    assert shapevote.measure(np.ones((37, 2)), "hand-2015") == shapevote.measure(
        np.ones((37, 2)), shapevote.load_recipe("hand-2015")
    )
    assert len(shapevote.Tracker("face").model.point_names) == 17
    shapevote.save_recipe(model_file, tmp_path / "knee.toml")
    assert shapevote.load_recipe(tmp_path / "knee.toml") == knee_model.recipe


def test_a_public_call_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(shapevote.read_image)) is shapevote.read_image


def test_a_fit_pickles_to_its_results_alone_and_still_refits_where_it_was_made(knee_model):
    fit = knee_model.locate(simulate_film(1)[0])
    data = pickle.dumps(fit)
    assert len(data) < 3000
    np.testing.assert_array_equal(pickle.loads(data).points, fit.points)
    assert fit.vote_map()[0].max() > 0
    assert np.abs(fit.refit({0: tuple(fit.points[0] + 9)}).points[1:] - fit.points[1:]).max() > 0.01
