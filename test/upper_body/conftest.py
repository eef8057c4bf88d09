import pytest

from symtrack_ros.config import Settings
from symtrack_ros.upper_body.stage import UpperBodyStage


@pytest.fixture
def stage():
    return UpperBodyStage(Settings())
