"""Builds and installs a copy of the package as colcon does, with one message to keep the build short."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("rosidl_generator_py", reason="ROS's message generators are absent")

ROOT = Path(__file__).parents[1]


def read_regular_files(directory):
    paths = (path for path in directory.iterdir() if path.is_file() and not path.is_symlink())
    return {path.name: path.read_bytes() for path in paths}


def test_a_symlink_install_is_complete_and_leaves_the_source_unchanged(tmp_path):
    source, build, prefix = tmp_path / "source", tmp_path / "build", tmp_path / "install"
    for name in ("symtrack_ros", "config", "launch"):
        shutil.copytree(
            ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    (source / "msg").mkdir()
    for name in ("CMakeLists.txt", "package.xml", "msg/Status.msg"):
        shutil.copy(ROOT / name, source / name)
    # `make setup` installs ROS and CMake into the virtual environment.
    environment = {"AMENT_PREFIX_PATH": sys.prefix, "CMAKE_PREFIX_PATH": sys.prefix, **os.environ}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])

    options = ["-DAMENT_CMAKE_SYMLINK_INSTALL=ON", f"-DCMAKE_INSTALL_PREFIX={prefix}"]
    options += [f"-DPython3_EXECUTABLE={sys.executable}", "-DBUILD_TESTING=OFF"]
    subprocess.run(["cmake", "-S", source, "-B", build, *options], env=environment, check=True)
    subprocess.run(["cmake", "--build", build, "--target", "install"], env=environment, check=True)

    assert read_regular_files(source / "config") == read_regular_files(ROOT / "config")
    (package,) = prefix.glob("**/*-packages/symtrack_ros")
    for name in ("__init__.py", "cli/main.py", "share/config/symtrack.yaml", "share/msg/Status.msg"):
        assert (package / name).read_bytes() == (ROOT / "symtrack_ros" / name).read_bytes()
