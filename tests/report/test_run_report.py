import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from batch.archives import add_films, rows_of

import shapevote
from shapevote.analysis.measurement import measure
from shapevote.core.landmarks import Landmarks
from shapevote.core.measures import Measure
from shapevote.core.recipe import Recipe
from shapevote.report.run_report import RunReport, report_page
from shapevote.report.tally import Case, Tally

MARKUP = "<script>document.title='ran'</script><img src=x>"
RECIPE = Recipe(
    points=("tip", "base"), measures=(Measure("length", distance=("tip", "base")),), description=MARKUP
)
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
# Runs in a page of its own, which holds the report in a frame as wide as a phone.
PROBE = """<iframe src="out/report.html" width="375" height="700" onload="
    const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
    const width = element => Math.round(element.getBoundingClientRect().width);
    const picture = all('.picture')[0], sizes = [width(picture.querySelector('svg'))];
    const overflows = page.documentElement.scrollWidth > 375;
    picture.click(); sizes.push(width(picture.querySelector('svg')));
    document.querySelector('pre').textContent = JSON.stringify({
        scripts: page.scripts.length, text: page.body.innerText, sizes, overflows,
        sections: all('section').map(each => each.id),
        waiting: all('#review code').map(each => each.innerText),
        corrected: all('#reviews code').map(each => each.innerText),
        lines: all('#review .line').filter(width).length, placed: all('#reviews .placed').length})
"></iframe><pre></pre>"""


def chromium(folder, page, *options):
    command = [CHROMIUM, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    command += [
        "--disable-background-networking",
        "--disable-component-update",
        "--allow-file-access-from-files",
    ]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += [f"--user-data-dir={folder / 'profile'}", *options, (folder / page).as_uri()]
    return subprocess.run(command, capture_output=True, timeout=120).stdout.decode()


def seen_in_chromium(folder):
    (folder / "probe.html").write_text(PROBE)
    dumped = chromium(folder, "probe.html", "--dump-dom")
    return json.loads(html.unescape(re.search(r"<pre>(.*)</pre>", dumped, re.DOTALL)[1]))


def page_of(rows):
    tally = Tally(RECIPE)
    for number, (status, message, score, length) in enumerate(rows):
        points = [[0, 0], [length, 0]]
        each = Landmarks(f"Secret/{number}", points, status=status, message=message, score=score)
        tally.add(Case(f"id-{number}", each, measure(each, RECIPE)))
    return report_page(RunReport(MARKUP, "2031-02-03", RECIPE, "m", tally, {MARKUP: 2}))


def test_a_mixed_run_shows_its_reviews_first_and_says_what_was_cut():
    rows = [("review", "a rare reason", 0.4, 9), ("ok", "", 0.9, 500), ("error", MARKUP, np.nan, np.nan)]
    rows += [("review", f"{name} is hidden", 0.1, 20) for name in ("tip", "base") * 50]
    rows += [("not_found", "no such object", 0.0, np.nan)] * 1000
    rows += [("error", f"is cut short at {size} bytes", np.nan, np.nan) for size in range(200)]
    page = page_of(rows)
    assert len(page) < 30_000 and not re.search(r"Secret|<img|<script|https?:", page)
    wanted = [
        "2031-02-03",
        "To review: 101",
        "a rare reason",
        "id-0<",
        "… is hidden",
        "The other 76 are",
        "Lowest",
    ]
    wanted += ["500 px", "id-1<", "Not found: 1,000", "200<td>is cut short at N bytes", "and 197 more"]
    assert re.search(".*".join(map(re.escape, wanted)), page, re.DOTALL)


def test_units_stay_apart_and_empty_values_are_left_out():
    tally = Tally(RECIPE)
    for length, spacing in [(4, None), (6, (0.5, 0.5)), (np.nan, (0.5, 0.5))]:
        each = Landmarks("a", [[0, 0], [length, 0]], status="ok", spacing=spacing)
        tally.add(Case("id", each, measure(each, RECIPE)))
    histograms = [each.histogram for each in tally.spreads]
    assert [(each.unit, each.count, each.least) for each in histograms] == [("mm", 1, 3), ("px", 1, 4)]


def test_a_run_that_found_nothing_says_what_the_model_looks_for():
    page = page_of([("not_found", "no such object", 0.0, np.nan)])
    assert "Nothing was found" in page and "It looks for: &lt;script&gt;" in page


@needs_chromium
def test_in_chromium_before_and_after_a_correction(tmp_path, knee_model):
    from shapevote.workbench.project import Project
    from shapevote.workbench.walk import ReviewWalk

    films, out = add_films(tmp_path / "Secret", 9), tmp_path / "out"
    shapevote.annotate(films, knee_model, out, overlays=True, threads=1)
    before = seen_in_chromium(tmp_path)
    assert (before["scripts"], before["overflows"]) == (0, False) and "Secret" not in before["text"]
    assert before["sections"][:3] == ["next", "review", "measurements"] and before["lines"] >= 9
    assert before["sizes"][0] < 180 and before["sizes"][1] > 350
    ids = {row["image"]: row["image_id"] for row in rows_of(out / "images.csv")}
    assert sorted(before["waiting"]) == sorted(ids.values())

    walk = ReviewWalk(Project(films), out)
    editor = walk.editor(walk.read(0))
    editor.drop(0, editor.in_tables.points[0] + 15)
    editor.accept()
    shapevote.annotate(films, knee_model, out, overlays=True, threads=1)
    after, corrected = seen_in_chromium(tmp_path), ids[walk.rows[0].image]
    assert set(before["waiting"]) - set(after["waiting"]) == {corrected}
    assert (after["corrected"], after["placed"]) == ([corrected], 1) and "1 corrected" in after["text"]

    chromium(tmp_path, "out/report.html", f"--print-to-pdf={tmp_path / 'a.pdf'}")
    assert 1 <= len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "a.pdf").read_bytes())) <= 4
