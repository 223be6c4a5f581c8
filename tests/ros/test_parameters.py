"""Parameters, and the files in config/ that list them."""

import re

import pytest
import yaml
from offline import ROOT, SAMPLE, succeed
from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
from rclpy.parameter import Parameter, parameter_value_to_python

# What each node cannot start without.
REQUIRED = {"tracks": {"detector": "panda"}, "replay": {"input": str(SAMPLE)}}


def flatten(tree, prefix=""):
    leaves = {}
    for key, value in tree.items():
        leaves |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return leaves


def listed_defaults(name):
    """A file's parameters, with those that are commented out."""
    text = re.sub(r"(?m)^( +)# ([a-z_.]+: )", r"\1\2", (ROOT / f"config/{name}.yaml").read_text())
    return flatten(yaml.safe_load(text)["/**"]["ros__parameters"])


def parameters_of(ros, node):
    names = ros.call(ListParameters, f"{node}/list_parameters").result.names
    values = map(parameter_value_to_python, ros.call(GetParameters, f"{node}/get_parameters", names=names).values)
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}


@pytest.mark.parametrize("name", ["odometry", "slam", "tracks", "template_cost", "replay"])
def test_a_config_file_lists_the_defaults(ros, name):
    required = REQUIRED.get(name, {})
    ros.lasting.append(ros.run(f"{name}_node", **required))
    expected = listed_defaults(name) | required | {"use_sim_time": False}
    actual = parameters_of(ros, f"{name}_node")
    if name == "slam":
        expected |= listed_defaults("odometry")
    elif name == "odometry":
        actual = {key: value for key, value in actual.items() if not key.startswith("slam.")}
    assert actual == expected


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("odometry", [SAMPLE]),
        ("slam", [SAMPLE]),
        ("tracks", [ROOT / "data/tpc/events.csv", "--detector", "panda"]),
        ("template_cost", [ROOT / "data/patches/0.png"]),
    ],
)
def test_a_config_file_serves_the_node_and_the_command(ros, tmp_path, name, arguments):
    shipped, complete = ROOT / f"config/{name}.yaml", tmp_path / "complete.yaml"
    complete.write_text(yaml.safe_dump({"/**": {"ros__parameters": listed_defaults(name)}}))
    out = [] if name == "template_cost" else ["--out", tmp_path / "out"]
    succeed(name.replace("_", "-"), *arguments, *out, "--config", complete)
    ros.start(f"{name}_node", "--params-file", shipped, **REQUIRED.get(name, {}))
    assert parameters_of(ros, f"{name}_node")["threads"] == 1


@pytest.mark.parametrize(
    ("node", "parameters", "message"),
    [
        ("odometry_node", {"max_rnage": 5.0}, "unknown parameter `max_rnage`; the closest is `max_range`"),
        ("odometry_node", {"max_range": -1.0}, "parameter `max_range` is -1.0"),
        ("odometry_node", {"queue_size": 0}, "parameter `queue_size`"),
        ("odometry_node", {"reliability": "sometimes"}, "parameter `reliability`"),
        ("odometry_node", {"use_sim_time": 1}, "parameter `use_sim_time`"),
        ("odometry_node", {"base_frame": "odom"}, "parameter `odom_frame`"),
        ("odometry_node", {"prior_topic": "odom"}, "parameter `prior_topic`"),
        ("slam_node", {"mode": "localization"}, "parameter `map_path`"),
        ("slam_node", {"mode": "localization", "map_path": "/no/such/map"}, "/no/such/map"),
        ("tracks_node", {}, "no detector is named"),
        ("tracks_node", {"detector": "panda", "shard.index": 2, "shard.count": 2}, "parameter `shard.index` is 2"),
        ("template_cost_node", {"template": "/no/such.png"}, "/no/such.png"),
        ("replay_node", {"input": "/no/such/folder"}, "/no/such/folder"),
        ("replay_node", {"input": SAMPLE, "rate": -1.0}, "parameter `rate`"),
    ],
)
def test_a_wrong_parameter_is_named(ros, node, parameters, message):
    process = ros.run(node, **parameters)
    assert ros.exit_status(process) == 1
    assert message in process.log


def test_a_missing_parameter_file_is_named(ros):
    process = ros.run("odometry_node", "--params-file", "/no/such.yaml")
    assert ros.exit_status(process) == 1
    assert "/no/such.yaml" in process.log and "panicked" not in process.log


def test_a_change_that_would_have_no_effect_is_refused(ros):
    ros.start("odometry_node", max_range=50)
    change = Parameter("max_range", value=20.0).to_parameter_msg()
    (result,) = ros.call(SetParameters, "odometry_node/set_parameters", parameters=[change]).results
    assert not result.successful and "restart" in result.reason
    assert parameters_of(ros, "odometry_node")["max_range"] == 50.0
