from unittest import mock

import pytest

from symtrack_ros.config import Settings, override_settings
from symtrack_ros.proposals import background
from symtrack_ros.proposals.stage import ProposalStage


@pytest.mark.parametrize("foreground", [False, True])
def test_warm_up_runs_the_background_kernel_only_if_foreground_is_enabled(foreground):
    with mock.patch.object(background, "_update_median", wraps=background._update_median) as kernel:
        ProposalStage(override_settings(Settings(), {"proposals.foreground": foreground}))
    assert kernel.called == foreground
