from dataclasses import replace

import cv2
import numpy as np
import pytest
from builders import FRAME_PERIOD, generate_images, write_video

from symtrack_ros.cli.main import main
from symtrack_ros.errors import InputError
from symtrack_ros.frames import UnreadableFrame
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.io.sources import Source
from symtrack_ros.io.video.writer import VideoWriter

IMAGES = generate_images(12)


def test_video_yields_its_images_and_stamps(tmp_path):
    frames = list(Source(write_video(tmp_path / "a b%d.mkv", IMAGES)).open().frames)
    assert [frame.stamp for frame in frames] == list(range(0, 12 * FRAME_PERIOD, FRAME_PERIOD))
    assert np.array_equal([frame.image for frame in frames], IMAGES)


def test_avi_with_a_finer_time_base_gets_uniform_stamps(data):
    stream = Source(data / "jhmdb/full_body/catch_01.avi").open()
    periods = np.diff([frame.stamp for frame in stream.frames])
    assert stream.frame_count == len(periods) + 1 == 30 and np.allclose(periods, 40e6, rtol=0.01)


def test_truncated_video_yields_its_complete_frames(tmp_path, caplog):
    path = write_video(tmp_path / "cut.avi", IMAGES)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 4 <= len(list(Source(path).open().frames)) <= 6
    assert "truncated" in caplog.text


def test_directory_is_read_in_natural_order_past_an_unreadable_image(tmp_path):
    for index, image in enumerate(IMAGES):
        cv2.imwrite(str(tmp_path / f"{index}.png"), image)
    (tmp_path / "1.png").write_bytes(b"")
    (tmp_path / "._1.png").write_bytes(b"left by macOS")
    frames = list(Source(tmp_path, fps=10).open().frames)
    assert isinstance(frames[1], UnreadableFrame) and "1.png" in frames[1].cause
    assert np.array_equal([frame.image for frame in frames[2:]], IMAGES[2:])
    assert frames[11].stamp == 11 * FRAME_PERIOD


def test_frames_after_the_end_of_the_right_video_are_unpaired(tmp_path, data):
    calibration = data / "rendered/turn/left.yaml", data / "rendered/turn/right.yaml"
    videos = write_video(tmp_path / "left.mkv", IMAGES), write_video(tmp_path / "right.mkv", IMAGES[:5])
    frames = list(Source(*videos, calibration=calibration).open().frames)
    assert np.array_equal([frame.right for frame in frames[:5]], IMAGES[:5])
    assert all(frame.right is None and frame.right_camera for frame in frames[5:])


def test_depth_video_stays_uint16_and_color_is_rejected(data):
    directory = data / "rendered/wave_head"
    options = {"path": directory / "left.mp4", "calibration": (directory / "left.yaml",)}
    depth = next(Source(depth=directory / "depth.mkv", **options).open().frames).depth
    assert depth.dtype == np.uint16 and 1400 < depth[240, 320] < 1600
    with pytest.raises(InputError, match="16-bit"):
        next(Source(depth=directory / "right.mp4", **options).open().frames)


def test_invalid_source_error_gives_the_cause(tmp_path):
    (tmp_path / "text.mp4").write_text("hello")
    (tmp_path / "k\udcfcche.mp4").touch()
    for source, cause in (
        (Source(tmp_path / "k\udcfcche.mp4"), "not valid UTF-8"),
        (Source(tmp_path / "absent.mp4"), "absent.mp4: no such file"),
        (Source(tmp_path / "text.mp4"), "text.mp4: not a video"),
        (Source(tmp_path), "neither images nor a bag"),
        (Source(tmp_path, tmp_path), "--right needs --calibration"),
    ):
        with pytest.raises(InputError, match=cause):
            source.open()


@pytest.mark.parametrize("count", [2, 12])
def test_video_writer_keeps_frame_count_and_rate(tmp_path, count):
    with OutputTransaction() as transaction:
        writer = VideoWriter(tmp_path / "new" / "out.mp4", transaction)
        for index, image in enumerate([*IMAGES[: count - 1], IMAGES[0][:32, :32]]):
            writer.write(index * FRAME_PERIOD, image)
    stamps = [frame.stamp for frame in Source(tmp_path / "new" / "out.mp4").open().frames]
    assert stamps == list(range(0, count * FRAME_PERIOD, FRAME_PERIOD))


def write_stamped_images(directory, stamps, images):
    directory.mkdir()
    for stamp, image in zip(stamps, images, strict=True):
        cv2.imwrite(str(directory / f"stamp_{stamp}.png"), image)
    return directory


def read_directly_and_through_a_bag(source, bag_path):
    partner = ("--right", source.right) if source.right else ("--depth", source.depth)
    arguments = ["bag", source.path, *partner, "--calibration", *source.calibration, "--out", bag_path]
    assert main(list(map(str, arguments))) == 0
    return [list(item.open().frames) for item in (source, Source(bag_path))]


@pytest.mark.parametrize("skew", [0, 9_000_000, -9_000_000])
def test_stamped_directories_of_equal_length_are_paired_by_stamp(tmp_path, data, skew):
    stamps = [(index + 1) * FRAME_PERIOD for index in range(12)]
    left = write_stamped_images(tmp_path / "left", stamps[:11], IMAGES[:11])
    right_stamps = [stamp + skew for stamp in stamps[:3] + stamps[4:]]
    right = write_stamped_images(tmp_path / "right", right_stamps, IMAGES[:3] + IMAGES[4:])
    calibration = data / "rendered/turn/left.yaml", data / "rendered/turn/right.yaml"
    source = Source(left, right, calibration=calibration)
    for frames in read_directly_and_through_a_bag(source, tmp_path / "stereo.mcap"):
        unpaired = frames.pop(3)
        assert unpaired.right is None and unpaired.right_stamp is None and len(frames) == 10
        for frame in frames:
            assert np.array_equal(frame.right, frame.image)
            assert frame.right_stamp == (frame.stamp + skew if skew else None)


def write_named_images(directory, names, images=IMAGES):
    directory.mkdir(exist_ok=True)
    for name, image in zip(names, images, strict=False):
        cv2.imwrite(str(directory / name), image)
    return directory


@pytest.mark.parametrize(
    ("stems", "stamps"),
    [
        (
            "1305031102.175304 1305031102.2 1305031102.243211001",
            [1305031102_175304000, 1305031102_200000000, 1305031102_243211001],
        ),
        ("0.05 0.1 0.15", [50_000_000, 100_000_000, 150_000_000]),
        ("1.9 1.10 1.11", None),
        ("1.2 1.5 1.10", None),
        ("1.5 2.5 10.5", None),
        ("1.001 1.002 1.003", None),
        ("frame.001 frame.002 frame.010", None),
        ("20240131120000.5 20240131120001.0 20240131120001.5", None),
    ],
)
def test_decimal_names_are_stamps_unless_they_are_counters(tmp_path, stems, stamps):
    directory = write_named_images(tmp_path, [f"{stem}.png" for stem in stems.split()])
    frames = list(Source(directory, fps=10).open().frames)
    assert [frame.stamp for frame in frames] == (stamps or [0, FRAME_PERIOD, 2 * FRAME_PERIOD])
    assert np.array_equal([frame.image for frame in frames], IMAGES[:3])


@pytest.mark.parametrize("stem", [f"stamp_{10**30}", f"{10**30}.5", f"{2**31}.0", f"{2**31 * 10**9}"])
def test_stamp_beyond_int32_seconds_is_rejected(tmp_path, stem):
    with pytest.raises(InputError, match=r"png: the stamp .* outside ROS's range"):
        Source(write_named_images(tmp_path, [f"{stem}.png"])).open()


def test_tum_dataset_is_paired_by_stamp_and_scaled(tmp_path, data, caplog):
    color_names = [f"1305031102.{milliseconds}.png" for milliseconds in (100, 133, 166)]
    depths = [np.full((48, 64), 5000 * meters, np.uint16) for meters in (1, 2, 3)]
    source = Source(
        write_named_images(tmp_path / "rgb", color_names),
        depth=write_named_images(
            tmp_path / "depth", [f"1305031102.{n}.png" for n in ("05", "084", "117")], depths
        ),
        calibration=(data / "rendered/turn/left.yaml",),
    )
    assert next(source.open().frames).depth[0, 0] == 10_000
    assert next(replace(source, depth_scale=4000).open().frames).depth[0, 0] == 2500
    for name in ("rgb.txt", "depth.txt"):
        (tmp_path / name).touch()
    first, second, third = source.open().frames
    assert (first.depth == 2000).all() and (second.depth == 3000).all() and third.depth is None
    assert "no image for 1 of the frames: no stamp is within 20 ms" in caplog.text
    with pytest.raises(InputError, match=r"rgb --depth .*depth --calibration"):
        Source(tmp_path).open()


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".pgm"])
def test_image_files_with_12_significant_bits_keep_one_gain(tmp_path, suffix):
    gray = IMAGES[0][..., 0].astype(np.uint16)
    write_named_images(tmp_path, [f"0{suffix}", f"1{suffix}"], [16 * gray, 4 * gray])
    images = [frame.image[..., 0] for frame in Source(tmp_path).open().frames]
    assert np.allclose(images, [gray, gray / 4], atol=1)


def test_videos_of_equal_length_are_paired_by_index_without_a_skew(tmp_path, data):
    calibration = data / "rendered/turn/left.yaml", data / "rendered/turn/right.yaml"
    videos = write_video(tmp_path / "left.mkv", IMAGES), write_video(tmp_path / "right.mkv", IMAGES, fps=25)
    frames = list(Source(*videos, calibration=calibration).open().frames)
    assert np.array_equal([frame.right for frame in frames], IMAGES)
    assert {frame.right_stamp for frame in frames} == {None}


def test_depth_of_half_the_resolution_is_read_unchanged(tmp_path, data):
    stamps, depths = [FRAME_PERIOD, 2 * FRAME_PERIOD], [np.full((48, 64), 1500, np.uint16)] * 2
    source = Source(
        write_stamped_images(tmp_path / "left", stamps, generate_images(2, (96, 128, 3))),
        depth=write_stamped_images(tmp_path / "depth", stamps, depths),
        calibration=(data / "rendered/turn/left.yaml",),
    )
    for frames in read_directly_and_through_a_bag(source, tmp_path / "depth.mcap"):
        assert np.array_equal([frame.depth for frame in frames], depths)
