"""Converts a TFLite network to ONNX once, with its adapter and only the required outputs."""

import hashlib
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import onnx

from symtrack_ros.errors import InputError
from symtrack_ros.inference.download import save_file
from symtrack_ros.inference.graph import build_model, ov, simplify_model
from symtrack_ros.inference.spec import NetworkSpec


def prepare_onnx_file(spec: NetworkSpec) -> Path:
    """Return the converted file, which is kept beside `spec.path`."""
    adapter = spec.adapter.read_bytes() if spec.adapter else b""
    digest = hashlib.sha256(repr(spec.outputs).encode() + adapter).hexdigest()
    path = spec.path.with_suffix(f".{digest[:12]}.onnx")
    if not path.exists():
        if not find_spec("onnxifier"):
            raise InputError(
                f"ONNX Runtime needs {path}: `pip install onnxifier` to convert it (Python 3.12 or newer), "
                "or copy it from a machine that has run `python -m symtrack_ros.prepare runtime=onnxruntime`"
            )
        save_file(_convert_network(spec).SerializeToString(), path)
    return path


def _convert_network(spec: NetworkSpec) -> onnx.ModelProto:
    """The converter runs in its own process, because importing it reconfigures logging."""
    model = build_model(spec)
    simplify_model(model)
    for index, result in enumerate(model.get_results()):  # the converter does not keep their order
        result.set_friendly_name(f"output_{index:02}")
    with tempfile.TemporaryDirectory() as directory:
        source, target = Path(directory, "model.xml"), Path(directory, "model.onnx")
        ov.save_model(model, source, compress_to_fp16=False)
        process = subprocess.run(
            [sys.executable, "-m", "onnxifier", source, target], capture_output=True, text=True
        )
        if process.returncode:
            cause = process.stderr.strip().rpartition("\n")[2]
            raise InputError(f"onnxifier cannot convert {spec.path}: {cause}")
        converted = onnx.load(target)
    converted.graph.output.sort(key=lambda output: output.name)
    return converted
