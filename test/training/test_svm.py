import numpy as np
import pytest
from scipy.optimize import minimize

from symtrack_ros.training import svm
from symtrack_ros.training.svm import SparseRows, Svm

ROW_COUNT, COLUMN_COUNT, EXAMPLE_COUNT, COST = 4, 3, 12, 0.3


def to_dense(sparse):
    matrix = np.zeros((ROW_COUNT, COLUMN_COUNT))
    matrix[sparse.rows] = sparse.values
    return matrix.ravel()


def sample_sparse_rows(random):
    return SparseRows(
        random.choice(ROW_COUNT, 2, replace=False), random.normal(size=(2, COLUMN_COUNT)).astype(np.float32)
    )


def test_sparse_subtraction_equals_dense_subtraction():
    random = np.random.default_rng(0)
    for _ in range(20):
        first, second = sample_sparse_rows(random), sample_sparse_rows(random)
        assert to_dense(first - second) == pytest.approx(to_dense(first) - to_dense(second), abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_dual_descent_reaches_the_primal_optimum(seed, monkeypatch):
    monkeypatch.setattr(svm, "MAX_INACTIVE_SWEEPS", np.inf)
    random = np.random.default_rng(seed)
    prior, lower_bound = random.normal(0, 0.2, (ROW_COUNT, COLUMN_COUNT)), np.array([-1e30, -1e30, 0.1])
    examples, margins = (
        [sample_sparse_rows(random) for _ in range(EXAMPLE_COUNT)],
        random.uniform(0, 2, EXAMPLE_COUNT),
    )
    solver = Svm(prior, lower_bound, COST)
    for example, margin in zip(examples, margins, strict=True):
        solver.add_constraint(example, margin)
    for _ in range(500):
        solver.run_sweep(random)

    features, size = np.array([to_dense(example) for example in examples]), prior.size
    optimum = minimize(
        lambda v: ((v[:size] - prior.ravel()) ** 2).sum() / 2 + COST * v[size:].sum(),
        np.ones(size + EXAMPLE_COUNT),
        bounds=[(None, None), (None, None), (0.1, None)] * ROW_COUNT + [(0, None)] * EXAMPLE_COUNT,
        constraints={"type": "ineq", "fun": lambda v: features @ v[:size] + v[size:] - margins},
        tol=1e-10,
    )
    assert solver.weights.ravel() == pytest.approx(optimum.x[:size], abs=2e-3)
