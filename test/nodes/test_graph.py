import pytest

from symtrack_ros.nodes.graph import build_remappings


@pytest.mark.parametrize("transport", ["compressed", "zstd"])
def test_camera_info_defaults_to_the_namespace_of_its_image(transport):
    topics = {
        "image": f"camera/left/image_rect/{transport}",
        "right/image": "/camera/right/image_rect",
        "right/camera_info": "/calibration",
        "depth/image": "",
    }
    assert dict(build_remappings(topics)) == {
        "image": f"/camera/left/image_rect/{transport}",
        "camera_info": "/camera/left/camera_info",
        "right/image": "/camera/right/image_rect",
        "right/camera_info": "/calibration",
    }
