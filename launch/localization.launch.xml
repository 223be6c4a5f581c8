<launch>
  <arg name="map_path" description="A map folder that slam_node or `scantrack slam` wrote"/>

  <!-- Every argument of slam.launch.xml applies here too. -->
  <include file="$(find-pkg-share scantrack)/launch/slam.launch.xml">
    <arg name="mode" value="localization"/>
  </include>
</launch>
