# The STAR TPC at RHIC, with 45 pad rows.
unit: cm
field: 0.5
inner_radius: 57.0
outer_radius: 198.0
z_min: -215.0
z_max: 215.0
sigma_xy: 0.15
sigma_z: 0.18
spacing: 2.5
reach: 20.0
radiation_length: 13000
energy_loss: 2.4
