"""With the weights present, neither this package nor OpenVINO's telemetry accesses the network."""

import os
import subprocess
import sys

import cv2
import numpy as np

from symtrack_ros.appearance.blazepose.weights import fetch_weights
from symtrack_ros.config import Settings

# Telemetry sends from a thread or a forked child, and suppresses errors, so every attempt is logged.
AUDITED_PROGRAM = """
import sys

def block_network(event, arguments, log_path=sys.argv.pop(1)):
    is_network = event.startswith(("socket.", "urllib.")) and event != "socket.gethostname"
    if is_network or event in ("os.fork", "subprocess.Popen"):
        with open(log_path, "a") as file:
            print(event, arguments, file=file)
        raise OSError("blocked")

sys.addaudithook(block_network)
from symtrack_ros.cli.main import main
status = main()
assert "openvino" in sys.modules and not sys.modules.get("openvino_telemetry")
sys.exit(status)
"""


def test_tracking_opens_no_socket(tmp_path):
    model_directory = fetch_weights(Settings()).parent
    for index in range(3):
        cv2.imwrite(
            str(tmp_path / f"{index}.png"),
            np.random.default_rng(index).integers(256, size=(64, 64, 3), dtype=np.uint8),
        )
    log_path, output_path = tmp_path / "attempts.txt", tmp_path / "out.jsonl"
    # Telemetry disables itself in CI, and after an opt-out in HOME: remove both conditions.
    environment = {
        name: value for name, value in os.environ.items() if name not in ("CI", "TF_BUILD", "JENKINS_URL")
    }
    arguments = [log_path, "track", tmp_path, "--out", output_path, "--set", f"model_dir={model_directory}"]
    subprocess.run(
        [sys.executable, "-c", AUDITED_PROGRAM, *arguments],
        env=environment | {"HOME": str(tmp_path)},
        check=True,
    )
    assert not log_path.exists(), log_path.read_text()
    assert len(output_path.read_text().splitlines()) == 3
