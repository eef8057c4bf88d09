"""Selects the appearance model that `settings.appearance` names.

Implementations are imported on demand, because OpenVINO is slow to import and the tracker does not need it.
"""

from symtrack_ros.appearance.model import AppearanceModel
from symtrack_ros.appearance.springs import build_springs
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.tree_model.springs import Springs


def load_model(settings: Settings) -> AppearanceModel:
    if settings.pose_model and settings.appearance != "onnx":
        raise InputError(f"setting pose_model requires appearance=onnx, but that is {settings.appearance}")
    if settings.appearance == "hog":
        from symtrack_ros.appearance.hog import model_file
        from symtrack_ros.appearance.hog.detector import HogAppearanceModel

        if settings.detector_model:
            raise InputError("setting detector_model requires a network, but appearance is hog")
        return HogAppearanceModel(
            model_file.load_configured_model(settings), settings.people.detection_threshold
        )
    if settings.appearance == "onnx":
        from symtrack_ros.appearance.onnx.model import OnnxPose

        return OnnxPose(settings)
    from symtrack_ros.appearance.blazepose.cascade import HeavyBlazePose
    from symtrack_ros.appearance.blazepose.model import BlazePose
    from symtrack_ros.appearance.blazepose.variants import HEAVY, VARIANTS

    variant = VARIANTS[settings.appearance]
    return HeavyBlazePose(settings) if variant is HEAVY else BlazePose(settings, variant)


def load_springs(settings: Settings) -> Springs:
    """Return the model's pairwise term, without loading a network."""
    if settings.appearance == "hog":
        from symtrack_ros.appearance.hog import model_file

        return model_file.load_configured_model(settings).springs
    return build_springs(settings)


def get_provenance(settings: Settings) -> dict[str, object]:
    """Return the precision and the weights' digests, which affect results as the settings do."""
    from symtrack_ros.appearance.hands import weights as hand_weights

    digests = dict(hand_weights.SHA256 if settings.hands.enabled else {})
    if settings.appearance == "hog":
        from symtrack_ros.appearance.hog import model_file

        return {"precision": "f32", "weights": model_file.compute_digests(settings) | digests}
    from symtrack_ros.appearance.blazepose.variants import list_variants
    from symtrack_ros.appearance.detectors import ssd
    from symtrack_ros.inference import network
    from symtrack_ros.inference.weights import compute_digest

    files = {"pose_model": settings.pose_model, "detector_model": settings.detector_model}
    files["onnx.scores"] = settings.onnx.scores if settings.appearance == "onnx" else ""
    digests |= {setting: compute_digest(setting, name) for setting, name in files.items() if name}
    digests |= {} if settings.detector_model else ssd.SHA256
    digests |= {variant.file_name: variant.sha256 for variant in list_variants(settings.appearance)}
    return {"precision": network.resolve_precision(settings), "weights": digests}
