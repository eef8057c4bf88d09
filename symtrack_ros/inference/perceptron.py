"""A perceptron with one hidden layer, whose output is the logit of a probability."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

from symtrack_ros.arrays import Array


@dataclass(frozen=True)
class Perceptron:
    hidden: Array  # (features, units) weights
    output: Array  # (units + features,) weights of the hidden units, then of a skip connection per feature
    # With K outputs, `output`, the logits and the targets have a last axis of length K.

    def __call__(self, features: Array) -> Array:
        """Return (...,) logits for (..., features). There is no bias, so one feature should be constant."""
        rows, unit_count = features.reshape(-1, features.shape[-1]), self.hidden.shape[1]
        logits = np.tanh(rows @ self.hidden) @ self.output[:unit_count] + rows @ self.output[unit_count:]
        return logits.reshape(features.shape[:-1] + self.output.shape[1:])

    def save_weights(self, path: Path) -> None:
        np.savez(path, hidden=self.hidden, output=self.output)

    @classmethod
    def load(cls, path: Path) -> "Perceptron":
        with np.load(path) as arrays:
            return cls(**arrays)

    @classmethod
    def fit_weights(
        cls,
        features: Array,
        targets: Array,
        unit_count: int,
        weight_decay: float,
        max_iterations: int = 300,
        prior: "Perceptron | None" = None,
    ) -> "Perceptron":
        """Minimize the cross-entropy to (N,) `targets` in [0, 1], plus `weight_decay` * squared weights.

        With a `prior` of the same shape, the search starts from its weights, and they decay toward those.
        """
        from scipy.optimize import minimize  # slow to import, and needed only for training

        rows, feature_count = features.astype(np.float32), features.shape[1]
        hidden_size, output_shape = (
            feature_count * unit_count,
            (unit_count + feature_count, *targets.shape[1:]),
        )

        center = np.concatenate([prior.hidden, prior.output], axis=None, dtype=np.float64) if prior else 0.0

        def unpack_weights(weights: Array) -> "Perceptron":
            weights = weights.astype(np.float32)
            hidden, output = weights[:hidden_size], weights[hidden_size:]
            return cls(hidden.reshape(feature_count, unit_count), output.reshape(output_shape))

        def compute_loss_and_gradient(weights: Array) -> tuple[float, Array]:
            model = unpack_weights(weights)
            logits, activations = model(rows), np.tanh(rows @ model.hidden)
            logit_gradient = (
                ((expit(logits) - targets) / targets.size).astype(np.float32).reshape(len(rows), -1)
            )
            unit_gradient = logit_gradient @ model.output.reshape(output_shape[0], -1)[:unit_count].T
            hidden_gradient = rows.T @ (unit_gradient * (1 - activations * activations))
            gradients = hidden_gradient, activations.T @ logit_gradient, rows.T @ logit_gradient
            offsets = weights - center
            loss = compute_cross_entropy(logits, targets) + float(weight_decay * offsets @ offsets)
            return loss, np.concatenate(gradients, axis=None) + 2 * weight_decay * offsets

        initial = np.random.default_rng(0).normal(0, 0.2, hidden_size + np.prod(output_shape))
        options = {"maxiter": max_iterations}
        result = minimize(
            compute_loss_and_gradient,
            center if prior else initial,
            jac=True,
            method="L-BFGS-B",
            options=options,
        )
        return unpack_weights(result.x)


def compute_cross_entropy(logits: Array, targets: Array) -> float:
    """Return the mean, for `targets` in [0, 1]."""
    return float(np.mean(np.logaddexp(0, logits) - targets * logits, dtype=np.float64))
