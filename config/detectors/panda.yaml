# The TPC once proposed for PANDA at FAIR. Copy this file to describe your own chamber.
# The chamber is a hollow cylinder around the z axis, in a uniform field along z.
unit: cm                # mm, cm or m: of the lengths below, and of the clusters
field: 2.0              # tesla, signed; 0 gives straight tracks
inner_radius: 14.8      # leave a margin: real clusters lie just outside the nominal bounds
outer_radius: 42.2
z_min: -40.5
z_max: 110.5
sigma_xy: 0.02          # a cluster's error in x and in y
sigma_z: 0.1
spacing: 0.5            # the usual distance between the clusters of a track

# The rest is optional.
reach: 4.0              # how far from a cluster its neighbours are sought (default: 8 spacings)
radiation_length: 30000 # of the gas (default: 300 m)
energy_loss: 1.6        # keV for each unit of length, at minimum ionisation (default: 0)
