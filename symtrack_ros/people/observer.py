"""Runs the appearance model, and combines the evidence of its detector with that of its observations."""

from collections.abc import Sequence
from dataclasses import replace

from symtrack_ros.appearance.model import AppearanceModel, BatchingModel
from symtrack_ros.frames import Frame
from symtrack_ros.geometry.regions import Region
from symtrack_ros.people.detector_evidence import DetectorEvidence
from symtrack_ros.people.masking import mask_neighbors
from symtrack_ros.people.self_filter import SelfFilter
from symtrack_ros.people.timed_observation import TimedObservation
from symtrack_ros.people.track import Track


class Observer:
    def __init__(self, model: AppearanceModel, self_filter: SelfFilter) -> None:
        self._model, self._self_filter = model, self_filter
        self._evidence = DetectorEvidence()
        self._observe_batch = (
            model.observe_batch
            if isinstance(model, BatchingModel)
            else lambda crops: [model.observe(*crop) for crop in crops]
        )

    def detect_people(self, frame: Frame, tile: Region) -> list[Region]:
        regions = self._model.detect(frame.image, tile)
        self._evidence.add_run(regions, tile, frame.stamp)
        return regions

    def observe_region(
        self, frame: Frame, region: Region, track: Track | None, tracks: list[Track]
    ) -> TimedObservation:
        """Observe the person of `track`, or a new one. `tracks` are all that are in view."""
        return self._observe_regions(frame, [(region, track)], tracks)[0]

    def observe_tracks(
        self, frame: Frame, due_tracks: Sequence[Track], tracks: list[Track], mirror: bool
    ) -> list[TimedObservation]:
        """Observe the predicted regions of `due_tracks`, mirrored every other time if `mirror` is set."""
        requests = [
            (
                replace(
                    track.predict_region(frame.stamp), mirrored=mirror and track.observation_count % 2 == 1
                ),
                track,
            )
            for track in due_tracks
        ]
        return self._observe_regions(frame, requests, tracks)

    def _observe_regions(
        self, frame: Frame, requests: Sequence[tuple[Region, Track | None]], tracks: list[Track]
    ) -> list[TimedObservation]:
        neighbors = [[other for other in tracks if other is not track] for _, track in requests]
        crops = [
            (mask_neighbors(frame.image, region, track, others, frame.stamp), region)
            for (region, track), others in zip(requests, neighbors, strict=True)
        ]
        observations = []
        for (_, region), result, others in zip(crops, self._observe_batch(crops), neighbors, strict=True):
            observation = TimedObservation.from_frame(frame, region, result)
            observation = self._evidence.adjust_strength(observation, [other.latest for other in others])
            observations.append(self._self_filter.filter_observation(observation))
        return observations
