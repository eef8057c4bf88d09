"""The filter against dense Gaussians computed directly."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

from symtrack_ros.bodies.model import WHOLE_BODY
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn import links, measurements, motion
from symtrack_ros.dbn.gaussian import Belief, LinearMeasurements, apply_measurements

SETTINGS = UpperBodySettings()
COUNT = len(WHOLE_BODY.points)
LENGTHS = WHOLE_BODY.motion.lengths
LEFT_ARM, RIGHT_ARM, LEFT_FOREARM = map(WHOLE_BODY.get_part_index, ("left_arm", "right_arm", "left_forearm"))
RIGHT_ELBOW, LEFT_WRIST, RIGHT_WRIST = map(
    WHOLE_BODY.get_point_index, ("right_elbow", "left_wrist", "right_wrist")
)
NODE_STATES = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])


def generate_covariance(rng, n):
    root = rng.normal(size=(n, n))
    return root @ root.T / n + 0.1 * np.eye(n)


def condition_gaussian(mean, covariance, rows, values, noise):
    """The posterior in information form, and the density of the values."""
    precision = np.linalg.inv(covariance) + rows.T @ np.linalg.solve(noise, rows)
    posterior_mean = np.linalg.solve(
        precision, np.linalg.solve(covariance, mean) + rows.T @ np.linalg.solve(noise, values)
    )
    return (
        posterior_mean,
        np.linalg.inv(precision),
        multivariate_normal(rows @ mean, rows @ covariance @ rows.T + noise).pdf(values),
    )


def compute_mixture_moments(belief, rows, values, noises, prior):
    means, covariances, densities = map(
        np.array,
        zip(
            *(condition_gaussian(belief.mean, belief.covariance, rows, values, n) for n in noises),
            strict=True,
        ),
    )
    weights = prior * densities / (prior @ densities)
    mean = weights @ means
    return (
        mean,
        np.einsum("s,sij->ij", weights, covariances + np.einsum("si,sj->sij", means - mean, means - mean)),
        weights,
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_mixture_collapses_to_its_exact_moments(seed):
    rng = np.random.default_rng(seed)
    n, m, states = 12, 1 + seed, 4
    belief, rows, values = (
        Belief(rng.normal(size=n), generate_covariance(rng, n)),
        rng.normal(size=(m, n)),
        rng.normal(size=m),
    )
    noises, prior = (
        np.array([generate_covariance(rng, m) * 4**s for s in range(states)]),
        rng.dirichlet(np.ones(states)),
    )
    result, posterior = apply_measurements(
        belief, LinearMeasurements(rows[None], values[None], noises[None], prior[None])
    )
    for ours, exact in zip(
        (result.mean, result.covariance, posterior[0]),
        compute_mixture_moments(belief, rows, values, noises, prior),
        strict=True,
    ):
        np.testing.assert_allclose(ours, exact, atol=1e-9)


@pytest.mark.parametrize("dims", [2, 3])
def test_filtering_equals_conditioning_the_joint_gaussian_of_all_frames(dims):
    rng = np.random.default_rng(dims)
    belief = motion.create_belief(
        rng.normal(size=(COUNT, dims)), generate_covariance(rng, COUNT * dims), 1.0, WHOLE_BODY, SETTINGS
    )
    n, (mean, covariance), observed = len(belief.mean), belief[:2], []
    for frame, seconds in enumerate([0.03, 0.1, 0.02, 0.25], 1):
        matrix, offset, noise = motion.build_transition(belief, 1.0, seconds, WHOLE_BODY, SETTINGS)
        augmentation = np.vstack([np.eye(len(mean)), np.hstack([np.zeros((n, len(mean) - n)), matrix])])
        mean = augmentation @ mean + np.concatenate([np.zeros(len(mean)), offset])
        covariance = augmentation @ covariance @ augmentation.T + block_diag(
            np.zeros((frame * n, frame * n)), noise
        )
        rows = rng.normal(size=(5, 2, n)) * (rng.random((5, 2, n)) < 0.2)
        batch = LinearMeasurements(
            rows,
            rng.normal(size=(5, 2)),
            np.array([[generate_covariance(rng, 2)] for _ in rows]),
            np.ones((5, 1)),
        )
        belief, _ = apply_measurements(
            motion.predict_belief(belief, 1.0, seconds, WHOLE_BODY, SETTINGS), batch
        )
        observed.append(batch)
    rows = np.hstack([np.zeros((40, n)), block_diag(*(e.matrices.reshape(10, n) for e in observed))])
    noise = block_diag(*(block for e in observed for block in e.noise[:, 0]))
    gain = covariance @ rows.T @ np.linalg.inv(rows @ covariance @ rows.T + noise)
    values = np.concatenate([e.values.ravel() for e in observed])
    np.testing.assert_allclose(belief.mean, (mean + gain @ (values - rows @ mean))[-n:], atol=1e-8)
    np.testing.assert_allclose(
        belief.covariance, (covariance - gain @ rows @ covariance)[-n:, -n:], atol=1e-8
    )


def test_the_occlusion_nodes_widen_head_and_forearms_as_equation_4_says():
    rng = np.random.default_rng(0)
    n, coupled = 4 * COUNT + len(LENGTHS), [0, LEFT_WRIST, RIGHT_WRIST]
    belief, velocities = (
        Belief(rng.normal(size=n), generate_covariance(rng, n), COUNT, 2),
        2 * rng.normal(size=(COUNT, 2)),
    )
    base, nodes = (
        np.array([generate_covariance(rng, 2) for _ in range(COUNT)]),
        np.array([0.4, 0.3, 0.2, 0.1]),
    )
    measured = measurements.TemplateVelocities(
        velocities, base, np.isin(range(COUNT), coupled) * 1.0, nodes, 0.0
    )
    jacobians = np.tile(np.eye(2), (COUNT, 1, 1))
    result, node_posterior = measurements.apply_templates(belief, jacobians, measured, WHOLE_BODY, SETTINGS)
    k = SETTINGS.occluded_spread
    noises = [
        block_diag(
            base[0] * k ** (2 * max(left, right)), base[LEFT_WRIST] * k**left, base[RIGHT_WRIST] * k**right
        )
        for left, right in NODE_STATES
    ]
    rows = np.eye(n)[[2 * COUNT + 2 * point + axis for point in coupled for axis in (0, 1)]]
    mean, covariance, weights = compute_mixture_moments(
        belief, rows, velocities[coupled].ravel(), noises, nodes
    )
    np.testing.assert_allclose(result.mean, mean, atol=1e-9)
    np.testing.assert_allclose(result.covariance, covariance, atol=1e-9)
    np.testing.assert_allclose(node_posterior, weights @ NODE_STATES, atol=1e-9)


def test_a_measurement_without_a_prior_is_skipped():
    belief = Belief(np.zeros(3), np.eye(3))
    result, _ = apply_measurements(
        belief,
        LinearMeasurements(np.ones((1, 1, 3)), np.ones((1, 1)), np.ones((1, 2, 1, 1)), np.zeros((1, 2))),
    )
    np.testing.assert_array_equal(result.covariance, belief.covariance)


def test_one_long_arm_lengthens_its_twin_and_its_forearm():
    def compute_length_changes(asymmetry):
        prior = Belief(LENGTHS, links.compute_length_prior(WHOLE_BODY, 0.1, 0.06, asymmetry))
        long_arm = LinearMeasurements(
            np.eye(len(LENGTHS))[None, [LEFT_ARM]],
            LENGTHS[None, [LEFT_ARM]] + 0.03,
            np.full((1, 1, 1, 1), 1e-8),
            np.ones((1, 1)),
        )
        return apply_measurements(prior, long_arm)[0].mean - LENGTHS

    assert compute_length_changes(1.0)[RIGHT_ARM] < 0.024 < 0.028 < compute_length_changes(0.004)[RIGHT_ARM]
    assert compute_length_changes(0.004)[LEFT_FOREARM] == pytest.approx(
        0.03 * LENGTHS[LEFT_FOREARM] / LENGTHS[LEFT_ARM], rel=0.05
    )


@pytest.mark.parametrize(
    ("dims", "initial_length", "is_corrected"),
    [(3, 0.15, True), (3, 0.35, True), (2, 0.15, False), (2, 0.45, True)],
)
def test_a_forearm_keeps_its_length_but_may_be_foreshortened(dims, initial_length, is_corrected):
    points = np.zeros((COUNT, dims))
    points[:, :2] = [
        (0, -0.205),
        (0.17, 0),
        (-0.17, 0),
        (0.17, 0.275),
        (-0.17, 0.275),
        (0.17, 0.525),
        (-0.17, 0.275 + initial_length),
        *((x, y) for y in (0.5, 0.9, 1.32) for x in (0.105, -0.105)),
    ]
    covariance = np.diag(np.repeat(np.where(np.arange(COUNT) == RIGHT_WRIST, 0.05**2, 1e-6), dims))
    after = links.apply_links(
        motion.create_belief(points, covariance, 1.0, WHOLE_BODY, SETTINGS), 1.0, 1.0, WHOLE_BODY, SETTINGS
    ).points
    length = np.linalg.norm(after[RIGHT_WRIST] - after[RIGHT_ELBOW])
    assert (
        abs(length - 0.25) < 0.7 * abs(initial_length - 0.25)
        if is_corrected
        else length == pytest.approx(initial_length, abs=1e-3)
    )
