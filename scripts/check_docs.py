"""Run the commands in the README and the tutorials, or in the pages given.

    python scripts/check_docs.py [PAGE...]

A page's ```sh blocks run in order in one bash, in a scratch folder that looks like the checkout. Commands
that need a camera, a display or the reader's own files belong in ```console blocks, which are not run.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from environment import ROOT, prepare, variables

_BLOCK = re.compile(r"^ *```sh *\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
# CI runs the tests once by itself, and check_install.py covers installing, which here would alter .venv.
_CHECKED_ELSEWHERE = re.compile(
    r"^(?:(?:python3? -m |uv )?pip install |python3? -m venv |python3? scripts/test\.py).*", re.MULTILINE
)
_LINKED = ("scripts", "benchmarks", "docs", "examples", "src", ".venv", "demo_output")


def commands(markdown: str) -> str:
    """The shell script that a page's blocks make."""
    script = "".join(textwrap.dedent(block) for block in _BLOCK.findall(markdown))
    return _CHECKED_ELSEWHERE.sub("", script)


def page_runs(page: Path) -> bool:
    print(f"== {page}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(ROOT / "sample_data", Path(scratch, "sample_data"))
        for name in _LINKED:
            Path(scratch, name).symlink_to(ROOT / name, target_is_directory=True)
        bash = ["bash", "-euxo", "pipefail", "-c", commands(page.read_text(encoding="utf-8"))]
        return subprocess.run(bash, cwd=scratch, env=variables(), stdin=subprocess.DEVNULL).returncode == 0


def main() -> None:
    prepare()
    pages = [Path(name) for name in sys.argv[1:]] or [
        ROOT / "README.md",
        ROOT / "docs" / "shape.md",
        *sorted(ROOT.glob("docs/tutorial-*.md")),
    ]
    failed = [page.name for page in pages if not page_runs(page)]
    if failed:
        sys.exit(f"A command failed in {', '.join(failed)}")


if __name__ == "__main__":
    main()
