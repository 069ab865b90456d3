import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from shapevote.analysis.sheet import Value
from shapevote.batch.summary import Summary
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Recipe
from shapevote.report.histogram import Histograms
from shapevote.report.run_report import RunReport, write_report

MARKUP = "<script>document.title='ran'</script><img src=x>"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
# Runs in a page of its own, which holds the report in a frame.
PROBE = """<iframe src="report.html" width="1200" onload="
    const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
    document.querySelector('pre').textContent = JSON.stringify({
        title: page.title, scripts: page.scripts.length, text: page.body.innerText,
        pictures: all('img').map(each => each.naturalWidth),
        bars: all('rect').filter(each => each.getBoundingClientRect().width > 0).length,
        overflows: page.documentElement.scrollWidth > 1200,
        first: all('#doubtful tr')[1].innerText})"></iframe><pre></pre>"""


def write(path, count, overlay_of=None):
    summary, rng = Summary(Path()), np.random.default_rng(0)
    rows = [("ok", score, "") for score in rng.uniform(0.5, 1, count)]
    rows += [("error", np.nan, f"is cut short at {size} bytes") for size in range(count // 10)]
    rows += [("review", 0.25, MARKUP), ("error", np.nan, MARKUP)]
    for number, (status, score, message) in enumerate(rows):
        summary.add(
            Landmarks.blank(f"SecretSmith/{number}.dcm", 1, status=status, score=score, message=message)
        )
    histograms = Histograms()
    for value in rng.normal(80, 4, count).tolist():
        histograms.add([Value(MARKUP, value, "deg", 1, "", status="ok")])
    counts = summary.images, 0, summary.statuses, summary.reviews, list(summary.causes.values()), {MARKUP: 2}
    report = RunReport(
        Recipe(name=MARKUP), "0", [], *counts, histograms.in_order(), summary.doubtful, overlay_of
    )
    write_report(path, report)
    return path.read_text("utf-8")


def test_a_large_run_gives_a_small_page_with_no_pixels_or_paths(tmp_path):
    page = write(tmp_path / "report.html", 20_000)
    assert len(page) < 30_000
    assert not re.search(r"Secret|<img|<script|https?:", page)
    assert "2,000<td>is cut short at N bytes" in page


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_chromium_shows_it_all_and_runs_nothing(tmp_path):
    cv2.imwrite(str(tmp_path / "overlay.jpg"), np.full((1200, 900, 3), 128, np.uint8))
    write(tmp_path / "report.html", 100, lambda image: tmp_path / "overlay.jpg")
    (tmp_path / "overlay.jpg").unlink()
    (tmp_path / "probe.html").write_text(PROBE)
    command = [CHROMIUM, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command += ["--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    dumped = subprocess.run([*command, (tmp_path / "probe.html").as_uri()], capture_output=True, timeout=120)
    seen = json.loads(html.unescape(re.search(r"<pre>(.*)</pre>", dumped.stdout.decode(), re.DOTALL)[1]))
    assert (seen["title"], seen["scripts"], seen["overflows"]) == ("shapevote report", 0, False)
    assert seen["text"].count(MARKUP) == 5 and "Secret" not in seen["text"]
    assert seen["pictures"] == [420] * 24 and seen["bars"] > 5
    assert seen["first"].split()[:3] == ["112", "review", "0.25"]
