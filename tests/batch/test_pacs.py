"""The recipe in docs/batch.md for a PACS, run against Orthanc."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pydicom
import pytest
from batch.archives import add_film
from labelling import label, marks_at

ORTHANC = shutil.which("Orthanc", path=f"{os.environ['PATH']}:/usr/sbin")
IP = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin")
# Orthanc cannot be told to listen on loopback alone, so it gets a network that has nothing else.
ISOLATED = ["unshare", "--map-root-user", "--net"]
SESSION = """
set -e
{ip} link set lo up
{orthanc} orthanc.json 2>orthanc.log &
trap "kill $!; wait" EXIT
PACS="-aec ORTHANC 127.0.0.1 4242"
for try in $(seq 100); do echoscu $PACS 2>/dev/null && break; sleep 0.1; done
shapevote() {{ {python} -m shapevote "$@" --threads 1; }}
storescu $PACS film.dcm
{recipe}
rm -rf held; mkdir held
getscu $PACS -S -k QueryRetrieveLevel=STUDY -k StudyInstanceUID=$(cat studies.txt) -od held
"""


def can_isolate():
    return shutil.which("unshare") and not subprocess.run([*ISOLATED, "true"], capture_output=True).returncode


@pytest.mark.skipif(
    not (ORTHANC and IP and can_isolate()), reason="needs Orthanc, DCMTK and network namespaces"
)
def test_pull_annotate_push_and_correct(tmp_path, knee_model, knee_model_file):
    page = (Path(__file__).parents[2] / "docs" / "batch.md").read_text("utf-8")
    recipe = re.search(r"^PACS=.*?\n(.*?)```", page, re.MULTILINE | re.DOTALL)[1]
    recipe = recipe.replace("--model hand", f"--model {knee_model_file}")
    script = SESSION.format(ip=IP, orthanc=ORTHANC, python=sys.executable, recipe=recipe)
    settings = {"HttpServerEnabled": False, "DicomAlwaysAllowGet": True, "StorageDirectory": "stored"}
    (tmp_path / "orthanc.json").write_text(json.dumps(settings))
    points = add_film(tmp_path / "film.dcm", 1)
    (tmp_path / "studies.txt").write_text(pydicom.dcmread(tmp_path / "film.dcm").StudyInstanceUID + "\n")

    def held():
        subprocess.run([*ISOLATED, "bash", "-c", script], cwd=tmp_path, check=True, timeout=120)
        files = [pydicom.dcmread(path) for path in (tmp_path / "held").iterdir()]
        return {kind: [each for each in files if each.Modality == kind] for kind in ("SR", "PR")}

    first = held()
    assert [len(each) for each in first.values()] == [1, 1]
    (film,) = (path for path in (tmp_path / "films").iterdir())
    label(film, knee_model.point_names, marks_at(knee_model.point_names, points))
    reports = sorted(held()["SR"], key=lambda each: each.InstanceNumber)
    replaced = reports[1].PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert len(reports) == 2 and replaced.ReferencedSOPInstanceUID == first["SR"][0].SOPInstanceUID
