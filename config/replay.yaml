# The defaults of replay_node.
/**:
  ros__parameters:
    input: ""             # a file, a folder or a bag
    kind: points          # points, clusters or patches; also the topic that is published
    topic: ""             # the bag's cloud topic, if it has several
    frame_id: ""          # empty for the bag's own, or else lidar, tpc or camera
    imu: ""               # a topic, a file or off; empty for the bag's only IMU, or the folder's imu.csv
    imu_from_lidar: ""    # a file with the lidar's pose in the IMU's frame, in place of the bag's TF or the folder's own file
    prior: ""             # wheel odometry: a topic, a TUM file or off; empty for the bag's only Odometry topic
    detector: panda       # gives the unit of a file of clusters
    subscribers: 1        # how many to wait for before the first message
    rate: 1.0             # a multiple of the recorded speed (10 Hz without stamps); 0 for no pauses
    lock_step: false      # also wait for each message's answer on odom, tracks or template_cost
    answer_timeout: 10.0  # for this many seconds at most
    print_answers: false  # print a line for each answer, on stdout
    loop: false           # play again and again
    clock: false          # publish each message's stamp on /clock
    tf: true              # publish a bag's /tf and /tf_static
