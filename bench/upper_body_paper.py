"""The paper's comparison: independent trackers, the DBN without occlusion nodes, and the full DBN.

Each runs with proposals throughout and with those of the first frame only. Errors are means over all frames,
found or not, as in the paper's table 1.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from upper_body_clips import DEPTH_SEQUENCES, ClipLoader, PreparedClip, create_parser, print_table, run_stage

from symtrack_ros import config
from symtrack_ros.arrays import Array, to_readonly
from symtrack_ros.bodies.model import WHOLE_BODY
from symtrack_ros.dbn.selection import MARGINAL, build_candidate_table
from symtrack_ros.depth.rig import DepthRig
from symtrack_ros.depth.sampler import CONFIDENCE, DEPTH, DepthPrior, DepthQuery
from symtrack_ros.skeleton import SKELETONS, UPPER_JOINTS
from symtrack_ros.templates.tracking import TemplateSearch, track_templates
from symtrack_ros.upper_body.stage import UpperBodyStage

PARTS = {"head": [0], "torso": [2, 3], "arms": [4, 5], "forearms": [6, 7]}  # by their ends


def run_independent_trackers(clip: PreparedClip, settings: config.Settings) -> Iterator[tuple[Array, Array]]:
    """Each point tracks its own template, takes its own disparity and jumps to its best candidate."""
    rig, sites, count = DepthRig(), WHOLE_BODY.point_sites, len(WHOLE_BODY.points)
    points, scale, depths = np.full((count, 2), np.nan), 0.0, None
    for index, (previous, frame) in enumerate(zip(clip.frames, clip.frames[1:], strict=False)):
        if index < len(clip.proposals) and (proposals := clip.proposals[index]).people:
            skeleton = SKELETONS[proposals.skeleton]
            table = build_candidate_table(proposals.people[0], skeleton, proposals.width, WHOLE_BODY)
            rows = table.rows[WHOLE_BODY.symmetry.sources]
            points, scale = rows[np.arange(count), rows[..., MARGINAL].argmax(axis=1), :2], table.scale
        images = to_readonly(previous.image), to_readonly(frame.image)
        search = TemplateSearch(scale, settings.upper_body.template_cell)
        points = points + track_templates(images, points, points, sites, search, settings.upper_body).shifts
        sampler = rig.create_sampler(frame, settings.upper_body)
        assert sampler
        nominal = np.full(count, sampler.camera.focal_length / scale)
        prior = DepthPrior(
            nominal, nominal / 3, WHOLE_BODY.occlusion.skin_offsets[:count], np.zeros((count, 2))
        )
        readings = sampler.measure_depths(
            DepthQuery(np.stack([points, 0 * points]), scale, sites, prior), settings.upper_body
        )
        depths = np.where(
            readings[:, CONFIDENCE] > 0, readings[:, DEPTH], nominal if depths is None else depths
        )
        rays = np.column_stack([sampler.camera.unproject_pixels(points), np.ones(count)])
        locations = WHOLE_BODY.visibility.joint_locations[: len(UPPER_JOINTS)]
        yield locations @ points, locations @ (rays * depths[:, None])


def run_dbn(clip: PreparedClip, settings: config.Settings) -> Iterator[tuple[Array, Array]]:
    for result in list(run_stage(UpperBodyStage(settings), clip))[1:]:
        yield result.people[0].xy, result.people[0].xyz


def compute_rows(clips: list[PreparedClip], settings: config.Settings) -> Iterator[list[object]]:
    no_expiry = config.override_settings(settings, {"upper_body.expiry": 3600, "upper_body.max_spread": 10})
    systems = {
        "independent trackers": (run_independent_trackers, no_expiry),
        "DBN without occlusion nodes": (
            run_dbn,
            config.override_settings(no_expiry, {"upper_body.occlusion_nodes": False}),
        ),
        "full DBN": (run_dbn, no_expiry),
    }
    for when, kept in (("first frame", 1), ("every frame", None)):
        for name, (system, chosen) in systems.items():
            errors = np.hstack(
                [_compute_errors(c, system(replace(c, proposals=c.proposals[:kept]), chosen)) for c in clips]
            )
            pixels, metres = ([float(np.nanmean(e[:, ends])) for ends in PARTS.values()] for e in errors)
            yield [
                when,
                name,
                *(f"{px:.1f} px, {100 * m:.1f} cm" for px, m in zip(pixels, metres, strict=True)),
            ]


def _compute_errors(clip: PreparedClip, results: Iterator[tuple[Array, Array]]) -> Array:
    """(2, frames, 8) in px and in m."""
    truth = clip.labels.xy[1:, :8], clip.labels.xyz[1:, :8]
    return np.array(
        [np.linalg.norm(a - b, axis=-1) for a, b in zip(zip(*results, strict=True), truth, strict=True)]
    )


if __name__ == "__main__":
    options = create_parser(__doc__)
    options.add_argument(
        "sequences", nargs="*", default=DEPTH_SEQUENCES, help="those whose first frame finds the person"
    )
    arguments = options.parse_args()
    source = ClipLoader(arguments)
    chosen = [source.load_rendered(name, "stereo") for name in arguments.sequences]
    print_table(["proposals", "system", *PARTS], compute_rows(chosen, source.settings))
