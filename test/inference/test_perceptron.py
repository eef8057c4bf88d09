import numpy as np

from symtrack_ros.inference.perceptron import Perceptron


def test_fit_learns_calibrated_nonlinear_probabilities():
    random = np.random.default_rng(0)
    features = np.c_[random.uniform(-1, 1, (3000, 2)), np.ones(3000)]
    expected = 1 / (1 + np.exp(-6 * features[:, 0] * features[:, 1]))
    targets = random.random(3000) < expected
    model = Perceptron.fit_weights(features, targets, unit_count=8, weight_decay=1e-5, max_iterations=150)
    assert np.abs(1 / (1 + np.exp(-model(features))) - expected).mean() < 0.04


def test_fit_learns_several_outputs():
    features = np.c_[np.random.default_rng(0).uniform(-1, 1, (1000, 2)), np.ones(1000)]
    expected = np.c_[2 * features[:, 0] * features[:, 1], features[:, 0] - 1]
    model = Perceptron.fit_weights(features, 1 / (1 + np.exp(-expected)), unit_count=8, weight_decay=1e-6)
    assert np.abs(model(features) - expected).mean() < 0.05
