import pytest

from symtrack_ros.nodes import environment
from symtrack_ros.nodes.arguments import quote_empty_values

rclpy = pytest.importorskip("rclpy")


def read_settings(*arguments):
    """Return the settings of a node in its own context, which rcl has parsed from `arguments`."""
    from symtrack_ros.nodes.parameters import ParameterAdapter

    environment.configure_process()  # Fast DDS reads its profile once in a process
    context = rclpy.Context()
    with quote_empty_values(["symtrack", "--ros-args", *arguments]) as ros_arguments:
        context.init(ros_arguments, initialize_logging=False)
    node = rclpy.create_node(
        "dbn_node", context=context, enable_rosout=False, automatically_declare_parameters_from_overrides=True
    )
    try:
        return ParameterAdapter(node, (), print).settings
    finally:
        node.destroy_node()
        context.shutdown()


@pytest.mark.parametrize(
    ("value", "expected"),
    [("", ""), (" ", ""), ("null", ""), ("~", ""), ('""', ""), ('"null"', "null"), ("odom", "odom")],
)
def test_an_empty_value_is_an_empty_string(tmp_path, value, expected):
    path = tmp_path / "parameters.yaml"
    lines = [
        "/**:  # café",
        "  ros__parameters:",
        f"    fixed_frame: {value}",
        "    model_dir:",
        "    lag: 3",
    ]
    path.write_text("\r\n".join(lines), encoding="utf-8-sig")
    settings = read_settings("--params-file", str(path))
    assert (settings.fixed_frame, settings.model_dir, settings.lag) == (expected, "", 3)
    settings = read_settings(
        "-p", "fixed_frame:=map", "-p", f"fixed_frame:={value}", "-p", "dbn_node:model_dir:="
    )
    assert (settings.fixed_frame, settings.model_dir) == (expected, "")


def test_a_value_on_the_next_line_is_kept(tmp_path):
    path = tmp_path / "parameters.yaml"
    path.write_text("/**:\n  ros__parameters:\n    fixed_frame:\n      odom\n")
    assert read_settings("--params-file", str(path)).fixed_frame == "odom"
