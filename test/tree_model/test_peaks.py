import numpy as np
import pytest
from scipy.ndimage import maximum_filter

from symtrack_ros.tree_model.peaks import find_peaks


@pytest.mark.parametrize("seed", range(5))
def test_peaks_are_the_highest_local_maxima(seed):
    scores = np.random.default_rng(seed).normal(size=(12, 17)).astype(np.float32)
    y, x = np.nonzero(scores == maximum_filter(scores, 3))
    best = np.argsort(-scores[y, x])[:4]
    peaks = find_peaks(scores[None], 4, -10.0)[0]
    assert peaks[:, 2].tolist() == scores[y, x][best].tolist()
    assert np.abs(peaks[:, :2] - np.stack([x, y], axis=1)[best]).max() <= 0.5


@pytest.mark.parametrize("center", [(6.3, 4.8), (6.5, 4.5)])
def test_a_paraboloid_gives_one_peak_at_its_subpixel_center(center):
    y, x = np.mgrid[:12, :17]
    scores = -((x - center[0]) ** 2 + (y - center[1]) ** 2).astype(np.float32)
    first, second = find_peaks(scores[None], 2, -50.0)[0]
    assert first[:2] == pytest.approx(center, abs=1e-4)
    assert second[2] == -50
