import pytest

from symtrack_ros.appearance.blazepose.model import BlazePose
from symtrack_ros.config import Settings


@pytest.fixture(scope="session")
def model():
    return BlazePose(Settings())
