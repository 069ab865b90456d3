"""The virtual environment in .venv that the other scripts run in. This needs only the standard library."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PROGRAMS = "Scripts" if os.name == "nt" else "bin"


def python_in(venv: Path) -> Path:
    return venv / PROGRAMS / ("python.exe" if os.name == "nt" else "python")


def variables(venv: Path = VENV) -> dict[str, str]:
    """The environment variables of a shell in which `venv` is active."""
    # Without cached bytecode, every start of the command takes several times as long.
    dropped = ("PYTHONDONTWRITEBYTECODE", "PYTHONHOME", "PYTHONPATH")
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    return kept | {
        "VIRTUAL_ENV": str(venv),
        "PATH": os.pathsep.join([str(venv / PROGRAMS), *os.get_exec_path()]),
    }


def run_module(*arguments: str | Path, quiet: bool = False) -> int:
    """Run `python -m ...` in .venv, from the top of the checkout, and return its exit status."""
    command = [python_in(VENV), "-m", *arguments]
    return subprocess.run(command, cwd=ROOT, env=variables(), capture_output=quiet).returncode


def virtual_display() -> list[str]:
    """What to put before a command that opens windows, on a Linux machine that has no display."""
    has_display = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if has_display or not shutil.which("xvfb-run"):
        return []
    return ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1366x768x24"]


def prepare(*extras: str) -> None:
    """Install the project and these extras in .venv, unless that is done for this pyproject.toml."""
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before any installer has checked)
        sys.exit(f"shapevote needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)).hexdigest()[:12]
    stamps = [VENV / f"installed-{name}-{digest}" for name in ("base", *extras)]
    if python_in(VENV).exists() and all(stamp.exists() for stamp in stamps):
        return
    print(f"Installing shapevote in {VENV}. This happens once.", flush=True)
    if not python_in(VENV).exists() or run_module("pip", "--version", quiet=True):
        created = subprocess.run([sys.executable, "-m", "venv", VENV])
        if created.returncode:
            sys.exit("Could not make a virtual environment. On Debian or Ubuntu, install python3-venv.")
    project = ["--editable", f".[{','.join(extras)}]" if extras else "."]
    # uv is much quicker, but only pip knows of an index or proxy that is set in pip's configuration.
    uv_failed = run_module("pip", "install", "--quiet", "uv") or run_module(
        "uv", "pip", "install", "-q", *project
    )
    if uv_failed and run_module("pip", "install", *project):
        sys.exit("The install failed: see pip's message above.")
    for stamp in stamps:
        stamp.touch()


if __name__ == "__main__":
    prepare(*sys.argv[1:])
