import pytest


@pytest.fixture(scope="session")
def _session_harness():
    from ros_graph import SHARED_NODE_PARAMETERS, STAGE_NODES, NodeHarness

    with NodeHarness() as harness:
        harness.start_nodes(*STAGE_NODES, parameters=SHARED_NODE_PARAMETERS)
        harness.wait_for_connection()
        yield harness


@pytest.fixture
def harness(_session_harness):
    """A harness around the three node processes that all tests share, with `received` cleared."""
    _session_harness.received.clear()
    return _session_harness
