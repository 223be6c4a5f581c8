<?xml version="1.0"?>
<package format="3">
  <name>livox_driver</name>
  <version>0.0.0</version>
  <description>The cloud type of Livox drivers, which no wheel provides.</description>
  <maintainer email="maintainers@scantrack.invalid">The scantrack contributors</maintainer>
  <license>MIT OR Apache-2.0</license>
  <depend>std_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
