"""One frame of equation 6 for one person: predict, apply the measurements, apply the links."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn import (
    body_search,
    depth_update,
    filter_2d,
    filter_3d,
    links,
    motion,
    site_depths,
    stature,
)
from symtrack_ros.dbn.body_model import BodyModel
from symtrack_ros.dbn.filter_2d import Estimate2D, ImageUpdate
from symtrack_ros.dbn.filter_3d import Estimate3D, FrameMotion
from symtrack_ros.dbn.obstructed_sites import find_obstructed_sites
from symtrack_ros.dbn.selection import CandidateTable, select_candidates
from symtrack_ros.dbn.wrists import WristMeasurement, apply_wrists
from symtrack_ros.depth.sampler import DepthSampler
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.geometry.obstructions import Obstructions
from symtrack_ros.templates.tracking import TemplateFlow, TemplateSearch, track_templates


class PersonEstimate(NamedTuple):
    image: Estimate2D
    space: Estimate3D | None
    stature: float = math.nan  # m, a running mean; NaN without depth. An impossible one has no `space`.

    @property
    def depths(self) -> Array:
        """(P,) m at the model's stature, from any common origin."""
        space = self.space
        return space.belief.points[:, 2] / space.scale if space else self.image.proposed.relative_depths

    def has_sparse_depth(self, settings: UpperBodySettings) -> bool:
        """Return whether at most half of the visible sites have a depth."""
        measured_count = np.count_nonzero(self.space.surfaces.measured) if self.space else 0
        return bool(2 * measured_count <= np.count_nonzero(self.image.site_visibility > settings.clear_above))


class FilterStep(NamedTuple):
    """One person in one frame, with the image measurements that a replay can reuse."""

    tracked: PersonEstimate  # from the images alone
    corrected: PersonEstimate  # with the frame's proposals and skeletons, as far as they have arrived
    flow: TemplateFlow | None  # None in the person's first frame
    readings: Array | None  # from `site_depths.read_depths`


@dataclass
class FrameState:
    """One frame's inputs and, by person id, what is known of it so far."""

    stamp: int  # ns
    image: Array  # from `to_readonly`
    sampler: DepthSampler | None = None
    keeps_depth: bool = True  # False after a fault that invalidates the depths of earlier frames
    camera_motion: Array | None = None  # (4, 4) from the previous optical frame to this one
    obstructions: Obstructions | None = None
    candidates: dict[int, CandidateTable] | None = None  # None until the proposals arrive
    tracker_joints: dict[int, Array] = field(default_factory=dict)  # (14, 2) px, where their sides differ
    wrists: dict[int, list[WristMeasurement]] = field(default_factory=dict)  # from the hands
    target_pose: Array | None = None  # as in `Frame`
    steps: dict[int, FilterStep] = field(default_factory=dict)


@dataclass(frozen=True)
class BodyFilter:
    """The 2D and 3D filters of one `model`, run in lockstep."""

    model: BodyModel
    settings: UpperBodySettings

    def initialize_step(self, table: CandidateTable, frame: FrameState) -> FilterStep | None:
        """Start a person in `frame`. Returns None if `table` has no candidate."""
        image = filter_2d.initialize_estimate(
            frame.stamp, table, frame.image.shape, self.model, self.settings
        )
        if image is None:
            return None
        estimate = self._start_3d(PersonEstimate(image, None), frame.sampler, self.settings.link_time)
        return FilterStep(estimate, estimate, None, None)

    def advance_step(
        self, previous: PersonEstimate, previous_image: Array, frame: FrameState, replaced: FilterStep | None
    ) -> FilterStep:
        """Predict into `frame` (equation 7), and apply the templates, the links and the depths.

        In a replay, the measurements of the `replaced` step are reused unless a point has moved by `rematch`.
        """
        model, settings, (image, space, _) = self.model, self.settings, previous
        scale, origins = image.proposed.scale, image.belief.points
        elapsed = (frame.stamp - image.stamp) / NANOSECONDS
        images = previous_image, frame.image
        predicted = motion.predict_belief(image.belief, scale, elapsed, model, settings)
        expected = None
        if elapsed > settings.smooth_time:
            expected = body_search.find_body(images, image, predicted.points, elapsed, model, settings)
            predicted = motion.shift_prediction(predicted, expected - predicted.points, elapsed)
        if (
            replaced
            and replaced.flow
            and np.abs(replaced.flow.origins - origins).max() <= settings.rematch * scale
        ):
            flow, readings = replaced.flow, replaced.readings
        else:
            search, readings = TemplateSearch(scale, settings.template_cell), None
            flow = track_templates(images, origins, predicted.points, model.point_sites, search, settings)
        update = ImageUpdate(frame.stamp, frame.image.shape, predicted, flow, previous.depths)
        image, measured = filter_2d.apply_flow(image, update, model, settings)
        if (
            space
            and frame.keeps_depth
            and frame.stamp - space.depth_stamp <= settings.depth_expiry * NANOSECONDS
        ):
            frame_motion = FrameMotion(elapsed, origins, measured, expected, frame.camera_motion)
            space = filter_3d.apply_flow(space, frame_motion, model, settings)
        else:
            space = None
        if frame.obstructions:
            obstructed = find_obstructed_sites(image, space, frame.obstructions, model)
            image = filter_2d.apply_occluders(image, previous.image, obstructed, model)
        estimate = PersonEstimate(image, space, previous.stature if frame.sampler or space else math.nan)
        estimate, readings = self._apply_depth(estimate, frame.sampler, readings, elapsed)
        if estimate.space:
            image = filter_2d.apply_occluders(image, previous.image, estimate.space.surfaces.occluded, model)
            estimate = PersonEstimate(image, *estimate[1:])
        return FilterStep(estimate, estimate, flow, readings)

    def correct_step(
        self,
        step: FilterStep,
        table: CandidateTable | None,
        frame: FrameState,
        tracker_joints: Array | None,
        has_tracker: bool,
    ) -> FilterStep:
        """Apply the candidates in `table`, and take the sides from `tracker_joints`.

        Unless the person `has_tracker`, proposals that stay mirrored for `mirror_time` swap the sides.
        """
        model, settings, estimate = self.model, self.settings, step.tracked
        if table and step.flow:
            image, space, _ = estimate
            age = (
                image.stamp - table.stamp
            ) / NANOSECONDS  # not 0 if the filter skipped the candidates' frame
            selected = select_candidates(table, image.belief, age, settings.mirror_cost, model, settings)
            space = space and filter_3d.apply_candidates(space, image, selected, model, settings)
            estimate = PersonEstimate(
                filter_2d.apply_candidates(image, selected, table.scale, settings), space, estimate.stature
            )
            if not space:
                estimate = self._start_3d(
                    estimate, frame.sampler, (image.stamp - image.proposed.stamp) / NANOSECONDS
                )
        if (
            not has_tracker
            and (is_due := estimate.image.proposed.mirrored_times > settings.mirror_time).any()
        ):
            estimate = self._permute_points(
                estimate, np.where(is_due, model.symmetry.twins, np.arange(len(is_due)))
            )
        if tracker_joints is not None:
            order = filter_2d.find_side_permutation(estimate.image, tracker_joints, model, settings)
            estimate = estimate if order is None else self._permute_points(estimate, order)
        return FilterStep(step.tracked, estimate, step.flow, step.readings)

    def correct_wrists(self, step: FilterStep, wrists: list[WristMeasurement]) -> FilterStep:
        """Apply `wrists` to the result of `correct_step`."""
        image, space, height = step.corrected
        image = image._replace(belief=apply_wrists(image.belief, wrists, image.proposed.scale))
        space = space and space._replace(belief=apply_wrists(space.belief, wrists, 1.0))
        return step._replace(corrected=PersonEstimate(image, space, height))

    def _start_3d(
        self, estimate: PersonEstimate, sampler: DepthSampler | None, elapsed: float
    ) -> PersonEstimate:
        """Only in a frame with proposals: templates that have lost the person would measure the wall."""
        model, settings, (image, _, height) = self.model, self.settings, estimate
        if not (sampler and (trunk := stature.measure_trunk(image, sampler, model, settings))):
            return estimate
        space = stature.initialize_estimate(image, trunk, sampler, model, settings)
        estimate = PersonEstimate(image, space, stature.update_stature(height, trunk.stature, elapsed))
        return self._apply_depth(estimate, sampler, None, elapsed)[0]

    def _apply_depth(
        self, estimate: PersonEstimate, sampler: DepthSampler | None, readings: Array | None, elapsed: float
    ) -> tuple[PersonEstimate, Array | None]:
        """Apply `readings` (read anew if None) and the 3D links. An impossible stature ends the 3D filter."""
        model, settings, (image, space, height) = self.model, self.settings, estimate
        if sampler and space:
            if readings is None:
                readings = site_depths.read_depths(space, image, sampler, model, settings)
            space = depth_update.apply_depths(space, image, sampler, readings, model, settings)
            if space.depth_stamp == image.stamp:
                height = stature.update_stature(height, stature.compute_stature(space, image, model), elapsed)
        if not (space and stature.is_possible_stature(height)):
            return PersonEstimate(image, None, height), None
        scale = filter_3d.compute_model_scale(height, model)
        belief = links.apply_links(space.belief, scale, elapsed, model, settings)
        return PersonEstimate(image, Estimate3D(belief, scale, *space[2:]), height), readings

    def _permute_points(self, estimate: PersonEstimate, order: Array) -> PersonEstimate:
        image, space, height = estimate
        space = space and filter_3d.permute_points(space, order)
        return PersonEstimate(filter_2d.permute_points(image, order, self.model), space, height)
