<launch>
  <arg name="topic" default="patches" description="The Image topic of stacked patches"/>
  <arg name="template" default="" description="An image; empty for the default template"/>
  <arg name="backend" default="auto" description="auto, cuda or cpu"/>
  <arg name="use_sim_time" default="false" description="Follow /clock"/>
  <arg name="config" default="$(find-pkg-share scantrack)/config/template_cost.yaml"
       description="A parameter file; what it sets wins over the arguments"/>
  <arg name="input" default="" description="An image or a folder of images to replay"/>

  <node pkg="scantrack" exec="template_cost_node" output="screen">
    <remap from="patches" to="$(var topic)"/>
    <param name="template" value="$(var template)" type="str"/>
    <param name="backend" value="$(var backend)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <param from="$(var config)"/>
  </node>

  <include file="$(find-pkg-share scantrack)/launch/replay.launch.xml">
    <arg name="input" value="$(var input)"/>
    <arg name="kind" value="patches"/>
    <arg name="lock_step" value="true"/>
    <arg name="clock" value="$(var use_sim_time)"/>
  </include>
</launch>
