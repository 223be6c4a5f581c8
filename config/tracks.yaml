# The defaults of tracks_node. `scantrack tracks --config` takes the same file.
# A line that is commented out is also an argument of the launch file; set here, it wins over the argument.
/**:
  ros__parameters:
    # backend: auto       # auto, cuda or cpu
    threads: 0            # CPU threads; 0 for all cores

    # detector: ""        # panda, alice, star, sphenix or a detector file; `field` (tesla) would replace its field
    amplitude: ""         # the field that holds amplitudes; empty for the first of the usual names
    method: anchored      # or tree, for small events with tracks from near the origin
    min_clusters: 10      # the fewest that make a track
    max_tan_lambda: 10.0  # the largest |dz/ds| that is searched for
    particle: auto        # by dE/dx; or electron, muon, pion, kaon, proton, deuteron, triton, helium3, alpha
    max_decay_pairs: 10000  # pairs of tracks that are tried as decays in one event; 0 seeks none
    tree:                 # for that method alone; lengths are shares of the chamber's outer radius
      scale: 1.0          # maps to the equator of the Riemann sphere
      min_radius: 0.25    # the tightest bend
      max_d0: 0.05        # how far from the axis a track may pass
      max_z0: 0.125       # and how far from z = 0
      levels: 7           # how often each axis is halved
      min_votes: 0        # cells with fewer are dropped; 0 for a quarter of a radial track's clusters

    # The rest is for the node alone.
    # shard.index: 0      # which of the nodes that share the events this is, from 0
    # shard.count: 1      # how many nodes share them
    reliability: auto     # follow the publisher; or reliable, or best_effort
    queue_size: 500       # events that may wait; then the oldest is dropped
