"""`ros2 launch` under a namespace: launcher.py NAMESPACE FILE [NAME:=VALUE...]"""

import sys

from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import AnyLaunchDescriptionSource
from launch_ros.actions import PushRosNamespace

if __name__ == "__main__":
    namespace, file, *arguments = sys.argv[1:]
    pairs = [tuple(argument.split(":=", 1)) for argument in arguments]
    included = IncludeLaunchDescription(AnyLaunchDescriptionSource(file), launch_arguments=pairs)
    # Without a terminal, launch has to pass Ctrl-C on to its nodes.
    service = LaunchService(noninteractive=True)
    service.include_launch_description(LaunchDescription([PushRosNamespace(namespace), included]))
    sys.exit(service.run())
