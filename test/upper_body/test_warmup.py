"""No kernel is compiled or loaded on a real frame. Other tests load them too, so this needs a new process."""

import gc
import os
import subprocess
import sys
from pathlib import Path

import synthetic_scene as scene
from numba.core.dispatcher import Dispatcher

from symtrack_ros.config import Settings
from symtrack_ros.upper_body.stage import UpperBodyStage


def count_signatures():
    kernels = [item for item in gc.get_objects() if issubclass(type(item), Dispatcher)]
    return {(kernel.__module__, kernel.__name__): len(kernel.signatures) for kernel in kernels}


def list_late_kernels():
    stage = UpperBodyStage(Settings())
    loaded = count_signatures()
    for mode in ("mono", "depth", "stereo"):
        stage.reset()
        scene.run_stage(stage, scene.compute_wiping_pose, [0, 1, 2, 8, 14, 30, 31], mode)
    return [name for name, count in count_signatures().items() if count != loaded.get(name, 0)]


def test_the_stage_loads_every_kernel_at_construction():
    search_path = os.pathsep.join([str(Path(scene.__file__).parent), *sys.path])
    output = subprocess.check_output(
        [sys.executable, __file__], env=os.environ | {"PYTHONPATH": search_path}, text=True, timeout=600
    )
    assert output == "[]\n"


if __name__ == "__main__":
    print(list_late_kernels())
