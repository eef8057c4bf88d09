"""MediaPipe in a separate virtual environment, since it needs NumPy 1 and another build of OpenCV."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
INTERPRETERS = ("python3.12", "python3.11", "python3.10")  # mediapipe 0.10.21 has no newer build


def prepare_interpreter() -> Path:
    """Return $MEDIAPIPE_PYTHON, or the interpreter of build/mediapipe, which is created on first use."""
    if override := os.environ.get("MEDIAPIPE_PYTHON"):
        return Path(override)
    directory = ROOT / "build" / "mediapipe"
    interpreter, marker = directory / "bin" / "python", directory / ".ready"
    if not marker.exists():
        _create_environment(directory)
        requirements = ROOT / "bench" / "mediapipe.txt"
        subprocess.run([interpreter, "-m", "pip", "install", "--quiet", "-r", requirements], check=True)
        marker.touch()
    return interpreter


def install_network(path: Path) -> None:
    """Copy the lite or heavy network to where MediaPipe expects it, which would otherwise download it."""
    command = [prepare_interpreter(), "-c", "import mediapipe; print(mediapipe.__path__[0])"]
    shutil.copy(path, Path(subprocess.check_output(command, text=True).strip(), "modules", "pose_landmark"))


def write_records(clips_directory: Path, output_directory: Path, *options: object) -> None:
    """Write MediaPipe's records of each clip that `output_directory` does not hold yet."""
    run_script("mediapipe_peer.py", clips_directory, output_directory, *options)


def run_script(name: str, *arguments: object, **options: Any) -> bytes:
    """Run a script of this directory with MediaPipe. Return its output, if `options` capture that."""
    command = [prepare_interpreter(), ROOT / "bench" / name, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True, **options).stdout


def _create_environment(directory: Path) -> None:
    """Use the first of INTERPRETERS that runs: a pyenv shim exists even for an inactive version."""
    for name in filter(shutil.which, INTERPRETERS):
        if not subprocess.run([name, "-m", "venv", "--clear", directory], capture_output=True).returncode:
            return
    sys.exit(f"MediaPipe needs one of {', '.join(INTERPRETERS)} with venv on PATH, or MEDIAPIPE_PYTHON")
