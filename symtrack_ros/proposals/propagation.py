"""Each person's candidates in each frame, extended forward and backward by optical flow (section 3.4)."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from symtrack_ros.appearance.registry import load_springs
from symtrack_ros.config import Settings
from symtrack_ros.frames import Frame
from symtrack_ros.people.probability import estimate_probability
from symtrack_ros.people.track import Track
from symtrack_ros.proposals.background import BackgroundModel
from symtrack_ros.proposals.flow import FlowCrop, discount_scores, track_candidates
from symtrack_ros.proposals.selection import select_candidates
from symtrack_ros.results import EMPTY_SCORE, Candidates
from symtrack_ros.tree_model.candidate_pool import CandidatePool

MAX_AMENDED_FRAMES = 8


@dataclass(frozen=True)
class FrameCandidates:
    """One frame, with the candidates and the flow crop of each person by id."""

    frame: Frame
    people: dict[int, Candidates] = field(default_factory=dict)
    crops: dict[int, FlowCrop] = field(default_factory=dict)
    flow_only_ids: set[int] = field(default_factory=set)  # visible people without a model run in this frame

    def get_crop(self, track: Track) -> FlowCrop:
        if track.id not in self.crops:
            region = track.predict_region(max(self.frame.stamp, track.latest.stamp))
            self.crops[track.id] = FlowCrop(self.frame.image, region)
        return self.crops[track.id]


class CandidatePropagator:
    def __init__(self, settings: Settings, background: BackgroundModel) -> None:
        self.settings = settings
        self.history: deque[FrameCandidates] = deque(maxlen=max(1, min(settings.lag, MAX_AMENDED_FRAMES)))
        self._background = background
        self._springs = load_springs(settings)

    def propose_candidates(self, track: Track, current: FrameCandidates) -> list[Candidates]:
        """Add the candidates of `track` to `current`, and return the amendments of earlier frames."""
        settings, observed = self.settings.proposals, track.latest.stamp == current.frame.stamp
        previous = self.history[-1].people.get(track.id) if self.history else None
        if not (track.visible and (observed or previous)):
            self._store_candidates(track, current, self._predict_occluded_pool(track, current.frame.stamp))
            return []
        if not observed:
            self._store_candidates(track, current, self._propagate_pool(track, self.history[-1], current))
            current.flow_only_ids.add(track.id)
            return []
        pool = track.latest.pool
        if previous and settings.flow:
            flow_pool = self._propagate_pool(track, self.history[-1], current, settings.flow_cost)
            joints = self._springs.skeleton.joints
            track.update_flow_error(flow_pool.xy[joints, previous.marginal[joints].argmax(axis=1)])
            pool += flow_pool
        self._store_candidates(track, current, pool)
        return self._amend_history(track, current) if self.settings.lag else []

    def _amend_history(self, track: Track, later: FrameCandidates) -> list[Candidates]:
        """Propagate backward over the frames since the previous observation, or if none, into its frame."""
        settings = self.settings.proposals
        amendments: list[Candidates] = []
        tentative_pools = {item.stamp: item.pool for item in track.tentative_observations}
        for earlier in reversed(self.history):
            existing, flow_only = earlier.people.get(track.id), track.id in earlier.flow_only_ids
            tentative_pool = tentative_pools.get(earlier.frame.stamp)
            observed = existing is not None and existing.used.any() and not flow_only
            if (observed and amendments) or not (settings.flow or flow_only or tentative_pool):
                break
            pool = self._propagate_pool(track, later, earlier, 0.0 if flow_only else settings.flow_cost)
            if existing:
                pool += CandidatePool(existing.xy, existing.appearance, existing.visibility, existing.depth)
            if tentative_pool:
                pool += tentative_pool
            amendments.append(self._store_candidates(track, earlier, pool))
            if observed:
                break
            later = earlier
        return amendments

    def _propagate_pool(
        self, track: Track, source: FrameCandidates, target: FrameCandidates, cost: float = 0.0
    ) -> CandidatePool:
        """The candidates of `source` moved to `target`. Scores fall by `cost` and by the flow residual."""
        settings, candidates = self.settings.proposals, source.people[track.id]
        crops = source.get_crop(track), target.get_crop(track)
        xy, residual = track_candidates(candidates, *crops, self._springs.skeleton, settings.flow_margin)
        appearance, visibility = discount_scores(
            candidates.appearance, candidates.visibility, residual, cost, settings.flow_residual
        )
        return CandidatePool(xy, appearance, visibility, candidates.depth)

    def _store_candidates(self, track: Track, target: FrameCandidates, pool: CandidatePool) -> Candidates:
        """Select the best of `pool` as the candidates of `track` in `target`."""
        selected, subtree, marginal = select_candidates(
            pool, track.size, self._springs, self.settings.proposals
        )
        target.people[track.id] = Candidates(
            track.id,
            target.frame.stamp,
            float(np.float32(track.size)),  # the precision of the message field
            probability=estimate_probability(track),
            subtree=subtree,
            marginal=marginal,
            foreground=self._background.get_foreground_likelihood(selected.xy),
            **vars(selected),
        )
        return target.people[track.id]

    def _predict_occluded_pool(self, track: Track, stamp: int) -> CandidatePool:
        """A pool of EMPTY_SCORE slots whose locations are the predicted pose of a fully occluded person."""
        pool, _, marginal = select_candidates(
            track.latest.pool, track.size, self._springs, self.settings.proposals
        )
        pose = pool.xy[np.arange(len(pool.xy)), marginal.argmax(axis=1)] + track.predict_displacement(stamp)
        xy = np.broadcast_to(pose[:, None], pool.xy.shape)
        return CandidatePool(xy, np.full_like(pool.appearance, EMPTY_SCORE), 0 * pool.visibility, pool.depth)
