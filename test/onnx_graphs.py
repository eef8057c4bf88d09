"""Builds ONNX files with the interfaces of published pose networks and detectors."""

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")

PERSON_COLOR = (40, 80, 200)  # BGR: what the detectors find
# That color as the input of each family, from the preprocessing of their own exporters.
EXPECTED_INPUTS = {
    "yolo": np.array([200, 80, 40]) / 255,
    "yolox": np.array([40, 80, 200]),
    "rtmdet": (np.array([40, 80, 200]) - (103.53, 116.28, 123.675)) / (57.375, 57.12, 58.395),
}


def write_graph(path, signature, body, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 13]> g {signature} {{ {body} }}')
    for name, value in constants.items():
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, path, format="protobuf")
    return str(path)


def write_simcc_network(heat_map_path, path):
    """Append RTMPose's interface to a 64x48 heat-map network: two bins per pixel, and x before y."""
    model = onnx.version_converter.convert_version(onnx.load(heat_map_path), 13)
    graph, make_node = model.graph, onnx.helper.make_node
    heat_maps = graph.output.pop().name
    for name, reduced_axis, cell_count in (("simcc_x", 2, 48), ("simcc_y", 3, 64)):
        offsets = np.arange(8 * cell_count) / 8 - np.arange(cell_count)[:, None]
        weights = np.exp(-(offsets**2) / 0.5)
        graph.initializer.append(
            onnx.numpy_helper.from_array(np.float32(weights / weights.sum(0)), f"{name}_w")
        )
        graph.node.append(
            make_node("ReduceMax", [heat_maps], [f"{name}_max"], axes=[reduced_axis], keepdims=0)
        )
        graph.node.append(make_node("MatMul", [f"{name}_max", f"{name}_w"], [name]))
        graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    onnx.save(model, path)
    return str(path)


def write_detector(path, layout, size=(320, 256)):
    """Write a graph that finds the rectangle of PERSON_COLOR with score 0.8, and a better box of class 1."""
    width, height = size
    cells = [(x, y, s) for s in (8, 16, 32) for y in range(height // s) for x in range(width // s)]
    family = layout.partition("_")[0]
    # Row 0 is `values @ weights + template[0]`, for the values x0, y0, x1, y1, score and log(w), log(h).
    to_center = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])
    row_count, column_count = {
        "yolox_raw": (len(cells), 85),
        "yolox_decoded": (len(cells), 85),
        "yolo_5": (3 * len(cells), 85),
        "yolo_8": (len(cells), 84),
        "yolo_10": (300, 6),
    }.get(layout, (100, 5))
    weights, template, row = np.zeros((7, column_count)), np.zeros((row_count, column_count)), 45
    weights[:4, :4], weights[4, 4] = np.eye(4) if column_count < 7 else to_center, 1
    template[0, :5] = 10, 10, 30, 30, 0.95
    if column_count == 85:
        template[0, 6] = template[row, 5] = 1
    elif column_count > 5:
        template[0, 4:6] = (0, 0.95) if layout == "yolo_8" else (0.95, 1)
    if layout == "yolox_decoded":
        template[row + 1 :, :2] = [((x + 0.5) * s, (y + 0.5) * s) for x, y, s in cells[row + 1 :]]
    if layout == "yolox_raw":
        x, y, stride = cells[row]
        weights[:4, :2], weights[:4, 2:4], weights[5:, 2:4] = to_center[:, :2] / stride, 0, np.eye(2)
        template[0, :4], template[row, :4] = 0, (-x, -y, -np.log(stride), -np.log(stride))
    is_labeled, is_focused = column_count == 5, family == "yolox"
    outputs = "float[1,?,?] dets" + (", int64[1,?] labels" if is_labeled else "")
    body = f"""
        difference = Sub(images, color)
        magnitude = Abs(difference)
        error = ReduceMax<axes = [1], keepdims = 0>(magnitude)
        is_person = Less(error, tolerance)
        mask = Cast<to = 1>(is_person)
        columns = ReduceMax<axes = [1], keepdims = 0>(mask)
        rows = ReduceMax<axes = [2], keepdims = 0>(mask)
        first_column = ArgMax<axis = 1>(columns)
        first_row = ArgMax<axis = 1>(rows)
        first = Concat<axis = 1>(first_column, first_row)
        low = Cast<to = 1>(first)
        w = ReduceSum(columns)
        h = ReduceSum(rows)
        extent = Concat<axis = 1>(w, h)
        high = Add(low, extent)
        positive_extent = Max(extent, one)
        log_extent = Log(positive_extent)
        stacked = SpaceToDepth<blocksize = {2 if is_focused else 1}>(images)
        stem = Conv(stacked, kernel)
        zero = ReduceMax<keepdims = 0>(stem)
        found = ReduceMax(rows)
        confidence = Mul(found, peak)
        score = Add(confidence, zero)
        values = Concat<axis = 1>(low, high, score, log_extent)
        encoded = MatMul(values, weights)
        placed = Mul(selector, encoded)
        table = Add(placed, template)
        dets = Transpose<perm = {[0, 2, 1] if layout == "yolo_8" else [0, 1, 2]}>(table)
        {"labels = Identity(classes)" if is_labeled else ""}
    """
    color = np.float32(EXPECTED_INPUTS[family]).reshape(1, 3, 1, 1)
    return write_graph(
        path,
        f"(float[1,3,{height},{width}] images) => ({outputs})",
        body,
        color=color,
        tolerance=0.1 * np.ptp(color),
        one=1.0,
        peak=0.8,
        kernel=np.zeros((1, 12 if is_focused else 3, 1, 1)),
        weights=weights,
        selector=np.eye(row_count)[None, :, row : row + 1],
        template=template[None],
        classes=np.eye(1, row_count, dtype=np.int64),
    )
