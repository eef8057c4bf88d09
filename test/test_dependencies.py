"""package.xml and the requirements files declare what the code uses, in versions that fit each ROS."""

import ast
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
DISTRIBUTION_BY_MODULE = {
    "cv2": "opencv-python",
    "PIL": "pillow",
    "urdf_parser_py": "urdfdom-py",
    "yaml": "pyyaml",
}
INDIRECT_DEPENDENCIES = {"backports", "compression", "lz4"}  # of rosbags; `compression` is Python 3.14's
OPTIONAL_DEPENDENCIES = {"distributed", "hri_msgs", "onnx", "onnxruntime"}


def read_requirements(name):
    lines = (ROOT / name).read_text().splitlines()
    return [Requirement(line) for line in lines if line[:1].isalpha()]


def is_allowed(requirements, name, version, python_version):
    environment = {"python_version": python_version, "python_full_version": f"{python_version}.0"}
    return all(
        version in requirement.specifier
        for requirement in requirements
        if requirement.name == name and (not requirement.marker or requirement.marker.evaluate(environment))
    )


def list_used_packages(path):
    """Yield the packages of the imports, message types and launched nodes in a Python file."""
    source = path.read_text()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]
    if path.parent.name == "launch":
        yield from re.findall(r'package="(\w+)"', source)
    if "nodes" in path.relative_to(ROOT).parts:
        yield from re.findall(r'"(\w+)/(?:msg|srv)/', source)


def test_every_used_package_is_declared():
    paths = [path for name in ("symtrack_ros", "launch") for path in (ROOT / name).rglob("*.py")]
    used = {DISTRIBUTION_BY_MODULE.get(name, name) for path in paths for name in list_used_packages(path)}
    manifest = ElementTree.parse(ROOT / "package.xml").getroot()
    declared = {element.text for element in manifest if element.tag in ("name", "depend", "exec_depend")}
    declared |= {requirement.name for requirement in read_requirements("requirements.txt")}
    assert used - declared - sys.stdlib_module_names <= INDIRECT_DEPENDENCIES | OPTIONAL_DEPENDENCIES


@pytest.mark.parametrize(
    ("python_version", "allowed", "refused"),
    [
        ("3.10", "numpy=1.26.4 opencv-python=4.11.0", "numpy=2.0.0 opencv-python=4.12.0 coverage=6.2"),
        ("3.12", "numpy=1.26.4 opencv-python=4.11.0", "numpy=2.0.0 opencv-python=4.12.0 coverage=7.4.4"),
        ("3.14", "numpy=2.3.5 opencv-python=4.12.0", "opencv-python=5.0.0"),
    ],
    ids=["humble", "jazzy", "lyrical"],
)
def test_ros_requirements_fit_the_system_packages(python_version, allowed, refused):
    requirements = read_requirements("requirements.txt") + read_requirements("requirements.ros.txt")
    versions = f"{allowed} {refused}".split()
    actual = [
        version for version in versions if is_allowed(requirements, *version.split("="), python_version)
    ]
    assert actual == allowed.split()
