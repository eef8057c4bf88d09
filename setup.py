"""For pip. In a ROS workspace, colcon builds from package.xml and CMakeLists.txt."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_namespace_packages, setup

HERE = Path(__file__).parent
ROS = ["rclpy[fastrtps]", "sensor-msgs", "visualization-msgs", "diagnostic-msgs"]
MESSAGE_BUILD = [
    *(f"ament-cmake{part}" for part in ("", "-include-directories", "-ros", "-gtest", "-gmock", "-pytest")),
    *("ament-package", "python-cmake-module", "rosidl-default-generators", "rosidl-core-generators"),
]
ONNX_CONVERTER = "onnxifier; python_version >= '3.12'"  # requires NumPy 2

setup(
    name="symtrack_ros",
    version=ElementTree.parse(HERE / "package.xml").findtext("version"),
    description="Tells a robot where people's limbs are, and which of them it cannot see.",
    license="Apache-2.0",
    # A node runs on its ROS distribution's interpreter: 3.10 on Humble, 3.12 on Jazzy, 3.14 on Lyrical.
    python_requires=">=3.10",
    packages=find_namespace_packages(include=["symtrack_ros*"], exclude=["*.__pycache__"]),
    package_data={"": ["*.msg", "*.xml", "*.yaml", "*.rviz", "*.npz", "*.json", "*.html", "*.css", "*.js"]},
    install_requires=(HERE / "requirements.txt").read_text().split(),  # pip downloads the weights
    extras_require={
        "onnxruntime": ["onnx", "onnxruntime>=1.21"],
        "gpu": ["onnx", "onnxruntime-gpu>=1.21"],
        "convert": [ONNX_CONVERTER],
        "cluster": ["distributed"],
        # What `make setup` adds: the checks, and ROS 2 Jazzy as wheels for a machine without ROS.
        "dev": [
            *("catkin-pkg", "cmake", "import-linter", "mypy", "psutil", "pytest", "ruff", "setuptools>=70.1"),
            *("distributed", "onnx", "onnxruntime", ONNX_CONVERTER),
            *("types-psutil", "types-pyyaml", "types-tabulate", "types-tqdm"),
            *(f"ros-jazzy-{name}" for name in ROS + MESSAGE_BUILD),
        ],
    },
    entry_points={"console_scripts": ["symtrack = symtrack_ros.cli.main:main"]},
)
