<!-- Stands in for KISS-ICP's odometry.launch.py, with its arguments, frames and topics. -->
<launch>
  <arg name="topic" description="The lidar's PointCloud2 topic"/>
  <arg name="bagfile" default="" description="A bag to replay"/>
  <arg name="base_frame" default="" description="The frame whose pose is published; empty for that of the clouds"/>
  <arg name="lidar_odom_frame" default="odom_lidar" description="The frame that poses are given in"/>
  <arg name="publish_odom_tf" default="true" description="Publish the pose on /tf"/>
  <arg name="invert_odom_tf" default="true" description="Make the odometry frame the child"/>
  <arg name="use_sim_time" default="true" description="Follow /clock"/>
  <arg name="visualize" default="false" description="Start RViz"/>
  <arg name="config" default="$(find-pkg-share scantrack)/config/odometry.yaml"
       description="A scantrack parameter file; the arguments win over it"/>

  <group>
    <set_remap from="odom" to="kiss/odometry"/>
    <set_remap from="local_map" to="kiss/local_map"/>
    <set_remap from="path" to="kiss/path"/>
    <set_remap from="pose" to="kiss/pose"/>

    <node pkg="scantrack" exec="odometry_node" output="screen">
      <remap from="points" to="$(var topic)"/>
      <param from="$(var config)"/>
      <param name="base_frame" value="$(var base_frame)" type="str"/>
      <param name="odom_frame" value="$(var lidar_odom_frame)" type="str"/>
      <param name="publish_tf" value="$(var publish_odom_tf)"/>
      <param name="invert_tf" value="$(var invert_odom_tf)"/>
      <param name="use_sim_time" value="$(var use_sim_time)"/>
    </node>

    <include file="$(find-pkg-share scantrack)/launch/replay.launch.xml">
      <arg name="input" value="$(var bagfile)"/>
      <arg name="bag_topic" value="$(var topic)"/>
      <arg name="lock_step" value="true"/>
      <arg name="clock" value="true"/>
    </include>

    <node pkg="rviz2" exec="rviz2" if="$(var visualize)"
          args="-d $(find-pkg-share scantrack)/config/lidar.rviz -f $(var lidar_odom_frame)">
      <remap from="points" to="$(var topic)"/>
    </node>
  </group>
</launch>
