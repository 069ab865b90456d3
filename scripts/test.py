"""Run the tests. Any arguments go to pytest.

    python scripts/test.py
    python scripts/test.py tests/io -k dicom

It needs only Python 3.11 or later, and installs the rest in .venv.
"""

import os
import subprocess
import sys

from environment import ROOT, VENV, prepare, python_in, variables, virtual_display

MAX_WORKERS = 4


def main() -> int:
    prepare("test")
    arguments = sys.argv[1:] or [f"--numprocesses={min(os.cpu_count() or 1, MAX_WORKERS)}", "--dist=loadfile"]
    command = [*virtual_display(), python_in(VENV), "-m", "pytest", *arguments]
    return subprocess.run(command, cwd=ROOT, env=variables()).returncode


if __name__ == "__main__":
    sys.exit(main())
