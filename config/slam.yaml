# The defaults that slam_node has beside those of odometry.yaml, any of which may be added here.
# `scantrack slam`, `localize` and `export` take the same file with --config. Lengths are in metres.
# A line that is commented out is also an argument of the launch file; set here, it wins over the argument.
/**:
  ros__parameters:
    slam:
      max_drift: 0.1            # the largest correction by a loop, as a share of the way round it; 0 closes none
      min_overlap: 0.6          # the share of a place's points that must lie on the map for it to be recognised
      submap_length: 0.0        # the length of path in one submap; 0 for the scans' median range
      keep_moving: false        # keep what moved, or has gone, in the cloud and the grid
      grid:
        resolution: 0.0         # the side of a cell; 0 for 5 cm indoors and 15 cm outdoors
        robot_height: 0.0       # obstacles reach from the ground up to this; 0 for 0.25 above the sensor, and at least 1
        min_height: -1000.0     # best left alone: other values make only a fixed band count, in heights above the
        max_height: 1000.0      # sensor, and the grid then misses all obstacles below it

    # The rest is for the node alone.
    # mode: mapping             # or localization, or extend to add to a saved map
    # map_path: ""              # the folder to localise in or extend, or to save the map in
    # external_odometry: false  # another node publishes odom_frame -> base_frame
    # transform_tolerance: 0.5  # seconds by which map_frame -> odom_frame is dated ahead of its scan
    map_frame: map
    save_interval: 30.0         # seconds between saves to map_path; 0 for none before the end
