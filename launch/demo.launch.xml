<!-- slam_node, tracks_node and template_cost_node, each fed with its simulated sample. -->
<launch>
  <let name="share" value="$(find-pkg-share scantrack)"/>
  <arg name="input" default="$(var share)/data/lidar/scans" description="A bag or a folder of scans"/>
  <arg name="backend" default="auto" description="auto, cuda or cpu"/>
  <arg name="rviz" default="false" description="Start RViz"/>
  <let name="print_answers" value="true"/>

  <!-- slam_node holds all of odometry_node. -->
  <group>
    <include file="$(var share)/launch/slam.launch.xml"/>
  </group>
  <group>
    <include file="$(var share)/launch/tracks.launch.xml">
      <arg name="input" value="$(var share)/data/tpc/events.csv"/>
    </include>
  </group>
  <group>
    <include file="$(var share)/launch/template_cost.launch.xml">
      <arg name="input" value="$(var share)/data/patches"/>
    </include>
  </group>
</launch>
