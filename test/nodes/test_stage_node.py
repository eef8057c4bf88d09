import pytest
from ros_graph import FRAME_RATE, NodeHarness, get_message_class

from symtrack_ros.config import Settings, list_settings
from symtrack_ros.io.images.decoding import decode_image


def trigger_transition(harness, node, label):
    request = get_message_class("lifecycle_msgs/msg/Transition")(label=label)
    return harness.call_service(
        "lifecycle_msgs/srv/ChangeState", f"{node}/change_state", transition=request
    ).success


def test_a_managed_node_subscribes_only_while_active():
    def get_person_ids():
        return [person.id for proposals in harness.received["proposals"] for person in proposals.people]

    with NodeHarness() as harness:
        harness.start_nodes("proposal_node", parameters=["nodes.autostart:=false"])
        harness.wait_for_diagnostic("proposal_node", "not active")
        ids = []
        for _ in range(2):
            assert trigger_transition(harness, "proposal_node", "configure")
            assert not harness.image_publisher.get_subscription_count()
            assert trigger_transition(harness, "proposal_node", "activate")
            harness.received.clear()
            harness.repeat_until(harness.send_image, get_person_ids, "a person")
            ids.append(get_person_ids()[0])
            assert trigger_transition(harness, "proposal_node", "deactivate")
            harness.wait_until(
                lambda: not harness.image_publisher.get_subscription_count(), "the node to unsubscribe"
            )
            assert trigger_transition(harness, "proposal_node", "cleanup")
        assert ids[1] > ids[0]


@pytest.mark.parametrize("node", ["tracker_node", "dbn_node"])
def test_ids_persist_across_deactivation_and_activation(harness, node):
    person_id = harness.assert_tracking()
    assert trigger_transition(harness, node, "deactivate")
    assert trigger_transition(harness, node, "activate")
    harness.wait_for_connection()
    assert harness.assert_tracking() == person_id


def test_parameters_have_descriptions_and_ranges(harness):
    settings = [
        setting for setting in list_settings(Settings()) if setting.name.startswith(("tracker.", "lag"))
    ]
    names = [setting.name for setting in settings]
    response = harness.call_service(
        "rcl_interfaces/srv/DescribeParameters", "tracker_node/describe_parameters", names=names
    )
    for setting, descriptor in zip(settings, response.descriptors, strict=True):
        assert descriptor.description.startswith(setting.description)
        assert descriptor.read_only != setting.tunable
        ranges = [
            (bounds.from_value, bounds.to_value)
            for bounds in (*descriptor.integer_range, *descriptor.floating_point_range)
        ]
        assert ranges == ([] if setting.low is None else [(setting.low, setting.high)])


@pytest.mark.parametrize(
    ("name", "value"), [("lag", 3), ("max_people", 0), ("rotate", 45), ("max_people", "few")]
)
def test_an_invalid_parameter_change_is_rejected_with_a_reason(harness, name, value):
    result = harness.set_parameter("proposal_node", name, value)
    assert not result.successful
    assert name in result.reason


def test_diagnostics_report_rates_durations_and_dropped_frames(harness):
    def get_metrics(node):
        statuses = harness.received[node]
        return {item.key: float(item.value) for item in statuses[-1].values} if statuses else {}

    harness.repeat_until(
        harness.process_image,
        lambda: get_metrics("tracker_node").get("solver time (ms)"),
        "the solver's time",
    )
    harness.repeat_until(
        harness.process_image, lambda: get_metrics("proposal_node").get("output rate (Hz)"), "the rate"
    )
    assert {"input rate (Hz)", "latency (ms)", "stage time (ms)"} <= set(get_metrics("proposal_node"))
    dropped_before = get_metrics("proposal_node")["frames dropped"]
    for _ in range(FRAME_RATE):
        harness.send_image()  # faster than the node can process
    harness.wait_until(harness.has_results, "the newest frame")
    harness.wait_until(
        lambda: get_metrics("proposal_node")["frames dropped"] >= dropped_before + FRAME_RATE / 2,
        "the dropped frame count",
    )


def test_the_overlay_is_drawn_only_while_subscribed(harness):
    def is_tracker_subscribed():
        return "tracker_node" in [
            info.node_name for info in harness.node.get_subscriptions_info_by_topic("image")
        ]

    assert not is_tracker_subscribed()
    subscription = harness.subscribe_topic("sensor_msgs/msg/Image", "overlay", decode_image)

    def has_drawn_overlay():
        return any((image == (255, 170, 40)).all(axis=2).sum() > 20 for image in harness.received["overlay"])

    harness.repeat_until(harness.process_image, has_drawn_overlay, "an overlay with a blue right side")
    harness.node.destroy_subscription(subscription)
    harness.wait_until(lambda: not is_tracker_subscribed(), "the tracker to unsubscribe")
