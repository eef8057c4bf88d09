"""Finds a body after a frame interval over `smooth_time`, in which it may outrun the points' templates."""

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn.body_model import BodyModel
from symtrack_ros.dbn.filter_2d import Estimate2D
from symtrack_ros.templates.limb_search import find_limb
from symtrack_ros.templates.tracking import TemplateSearch, track_templates

TRUNK_CELL = 0.04  # m
TRUNK_SEARCH_STDS = 7.0  # of the prior within `body_speed`: a wider prior confuses the chest with the hips
MIN_TRUNK_CONFIDENCE = 0.2
LIMB_SPEED_STD = 0.8  # m/s about the prediction


def find_body(
    images: tuple[Array, Array],
    previous: Estimate2D,
    predicted: Array,
    elapsed: float,
    model: BodyModel,
    settings: UpperBodySettings,
) -> Array:
    """Correct the (P, 2) px `predicted` for the second of `images`: the trunk, then each limb from it."""
    scale, site, points = previous.proposed.scale, model.body_site, previous.belief.points
    search = TemplateSearch(scale, TRUNK_CELL, settings.body_speed * elapsed, TRUNK_SEARCH_STDS)
    origin, center = site.weights[:, 0] @ (points, predicted)
    flow = track_templates(images, points, center, site, search, settings)
    found = predicted + (origin + flow.shifts - center) * (flow.confidences[0] > MIN_TRUNK_CONFIDENCE)
    for limb in model.limbs:
        found[limb] = find_limb(images, points[limb], found[limb], scale, LIMB_SPEED_STD * elapsed)
    return found
