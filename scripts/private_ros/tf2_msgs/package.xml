<?xml version="1.0"?>
<package format="3">
  <name>tf2_msgs</name>
  <version>0.0.0</version>
  <description>The message type of /tf, which no wheel provides.</description>
  <maintainer email="maintainers@scantrack.invalid">The scantrack contributors</maintainer>
  <license>MIT OR Apache-2.0</license>
  <depend>geometry_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
