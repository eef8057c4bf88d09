"""The DBN on body models other than the package's own."""

from dataclasses import replace

import numpy as np
import pytest
import synthetic_scene as scene

from symtrack_ros.arrays import to_readonly
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn.anatomy import Link, OcclusionNode, OutputJoint, Part, Point, Site
from symtrack_ros.dbn.body_model import BodyModel
from symtrack_ros.dbn.history import FilterHistory
from symtrack_ros.dbn.output import compute_joints
from symtrack_ros.dbn.step import BodyFilter, FrameState
from symtrack_ros.depth.rig import DepthRig
from symtrack_ros.results import DepthSource, Person, Skeletons
from symtrack_ros.skeleton import BODY14, JOINTS

SETTINGS = UpperBodySettings()
POSE = scene.build_pose(position=(0, -0.5, 2.2))
LEG_DISCS = [(POSE[joint], 0.07, 0.06) for joint in range(8, 14)]
MODELS = {
    "whole body": (JOINTS, ("left_wrist", "right_wrist", "left_elbow")),
    "head and one arm": (("head", "neck", "right_shoulder", "right_elbow", "right_wrist"), ()),
}


def get_skin_offset(name):
    """Return the m by which the synthetic scene's surface is in front of the joint `name`."""
    return 0.11 if name.endswith(("head", "neck", "hip")) else 0.06


def build_model(names, occluders):
    """Return a model with a point at each of the joints `names`, and a part from each to its parent."""
    location = dict(zip(names, np.eye(len(names)), strict=True))
    parent = {name: dict(BODY14.tree)[name] or "neck" for name in names}
    lengths = {
        name: np.linalg.norm(POSE[JOINTS.index(name)] - POSE[JOINTS.index(parent[name])])
        for name in names[1:]
    }
    is_limb = {name: name.endswith(("elbow", "wrist", "knee", "ankle")) for name in names}
    pairs = tuple((name, name.replace("left", "right")) for name in names if name.startswith("left"))
    return BodyModel(
        stature=1.7,
        trunk=location["neck"],
        points=tuple(Point(name, location[parent[name]], is_limb[name]) for name in names),
        parts=tuple(
            Part(name, length, None, (location[name], location[parent[name]]), 0.04)
            for name, length in lengths.items()
        ),
        links=tuple(Link(location[name] - location[parent[name]], name) for name in lengths),
        symmetric_points=(pairs,),
        symmetric_parts=pairs,
        sites=tuple(
            Site(
                location[name],
                (location[name], location[parent[name]]),
                0.05,
                get_skin_offset(name),
                names,
                not is_limb[name],
            )
            for name in names
        ),
        joints=tuple(OutputJoint(location[name], site) for site, name in enumerate(names)),
        occlusion_nodes=tuple(OcclusionNode(name, name) for name in occluders),
    )


def run_filter(model, mode, tracker_pose=None):
    """Return the joints in the last of 15 frames of POSE. The tracker, if any, reports `tracker_pose`."""
    history, rig, body_filter = FilterHistory(), DepthRig(), BodyFilter(model, SETTINGS)
    for index in range(15):
        frame = scene.render_frame(index, POSE, mode, LEG_DISCS)
        state = FrameState(frame.stamp, to_readonly(frame.image), rig.create_sampler(frame, SETTINGS))
        history.append_frame(state, body_filter)
        history.apply_proposals(
            scene.build_proposals(index, scene.build_candidates(index, POSE)), 1, body_filter
        )
        if tracker_pose is not None:
            person = Person(1, scene.project_points(tracker_pose), *np.zeros((4, 14)))
            history.apply_tracker_sides(Skeletons(frame.stamp, (person,)), body_filter)
    return compute_joints(1, state.steps[1].corrected, model, SETTINGS)


@pytest.mark.parametrize("mode", ["stereo", "depth"])
@pytest.mark.parametrize("name", MODELS)
def test_another_model_is_filtered_in_2d_and_3d(name, mode):
    truth = POSE[[JOINTS.index(joint) for joint in MODELS[name][0]]]
    joints = run_filter(build_model(*MODELS[name]), mode)
    assert np.linalg.norm(joints.xy - scene.project_points(truth), axis=1).max() < 3
    assert np.linalg.norm(joints.xyz - truth, axis=1).mean() < 0.03
    assert (np.linalg.eigvalsh(joints.covariance) > 0).all()
    assert (joints.depth_source != DepthSource.ABSENT).all()


def test_the_tracker_swaps_every_symmetric_pair_of_the_model():
    joints = run_filter(build_model(*MODELS["whole body"]), "mono", tracker_pose=POSE[BODY14.twins])
    assert np.linalg.norm(joints.xy - scene.project_points(POSE[BODY14.twins]), axis=1).max() < 3


def test_a_model_whose_first_sites_are_not_its_points_is_rejected():
    model = build_model(*MODELS["head and one arm"])
    with pytest.raises(ValueError, match="first 5 sites"):
        replace(model, sites=model.sites[::-1])
