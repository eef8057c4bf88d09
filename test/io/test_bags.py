import sqlite3
import tracemalloc
from contextlib import closing

import cv2
import numpy as np
import pytest
import yaml
from builders import (
    ENCODER,
    FRAME_PERIOD,
    TYPES,
    build_image_messages,
    build_tf_message,
    generate_images,
    write_bag,
)

from symtrack_ros.errors import InputError
from symtrack_ros.frames import Camera, Frame
from symtrack_ros.io.bags.recovery import decompress_file
from symtrack_ros.io.files import get_input_name, is_bag
from symtrack_ros.io.frame_locator import RobotFrames
from symtrack_ros.io.frame_stream import RequestedTopics
from symtrack_ros.io.sources import Source

IMAGES = generate_images(20)
DEPTHS = [np.full((48, 64), 1000 + i, np.uint16) for i in range(20)]
MONO_MESSAGES = build_image_messages("/cam/image_raw", IMAGES, start=FRAME_PERIOD)
BAG_FORMATS = [("mcap", compression) for compression in (None, "STORAGE", "FILE", "MESSAGE")]
BAG_FORMATS += [("sqlite3", compression) for compression in (None, "FILE", "MESSAGE")]
BAG_FORMATS += [("ros1", compression) for compression in (None, "BZ2", "LZ4")]


def build_info_messages(topic, focal_length=50.0, time=0):
    camera = Camera(
        64,
        48,
        np.diag([focal_length, focal_length, 1]),
        np.zeros(5),
        np.eye(3),
        np.eye(3, 4),
        frame_id="camera",
    )
    return [(topic, time, ENCODER.encode_camera_info(camera, time))]


def write_sorted_bag(tmp_path, messages, storage="mcap", compression=None):
    path = tmp_path / ("run.bag" if storage == "ros1" else "run")
    return write_bag(path, sorted(messages, key=lambda message: message[1]), storage, compression)


def read_frames(path, **options):
    return list(Source(path, **options).open().frames)


def assert_mono_frames(frames, count=20):
    assert [frame.stamp for frame in frames] == [time for _, time, _ in MONO_MESSAGES[:count]]
    assert np.array_equal([frame.image for frame in frames], IMAGES[:count])


@pytest.mark.parametrize(("storage", "compression"), BAG_FORMATS)
def test_every_storage_and_compression_is_read(tmp_path, storage, compression):
    messages = MONO_MESSAGES + build_info_messages("/cam/camera_info", time=9 * FRAME_PERIOD)
    frames = read_frames(write_sorted_bag(tmp_path, messages, storage, compression))
    assert_mono_frames(frames)
    assert frames[0].camera.matrix[0, 0] == 50 and frames[0].frame_id == "camera"


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_file_and_directory_without_metadata_are_read(tmp_path, storage):
    path = write_sorted_bag(tmp_path, MONO_MESSAGES, storage)
    (path / "metadata.yaml").unlink()
    assert_mono_frames(read_frames(next(path.iterdir())))
    assert_mono_frames(read_frames(path))


def test_split_bag_is_read_in_order(tmp_path):
    path, second_path = (
        write_bag(tmp_path / "a", MONO_MESSAGES[:8]),
        write_bag(tmp_path / "b", MONO_MESSAGES[8:]),
    )
    (second_path / "b.mcap").rename(path / "b.mcap")
    metadata = yaml.safe_load((path / "metadata.yaml").read_text())
    metadata["rosbag2_bagfile_information"]["relative_file_paths"].append("b.mcap")
    (path / "metadata.yaml").write_text(yaml.dump(metadata))
    assert_mono_frames(read_frames(path))


def write_split_bag(directory, storage="mcap", compression=None, second_start=9):
    """Write the two files of a recording, without metadata.yaml."""
    directory.mkdir()
    parts = MONO_MESSAGES[:8], build_image_messages("/cam/image_raw", IMAGES[8:], second_start * FRAME_PERIOD)
    for index, messages in enumerate(parts):
        part = write_bag(directory.parent / f"rosbag2_{index}", messages, storage, compression)
        (file,) = part.glob("rosbag2_*")
        file.rename(directory / file.name)
    return directory


@pytest.mark.parametrize(("storage", "compression"), BAG_FORMATS[:7])
def test_renamed_split_bag_is_read_whole_or_by_file(tmp_path, caplog, storage, compression):
    path = write_split_bag(tmp_path / "kitchen", storage, compression)
    assert is_bag(path)
    assert_mono_frames(read_frames(path))
    assert_mono_frames(read_frames(min(path.iterdir())), 8)
    assert get_input_name(min(path.iterdir())) == "rosbag2_0" and not caplog.text


@pytest.mark.parametrize("second_start", [1, 600])
def test_numbered_files_of_different_recordings_are_not_one_bag(tmp_path, second_start):
    path = write_split_bag(tmp_path / "clips", second_start=second_start)
    assert not is_bag(path)
    with pytest.raises(InputError, match="2 bag files and no metadata"):
        read_frames(path)
    (path / "rosbag2_1.mcap").unlink()
    (path / "rosbag2_0.mcap").rename(path / "walk.mcap")
    assert_mono_frames(read_frames(path), 8)


def test_compressed_file_beside_its_original_is_read_once(tmp_path, caplog):
    path = write_sorted_bag(tmp_path, MONO_MESSAGES, compression="FILE")
    decompress_file(path / "run.mcap.zstd", path)
    assert_mono_frames(read_frames(path))
    assert not caplog.text


def test_unreadable_file_of_a_split_bag_is_skipped(tmp_path, caplog):
    path = write_split_bag(tmp_path / "rosbag2")
    (path / "rosbag2_2.mcap").touch()
    assert_mono_frames(read_frames(path))
    assert "rosbag2_2.mcap: not a bag" in caplog.text


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_qos_in_the_metadata_may_differ_from_that_in_the_storage(tmp_path, storage):
    path = write_sorted_bag(tmp_path, MONO_MESSAGES, storage)
    metadata = yaml.safe_load((path / "metadata.yaml").read_text())
    durations = {key: {"sec": 0, "nsec": 0} for key in ("deadline", "lifespan", "liveliness_lease_duration")}
    (topic,) = metadata["rosbag2_bagfile_information"]["topics_with_message_count"]
    qos = durations | {"depth": 5, "avoid_ros_namespace_conventions": False}
    topic["topic_metadata"]["offered_qos_profiles"] = [qos]
    (path / "metadata.yaml").write_text(yaml.dump(metadata))
    assert_mono_frames(read_frames(path))


@pytest.mark.parametrize("text", ["", "rosbag2_bagfile_information:\n  version: 9", "a: 'b", "\0\0"])
def test_truncated_metadata_is_ignored(tmp_path, caplog, text):
    path = write_sorted_bag(tmp_path, MONO_MESSAGES)
    (path / "metadata.yaml").write_text(text)
    assert_mono_frames(read_frames(path))
    assert "metadata.yaml is incomplete" in caplog.text


def test_metadata_beyond_the_limits_is_rejected(tmp_path):
    path = write_sorted_bag(tmp_path, MONO_MESSAGES)
    aliases = "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
    for text in ("[" * 10_000, f"a0: &a0 0\n{aliases}"):
        (path / "metadata.yaml").write_text(text)
        with pytest.raises(InputError, match=r"metadata\.yaml: .* limit .* remove this file"):
            read_frames(path)


def test_compressed_message_with_a_huge_declared_size_is_rejected(tmp_path):
    path = write_sorted_bag(tmp_path, MONO_MESSAGES, "sqlite3", "MESSAGE")
    frame_header = b"\x28\xb5\x2f\xfd\xc0\x00" + (10**12).to_bytes(8, "little")
    with closing(sqlite3.connect(path / "run.db3")) as database, database:
        database.execute("UPDATE messages SET data = ?", [frame_header])
    with pytest.raises(InputError, match="larger than the limit of 600 MB"):
        read_frames(path)


@pytest.mark.parametrize("storage", ["mcap", "ros1"])
def test_message_with_a_huge_array_length_is_a_dropped_frame(tmp_path, storage):
    path = write_sorted_bag(tmp_path, MONO_MESSAGES, storage)
    file, pixels = path / "run.mcap" if path.is_dir() else path, IMAGES[3].tobytes()
    field = len(pixels).to_bytes(4, "little") + pixels
    file.write_bytes(file.read_bytes().replace(field, b"\xff\xff\xff\x7f" + pixels))
    frames = read_frames(path)
    assert len(frames) == 20 and "corrupt" in frames[3].cause


def test_bag_without_message_definitions_is_read(tmp_path):
    path = write_sorted_bag(tmp_path, MONO_MESSAGES, "sqlite3")
    with closing(sqlite3.connect(path / "run.db3")) as database:
        database.executescript("DROP TABLE message_definitions; DROP TABLE schema; DROP TABLE metadata;")
    assert_mono_frames(read_frames(path))


@pytest.mark.parametrize(
    ("storage", "compression"), [bag_format for bag_format in BAG_FORMATS if bag_format[1] != "BZ2"]
)
def test_truncated_bag_yields_its_complete_frames(tmp_path, caplog, storage, compression):
    path = write_sorted_bag(tmp_path, MONO_MESSAGES, storage, compression)
    file = max(path.iterdir(), key=lambda file: file.stat().st_size) if path.is_dir() else path
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 9 // 10])
    frames = read_frames(path)
    assert 7 <= len(frames) < 20 and "truncated" in caplog.text
    assert_mono_frames(frames, len(frames))


def test_non_bag_file_is_rejected(tmp_path):
    for name in ("a.bag", "a.mcap", "a.db3"):
        (tmp_path / name).write_bytes(b"\xff" * 100)
        with pytest.raises(InputError, match=f"{name}: not a bag"):
            read_frames(tmp_path / name)


def test_stereo_is_paired_by_stamp_not_log_time(tmp_path, caplog):
    right = build_image_messages("/eye/right/image", IMAGES[::-1], start=1_000_000, delay=3 * FRAME_PERIOD)
    del right[4]
    infos = build_info_messages("/eye/left/camera_info") + build_info_messages("/eye/right/camera_info", 60)
    frames = read_frames(
        write_sorted_bag(tmp_path, build_image_messages("/eye/left/image", IMAGES) + right + infos)
    )
    assert frames.pop(4).right is None and "within 10 ms" in caplog.text
    assert np.array_equal([frame.right for frame in frames], np.delete(IMAGES[::-1], 4, axis=0))
    assert frames[0].right_camera.matrix[0, 0] == 60


def test_aligned_depth_is_preferred(tmp_path):
    aligned = build_image_messages("/cam/aligned_depth/image", DEPTHS, FRAME_PERIOD)
    unaligned = build_image_messages("/cam/depth/image", DEPTHS[:1])
    frames = read_frames(write_sorted_bag(tmp_path, MONO_MESSAGES + aligned + unaligned))
    assert np.array_equal([frame.depth for frame in frames], DEPTHS)


@pytest.mark.parametrize(
    ("name", "is_rectified"),
    [("image_raw", False), ("direct_image", False), ("image_rect_color", True), ("rect/image", True)],
)
def test_the_topic_name_says_whether_color_beside_depth_is_rectified(tmp_path, name, is_rectified):
    matrix, projection = (np.array([[f, 0, 32], [0, f, 24], [0, 0, 1.0]]) for f in (50, 45))
    camera = Camera(64, 48, matrix, np.full(5, 0.1), np.eye(3), np.column_stack([projection, np.zeros(3)]))
    info = f"/cam/{name}".rpartition("/")[0] + "/camera_info", 0, ENCODER.encode_camera_info(camera, 0)
    streams = build_image_messages(f"/cam/{name}", IMAGES) + build_image_messages("/depth/image", DEPTHS)
    read_camera = read_frames(write_sorted_bag(tmp_path, [info, *streams]))[0].camera
    assert np.array_equal(read_camera.matrix, projection if is_rectified else matrix)
    assert read_camera.distortion.any() != is_rectified


def build_transport_messages(topic, format, data, count=21):
    message_class = TYPES["sensor_msgs/msg/CompressedImage"]
    stamps = range(0, count * FRAME_PERIOD, FRAME_PERIOD)
    payload = np.frombuffer(data, np.uint8)
    return [
        (topic, stamp, message_class(ENCODER.encode_header(stamp, "camera"), format, payload))
        for stamp in stamps
    ]


def test_transports_that_lose_the_image_are_not_selected(tmp_path):
    jpeg = cv2.imencode(".jpg", IMAGES[0][..., 0])[1]
    messages = MONO_MESSAGES + build_image_messages("/cam/depth/image", DEPTHS, FRAME_PERIOD)
    for transport in (
        ("/cam/depth/image/compressed", "16UC1; jpeg compressed mono8", b""),
        ("/cam/depth/image/ffmpeg", "mono16; jpeg compressed mono8", jpeg),
        ("/cam/depth/image/zstd", "zstd", b""),
        ("/cam/image_raw/compressedDepth", "bgr8; compressedDepth png", b""),
    ):
        messages += build_transport_messages(*transport)
    frames = read_frames(write_sorted_bag(tmp_path, messages))
    assert_mono_frames(frames)
    assert np.array_equal([frame.depth for frame in frames], DEPTHS)


def test_cameras_of_a_pair_may_have_different_transports(tmp_path):
    png = cv2.imencode(".png", IMAGES[0])[1]
    messages = build_image_messages("/left/image", IMAGES) + build_transport_messages(
        "/right/image/compressed", "png", png
    )
    assert np.array_equal(read_frames(write_sorted_bag(tmp_path, messages))[0].right, IMAGES[0])


@pytest.mark.parametrize(
    ("gray_topic", "depth_topic"),
    [
        ("/cam/image_raw", "/oak/stereo/image_raw"),
        ("/depth_cam/ir/image", "/cam/aligned_depth_to_infra1/image"),
    ],
)
def test_16uc1_is_grayscale_or_depth_by_name_or_content(tmp_path, gray_topic, depth_topic):
    grays = [image[..., 0].astype(np.uint16) * 16 for image in IMAGES]
    messages = build_image_messages(gray_topic, grays) + build_image_messages(depth_topic, DEPTHS)
    frame = read_frames(write_sorted_bag(tmp_path, messages))[0]
    assert np.allclose(frame.image, IMAGES[0][..., :1], atol=1) and np.array_equal(frame.depth, DEPTHS[0])
    with pytest.raises(InputError, match="no color or grayscale images"):
        read_frames(write_bag(tmp_path / "depth", build_image_messages(depth_topic, DEPTHS)))


def test_multiple_cameras_require_image_topic(tmp_path):
    path = write_sorted_bag(tmp_path, MONO_MESSAGES + build_image_messages("/rear/image", IMAGES[:2]))
    with pytest.raises(InputError, match="--image-topic: /cam/image_raw, /rear/image"):
        read_frames(path)
    with pytest.raises(InputError, match="no images on /front; image topics: /cam/image_raw"):
        read_frames(path, topics=RequestedTopics("/front"))
    assert len(read_frames(path, topics=RequestedTopics("rear/image"))) == 2


def test_stereo_with_depth_requires_a_topic_option(tmp_path):
    streams = {"/left/image": IMAGES, "/right/image": IMAGES, "/depth/image": DEPTHS}
    path = write_sorted_bag(
        tmp_path, [message for item in streams.items() for message in build_image_messages(*item)]
    )
    with pytest.raises(InputError, match="--right-topic /right/image or --depth-topic /depth/image"):
        read_frames(path)
    for topics, expected in (
        (RequestedTopics(depth="/depth/image"), [False, True]),
        (RequestedTopics(depth="none"), [True, False]),
    ):
        frame = read_frames(path, topics=topics)[0]
        assert [frame.right is not None, frame.depth is not None] == expected


@pytest.mark.parametrize("storage", ["mcap", "ros1"])
def test_poses_are_interpolated_from_tf_at_the_image_stamp(tmp_path, storage):
    odometry = [
        (
            "/tf",
            (step + 2) * FRAME_PERIOD,
            build_tf_message("odom", "base", step * FRAME_PERIOD, (step, 0, 0)),
        )
        for step in range(0, 24, 3)
    ]
    mount = [("/tf_static", 0, build_tf_message("base", "camera", 0, (0, 0, 1)))]
    frames = read_frames(
        write_sorted_bag(tmp_path, MONO_MESSAGES + odometry + mount, storage),
        robot_frames=RobotFrames("odom"),
    )
    np.testing.assert_allclose(
        [frame.pose[:3, 3] for frame in frames], [(step, 0, 1) for step in range(1, 21)]
    )


def test_fixed_frame_without_tf_is_rejected(tmp_path):
    with pytest.raises(InputError, match="no TF"):
        read_frames(write_sorted_bag(tmp_path, MONO_MESSAGES), robot_frames=RobotFrames("odom"))


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_peak_memory_is_independent_of_bag_length(tmp_path, storage):
    peaks, image = [], generate_images(1, (120, 160, 3))
    for count in (60, 600):  # the right topic has one image, so every later left image times out
        messages = build_image_messages("/left/image", image * count)
        messages += build_image_messages("/right/image", image)
        source = Source(write_sorted_bag(tmp_path / str(count), messages, storage))
        tracemalloc.start()
        assert sum(1 for _ in source.open().frames) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_third_party_bags_are_read(data):
    assert [frame.image.shape for frame in read_frames(data / "bags/tiny_svo.bag")] == [(480, 752, 3)] * 10
    assert [type(frame) for frame in read_frames(data / "bags/aruco_marker.bag")] == [Frame]
    assert "2x2" in read_frames(data / "bags/ait_images")[0].cause
    with pytest.raises(InputError, match="--image-topic"):
        read_frames(data / "bags/test_bag_mcap")
