# The install script names the project, here and in package.xml: both drivers define the same messages.
cmake_minimum_required(VERSION 3.16)
project(livox_driver)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} msg/CustomMsg.msg msg/CustomPoint.msg DEPENDENCIES std_msgs)
ament_package()
