# The sPHENIX TPC at RHIC.
unit: cm
field: 1.4
inner_radius: 28.0
outer_radius: 78.0
z_min: -112.0
z_max: 112.0
sigma_xy: 0.08
sigma_z: 0.1
spacing: 1.0
reach: 6.0
radiation_length: 10000
energy_loss: 3.0
