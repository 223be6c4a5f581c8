<launch>
  <arg name="topic" default="clusters" description="The PointCloud2 topic of clusters, in metres"/>
  <arg name="detector" default="panda" description="panda, alice, star, sphenix or a detector file"/>
  <arg name="shard_index" default="0" description="Which of the nodes that share the events this is"/>
  <arg name="shard_count" default="1" description="How many nodes share the events"/>
  <arg name="backend" default="auto" description="auto, cuda or cpu"/>
  <arg name="use_sim_time" default="false" description="Follow /clock"/>
  <arg name="config" default="$(find-pkg-share scantrack)/config/tracks.yaml"
       description="A parameter file; what it sets wins over the arguments"/>
  <arg name="input" default="" description="A file or a folder of events to replay"/>
  <arg name="rviz" default="false" description="Start RViz"/>

  <node pkg="scantrack" exec="tracks_node" output="screen">
    <remap from="clusters" to="$(var topic)"/>
    <param name="detector" value="$(var detector)" type="str"/>
    <param name="shard.index" value="$(var shard_index)"/>
    <param name="shard.count" value="$(var shard_count)"/>
    <param name="backend" value="$(var backend)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <param from="$(var config)"/>
  </node>

  <include file="$(find-pkg-share scantrack)/launch/replay.launch.xml">
    <arg name="input" value="$(var input)"/>
    <arg name="kind" value="clusters"/>
    <arg name="lock_step" value="true"/>
    <arg name="clock" value="$(var use_sim_time)"/>
  </include>

  <node pkg="rviz2" exec="rviz2" if="$(var rviz)" args="-d $(find-pkg-share scantrack)/config/tracks.rviz"/>
</launch>
