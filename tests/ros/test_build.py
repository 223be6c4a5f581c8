"""The scripts that build the nodes, with stand-ins for the tools that they call."""

import os
import shutil
import subprocess

from offline import ROOT


def tool(folder, name, body):
    (folder / name).write_text(f"#!/bin/sh\n{body}\n")
    (folder / name).chmod(0o755)
    return folder / name


def test_bindings_are_dropped_when_a_definition_changes_or_appears(tmp_path):
    calls, prefix = tmp_path / "calls", tmp_path / "prefix"
    cargo = tool(tmp_path, "cargo", f'echo "$@" >> {calls}')

    def define(package, text):
        for path, content in [
            (f"ament_index/resource_index/rosidl_interfaces/{package}", "msg/A.idl\nmsg/A.msg"),
            (f"{package}/msg/A.idl", text),
        ]:
            (prefix / "share" / path).parent.mkdir(parents=True, exist_ok=True)
            (prefix / "share" / path).write_text(content)

    def build_drops_them():
        calls.write_text("")
        options = [f"-DCARGO={cargo}", "-DCARGO_PROFILE=release", f"-DCARGO_TARGET_DIR={tmp_path}/target"]
        line = ["cmake", *options, "-P", "ros/scantrack/drop_stale_bindings.cmake"]
        subprocess.run(line, cwd=ROOT, env={"PATH": os.environ["PATH"], "AMENT_PREFIX_PATH": prefix}, check=True)
        return "--package r2r_msg_gen" in calls.read_text()

    define("scantrack_msgs", "one field")
    build_drops_them()
    define("unrelated_msgs", "anything")
    assert not build_drops_them()
    define("scantrack_msgs", "two fields")
    assert build_drops_them() and not build_drops_them()
    define("livox_ros_driver2", "a cloud")
    assert build_drops_them()


def test_on_arm_the_private_ros_is_refused_with_the_remedy(tmp_path):
    tool(tmp_path, "uname", "echo aarch64")
    (tmp_path / "scripts").mkdir()
    for name in ("build", "common.sh", "env"):
        shutil.copy(ROOT / "scripts" / name, tmp_path / "scripts")
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    result = subprocess.run([tmp_path / "scripts/build"], env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 1 and "aarch64" in result.stderr and "Install ROS 2" in result.stderr
