"""The proposal stage: from images to the part candidates of every tracked person."""

import cv2
import numpy as np

from symtrack_ros.appearance import registry
from symtrack_ros.appearance.model import AppearanceModel
from symtrack_ros.config import Settings
from symtrack_ros.frames import MIN_SIDE, NANOSECONDS, Frame, check_image_size
from symtrack_ros.geometry.obstructions import ObstructionSource
from symtrack_ros.geometry.regions import Region
from symtrack_ros.people.pictures import FrameLookup
from symtrack_ros.people.timed_observation import TimedObservation
from symtrack_ros.people.track import Track
from symtrack_ros.people.track_manager import TrackManager
from symtrack_ros.proposals.background import BackgroundModel
from symtrack_ros.proposals.exposure import ExposureNormalizer
from symtrack_ros.proposals.propagation import CandidatePropagator, FrameCandidates
from symtrack_ros.results import Proposals, Status
from symtrack_ros.results.status import LOST_REASON, get_lost_status
from symtrack_ros.streams.image_health import ImageHealthMonitor

MAX_FLOW_INTERVAL = NANOSECONDS // 2  # ns between frames, beyond which no candidates are propagated


class ProposalStage:
    def __init__(self, settings: Settings, first_id: int = 1, model: AppearanceModel | None = None) -> None:
        """`model` replaces the one that `settings.appearance` names."""
        self.settings = settings
        self._model = model or registry.load_model(settings)
        self._obstructions = ObstructionSource(settings.ignore_mask)
        cv2.setNumThreads(1)  # on crops this small, OpenCV's thread pool spins for longer than it computes
        self.reset(first_id)
        self._warm_up_kernels()
        self.reset()

    def reset(self, first_id: int | None = None) -> None:
        """Delete all tracks. Their ids are not reused, unless `first_id` restarts the numbering."""
        next_id = first_id or self._track_manager.next_id
        self._track_manager: TrackManager = TrackManager(self._model, self.settings, next_id)
        self._background = BackgroundModel()
        self._propagator = CandidatePropagator(self.settings, self._background)
        self._health_monitor = ImageHealthMonitor()
        self._exposure_normalizer = ExposureNormalizer()
        self._image_shape: tuple[int, ...] | None = None

    def update(self, frame: Frame, find_frame: FrameLookup | None = None) -> Proposals:
        """`find_frame` is for 3D input that arrives after its image. By default `frame` must hold it."""
        height, width = frame.image.shape[:2]
        check_image_size(width, height)
        if self._image_shape not in (None, frame.image.shape):
            self.reset()
        self._image_shape = frame.image.shape
        header = frame.stamp, width, height, self._model.skeleton.name
        manager, propagator = self._track_manager, self._propagator
        if fault := self._health_monitor.detect_fault(frame) or self._obstructions.mask.detect_fault(
            frame.image
        ):
            manager.mark_all_lost()
            propagator.history.clear()
            return Proposals(*header, status=Status.BLIND, frame_id=frame.frame_id, reason=fault)
        find_frame = find_frame or {frame.stamp: frame}.get
        frame = self._obstructions.mask.erase_pixels(self._exposure_normalizer.normalize_frame(frame))
        manager.settings = propagator.settings = self.settings
        if propagator.history and frame.stamp - propagator.history[-1].frame.stamp > MAX_FLOW_INTERVAL:
            propagator.history.clear()
        self._update_background(frame)
        obstructions = self._obstructions.build_obstructions(frame, self.settings.upper_body)
        manager.update(frame, find_frame, self._health_monitor.repeat_count > 0, obstructions)
        current, amendments = FrameCandidates(frame), []
        for track in manager.get_active_tracks(frame.stamp):
            track_amendments = propagator.propose_candidates(track, current)
            amendments += [] if track.id in manager.successor_ids else track_amendments
            track.tentative_observations.clear()
        propagator.history.append(current)
        status = Status.CROWDED if manager.is_crowded(frame.stamp) else Status.OK
        people, reason = tuple(current.people.values()), ""
        if manager.lost_people:
            status, reason = status | get_lost_status(len(people)), LOST_REASON
        return Proposals(*header, people, tuple(amendments), status, frame.frame_id, reason)

    def _update_background(self, frame: Frame) -> None:
        if self.settings.proposals.foreground:
            person_boxes = self._track_manager.predict_boxes(frame.stamp)
            self._background.update(frame, person_boxes, self.settings.proposals)

    def _warm_up_kernels(self) -> None:
        """Load the compiled kernels on a blank image, so that the first person causes no latency spike."""
        frame, region = Frame(0, np.full((MIN_SIDE, MIN_SIDE, 3), 128, np.uint8)), Region(0, 0, MIN_SIDE)
        self._health_monitor.detect_fault(frame)
        observation = TimedObservation.from_frame(frame, region, self._model.observe(frame.image, region))
        track = Track.from_observation(observation)
        for _ in range(2):  # optical flow and the median update need a previous frame
            self._update_background(frame)
            current = FrameCandidates(frame)
            self._propagator.propose_candidates(track, current)
            self._propagator.history.append(current)
