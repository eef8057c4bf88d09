import array
import gzip
import struct
import tracemalloc
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from builders import generate_images

from symtrack_ros.errors import InputError
from symtrack_ros.io.images.decoding import decode_depth, decode_image

BGR = generate_images(1)[0]
RED, SHAPE = (20, 40, 200), BGR.shape[:2]
DEPTH = np.random.default_rng(1).integers(0, 3, SHAPE).astype(np.uint16) * 1501


def build_raw(pixels, encoding, padding=0, is_bigendian=False, **fields):
    rows = pixels.astype(pixels.dtype.newbyteorder(">" if is_bigendian else "<"), order="C").reshape(
        len(pixels), -1
    )
    rows = np.pad(rows.view(np.uint8), ((0, 0), (0, padding)), constant_values=99)
    size = {"height": len(pixels), "width": pixels.shape[1], "step": rows.shape[1]}
    data = array.array("B", rows.tobytes())
    return SimpleNamespace(
        **{"encoding": encoding, "is_bigendian": is_bigendian, "data": data} | size | fields
    )


def build_compressed(format, pixels, suffix=".png", header=b""):
    return SimpleNamespace(format=format, data=header + cv2.imencode(suffix, pixels)[1].tobytes())


def build_zstd(raw):
    header = struct.pack("<IIBII", raw.height, raw.width, raw.is_bigendian, raw.step, len(raw.encoding))
    return SimpleNamespace(format="zstd", data=header + raw.encoding.encode() + gzip.compress(raw.data))


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(("bits", "is_bigendian"), [(8, False), (16, False), (16, True)])
@pytest.mark.parametrize(
    ("name", "order"),
    {"bgr": [0, 1, 2], "rgb": [2, 1, 0], "bgra": [0, 1, 2, 0], "rgba": [2, 1, 0, 0], "mono": [1]}.items(),
)
def test_color_and_grayscale_decode_in_any_layout(name, order, bits, is_bigendian, padding):
    pixels = BGR[..., order] if bits == 8 else (BGR[..., order].astype(np.uint16) * 257) & 0xFFF0
    image = decode_image(build_raw(pixels, f"{name}{bits}", padding, is_bigendian))
    assert np.array_equal(image, BGR[..., [1, 1, 1]] if name == "mono" else BGR)
    assert image.flags.c_contiguous and image.flags.writeable and image.dtype == np.uint8


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_patterns_are_named_from_the_first_row(pattern, bits):
    cell = np.reshape([RED["bgr".index(channel)] for channel in pattern], (2, 2)) * (257 if bits == 16 else 1)
    mosaic = np.tile(cell, (24, 32)).astype(f"u{bits // 8}")
    assert (decode_image(build_raw(mosaic, f"bayer_{pattern}{bits}", 2)) == RED).all()
    assert (decode_image(build_compressed(f"bayer_{pattern}{bits}; png compressed ", mosaic)) == RED).all()


@pytest.mark.parametrize("encoding", ["yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21"])
def test_yuv_is_converted_to_bgr(encoding):
    y, u, v = 81, 90, 240  # pure red in BT.601
    if encoding.startswith("nv"):
        chroma = np.tile([u, v] if encoding == "nv12" else [v, u], (24, 32))
        message = build_raw(np.vstack([np.full(SHAPE, y), chroma]).astype(np.uint8), encoding, 4, height=48)
    else:
        pair = [[u, y], [v, y]] if encoding in ("yuv422", "uyvy") else [[y, u], [y, v]]
        message = build_raw(np.tile(np.uint8(pair), (48, 32, 1)), encoding, 4)
    assert np.abs(decode_image(message) - np.array([0, 0, 255])).max() <= 2


@pytest.mark.parametrize(("padding", "step"), [(0, 64), (0, 128), (0, 192), (4, 68)])
def test_nv24_has_the_colors_of_nv12(padding, step):
    luma, chroma = BGR[..., 0].clip(16), BGR[:24, :32, 1:]
    expected = decode_image(build_raw(np.vstack([luma, chroma.reshape(24, 64)]), "nv12", height=48))
    message = build_raw(luma, "nv24", padding, step=step)
    message.data += build_raw(chroma.repeat(2, 0).repeat(2, 1), "", 2 * padding).data
    assert np.abs(decode_image(message).astype(int) - expected).max() <= 1


@pytest.mark.parametrize(
    ("format", "order"),
    {
        "rgb8; tiff compressed ": [2, 1, 0],
        "rgba8; tiff compressed ": [2, 1, 0, 0],
        "rgb16; tiff compressed ": [2, 1, 0],
        "rgba16; tiff compressed ": [2, 1, 0, 0],
        "bgr8; tiff compressed ": [0, 1, 2],
        "bgra8; tiff compressed ": [0, 1, 2, 0],
        "mono16; tiff compressed ": [1],
        "rgba16; png compressed bgra16": [0, 1, 2, 0],
        "bgr8; png compressed rgb8": [2, 1, 0],
        "16UC1; png compressed ": [1],
        "16UC3; tif compressed": [0, 1, 2],
        "bayer_rggb8; png compressed mono8": [1],
        **{codec: [0, 1, 2] for codec in ("bmp", "dib", "ppm", "sr", "ras", "tif", "tiff")},
    }.items(),
)
def test_compressed_format_determines_the_channel_order(format, order):
    pixels = BGR[..., order].astype(np.uint16) * 257 if "16" in format else BGR[..., order]
    message = build_compressed(format, pixels, "." + format.split("; ")[-1].split()[0])
    assert np.array_equal(decode_image(message), BGR[..., [1, 1, 1]] if order == [1] else BGR)


def test_zstd_transport_decodes_color_and_depth():
    assert np.array_equal(decode_image(build_zstd(build_raw(BGR[..., ::-1], "rgb8", 5))), BGR)
    assert np.array_equal(decode_depth(build_zstd(build_raw(DEPTH, "16UC1", 0, True))), DEPTH)


def test_zstd_transport_decompresses_no_more_than_the_image():
    message = build_zstd(build_raw(BGR, "bgr8", data=bytes(20_000_000)))
    tracemalloc.start()
    assert not decode_image(message).any()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("encoding", ["mono16", "16UC1", "bgr16", "bayer_rggb16"])
def test_significant_bits_are_scaled_to_8_despite_a_hot_pixel(encoding, bits):
    source = BGR if encoding == "bgr16" else BGR[..., 0]
    expected = decode_image(build_raw(source, encoding.replace("16", "8")))
    pixels = source.astype(np.uint16) << (bits - 8)
    pixels[4, 4] = 65535
    for message in (build_raw(pixels, encoding), build_compressed(f"{encoding}; png compressed ", pixels)):
        assert np.abs(decode_image(message).astype(int) - expected)[8:].max() <= 1


def test_png_and_jpeg_decode_to_bgr():
    for format in ("png", "rgb8; png compressed bgr8"):
        assert np.array_equal(decode_image(build_compressed(format, BGR)), BGR)
    uniform_image = np.full((*SHAPE, 3), RED, np.uint8)
    assert np.abs(decode_image(build_compressed("jpeg", uniform_image, ".jpg")) - np.array(RED)).max() <= 2


@pytest.mark.parametrize("is_bigendian", [False, True])
def test_raw_depth_keeps_values_and_dtype(is_bigendian):
    meters = np.where(DEPTH, DEPTH / 1000, np.inf).astype(np.float32)
    for pixels, encoding in ((DEPTH, "16UC1"), (meters, "32FC1")):
        depth = decode_depth(build_raw(pixels, encoding, 3, is_bigendian))
        assert np.array_equal(depth, pixels) and depth.dtype == pixels.dtype and depth.flags.c_contiguous


def test_png_depth_decodes_millimeters_and_inverse_depth():
    message = build_compressed("16UC1; compressedDepth png", DEPTH, header=bytes(12))
    assert np.array_equal(decode_depth(message), DEPTH)
    header = struct.pack("<iff", 0, 10100, -1009)
    depth = decode_depth(build_compressed("32FC1; compressedDepth", DEPTH, header=header))
    assert depth.dtype == np.float32
    np.testing.assert_allclose(depth, np.where(DEPTH, 10100 / (DEPTH + 1009.0), np.nan), rtol=1e-6)


def test_rvl_depth_decodes_and_rejects_truncation():
    # 2 zeros; 2 values, +9 (18 = 0o22) and -1 (1); then 1020 (0o1774) zeros and no more values.
    code = struct.pack("<IIII", 32, 32, 0x22A21CFF, 0x10000000)
    message = SimpleNamespace(format="16UC1; compressedDepth rvl", data=bytes(12) + code)
    assert decode_depth(message).ravel().tolist() == [0, 0, 9, 8] + [0] * 1020
    message.data = message.data[:-4]
    with pytest.raises(InputError, match="truncated"):
        decode_depth(message)


JPEG = build_compressed("jpeg", BGR, ".jpg").data
HOLED_WALL = np.where(BGR[..., 0] < 10, 0, 2000).astype(np.uint16)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (build_raw(BGR, "bgr8", width=0, height=0), "0x0"),
        (build_raw(BGR[:1, :1], "bgr8"), "1x1"),
        (build_raw(BGR, "bgr8", width=100_000, height=100_000), "100000x100000"),
        (build_raw(BGR, "bgr8", height=49), "truncated"),
        (build_raw(BGR, "bgr8", step=64), "step"),
        (build_raw(BGR, "hsv8"), "unknown encoding 'hsv8'"),
        (build_raw(HOLED_WALL, "16UC1"), "content of a depth image"),
        (build_raw(HOLED_WALL.clip(2000), "16UC1", header=SimpleNamespace(frame_id="depth")), "depth image"),
        (build_raw(DEPTH.astype(np.float32), "32FC1"), "depth encoding"),
        (build_raw(BGR[..., 0], "nv24"), "truncated"),
        (SimpleNamespace(format="zstd", data=b""), "empty"),
        (build_zstd(build_raw(BGR, "bgr8", step=2**32 - 1)), "step is 4294967295"),
        (build_zstd(build_raw(BGR, "bgr8", height=2**32 - 1)), "8192"),
        (SimpleNamespace(format="zstd", data=build_zstd(build_raw(BGR, "bgr8")).data[:-99]), "truncated"),
        (build_raw(BGR[:, :63, :2], "yuyv"), "even"),
        (SimpleNamespace(format="jpeg", data=b""), "empty"),
        (SimpleNamespace(format="h264", data=bytes(100)), "neither JPEG nor PNG"),
        (SimpleNamespace(format="jpeg", data=JPEG[: len(JPEG) // 2]), "truncated"),
        (SimpleNamespace(format="jpeg", data=JPEG.replace(b"\x00\x30\x00\x40", b"\xea\x60" * 2, 1)), "8192"),
    ],
)
def test_invalid_image_error_gives_the_cause(message, cause):
    with pytest.raises(InputError, match=cause):
        decode_image(message)


def test_color_image_is_rejected_as_depth():
    for message in (build_raw(BGR, "bgr8"), build_compressed("png", BGR)):
        with pytest.raises(InputError, match="depth image"):
            decode_depth(message)
