import importlib
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    return importlib.import_module


def test_only_sh_blocks_run_and_installs_are_left_out(script):
    page = """
```sh
python -m pip install ".[viewer]"
shapevote info hand
python scripts/test.py
```
```console
shapevote track
```
1. In a list:
   ```sh
   shapevote info ceph
   ```
"""
    lines = script("check_docs").commands(page).splitlines()
    assert [line for line in lines if line] == ["shapevote info hand", "shapevote info ceph"]


@pytest.mark.parametrize(
    ("declared", "allowed"),
    [
        ("License-Expression: BSD-3-Clause", True),
        ("License-Expression: LGPL-3.0-only", True),
        ("License: BSD\n  It bundles a runtime under the GPL with an exception", True),
        ("License-Expression: MIT AND GPL-2.0-or-later", False),
        ("License: AGPL", False),
        ("Classifier: License :: OSI Approved :: GNU General Public License v3 (GPLv3)", False),
        ("Summary: declares nothing", False),
    ],
)
def test_gpl_and_undeclared_licences_are_faults(script, tmp_path, declared, allowed):
    (tmp_path / "METADATA").write_text(f"Metadata-Version: 2.4\nName: example\n{declared}\n")
    faults = script("probe_install").licence_faults([PathDistribution(tmp_path)])
    assert (not faults) == allowed
