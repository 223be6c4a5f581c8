# The defaults of odometry_node. `scantrack odometry --config` takes the same file. Lengths are in metres.
# A line that is commented out is also an argument of a launch file. Set here, it wins over the argument, except over
# one that is given to kiss_icp.launch.xml.
/**:
  ros__parameters:
    # backend: auto             # auto, cuda or cpu
    threads: 0                  # CPU threads; 0 for all cores

    min_range: 0.5              # nearer points are dropped
    max_range: 100.0            # and farther ones
    body_min: [0.0, 0.0, 0.0]   # the corners of a box in the sensor's frame that masks the robot's own body
    body_max: [0.0, 0.0, 0.0]
    deskew: true                # undo the motion during a sweep, where points have a time
    voxel_size: 0.0             # scans and the map keep one point in each such cube; 0 follows the size of the scene
    map_keyframes: 50           # a point leaves the local map once this many later scans have been added to it
    max_iterations: 30          # of ICP, in each stage of alignment
    queue: [0]                  # the GPU search's queue length in each iteration; 0 is exact

    # base_frame: ""            # the frame whose pose is given; empty for that of the clouds

    # The rest is for the node alone.
    # odom_frame: odom
    # publish_tf: true
    # invert_tf: false          # publish base_frame -> odom_frame, where base_frame already has a parent
    # prior_topic: ""           # a nav_msgs/Odometry topic from the wheels or an EKF, to help predict the motion
    reliability: auto           # follow the publisher; or reliable, or best_effort
    queue_size: 5               # scans that may wait; then the oldest is dropped
