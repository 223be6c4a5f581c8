<!-- Stands in for KISS-ICP's odometry.launch.py, with its arguments, frames and topics. -->
<launch>
  <!-- An argument that was not given becomes the parameter defaults.NAME, which the parameter file wins over.
       The lookup of prefix_for_VALUE finds nothing for a given one. Unlike eval, that is safe for any value. -->
  <let name="prefix_for_?" value="defaults."/>
  <let name="base_frame_as" value="$(var prefix_for_$(var base_frame ?) '')base_frame"/>
  <let name="lidar_odom_frame_as" value="$(var prefix_for_$(var lidar_odom_frame ?) '')odom_frame"/>
  <let name="publish_odom_tf_as" value="$(var prefix_for_$(var publish_odom_tf ?) '')publish_tf"/>
  <let name="invert_odom_tf_as" value="$(var prefix_for_$(var invert_odom_tf ?) '')invert_tf"/>
  <let name="use_sim_time_as" value="$(var prefix_for_$(var use_sim_time ?) '')use_sim_time"/>

  <arg name="topic" description="The lidar's PointCloud2 topic"/>
  <arg name="livox_topic" default="livox" description="Or its topic of Livox's CustomMsg"/>
  <arg name="imu_topic" default="imu" description="The Imu topic; it may stay silent"/>
  <arg name="bagfile" default="" description="A bag to replay"/>
  <arg name="base_frame" default="" description="The frame whose pose is published; empty for that of the clouds"/>
  <arg name="lidar_odom_frame" default="odom_lidar" description="The frame that poses are given in"/>
  <arg name="publish_odom_tf" default="true" description="Publish the pose on /tf"/>
  <arg name="invert_odom_tf" default="true" description="Make the odometry frame the child"/>
  <arg name="use_sim_time" default="true" description="Follow /clock"/>
  <arg name="visualize" default="false" description="Start RViz"/>
  <arg name="config" default="$(find-pkg-share scantrack)/config/odometry.yaml"
       description="The same as config_file"/>
  <arg name="config_file" default="$(var config)"
       description="A parameter file, KISS-ICP's or scantrack's; arguments that are given win over it"/>

  <group>
    <set_remap from="odom" to="kiss/odometry"/>
    <set_remap from="local_map" to="kiss/local_map"/>
    <set_remap from="deskewed" to="kiss/frame"/>
    <set_remap from="keypoints" to="kiss/keypoints"/>
    <set_remap from="imu_odom" to="kiss/imu_odometry"/>
    <set_remap from="path" to="kiss/path"/>
    <set_remap from="pose" to="kiss/pose"/>

    <node pkg="scantrack" exec="odometry_node" output="screen">
      <remap from="points" to="$(var topic)"/>
      <remap from="livox" to="$(var livox_topic)"/>
      <remap from="imu" to="$(var imu_topic)"/>
      <param from="$(var config_file)"/>
      <param name="kiss_icp_names" value="true"/>
      <param name="$(var base_frame_as)" value="$(var base_frame)" type="str"/>
      <param name="$(var lidar_odom_frame_as)" value="$(var lidar_odom_frame)" type="str"/>
      <param name="$(var publish_odom_tf_as)" value="$(var publish_odom_tf)"/>
      <param name="$(var invert_odom_tf_as)" value="$(var invert_odom_tf)"/>
      <param name="$(var use_sim_time_as)" value="$(var use_sim_time)"/>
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
