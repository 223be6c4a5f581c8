# The ALICE TPC at the LHC, as in its open data. The field's sign changes between runs: see --field.
unit: cm
field: -0.5
inner_radius: 83.0
outer_radius: 253.0
z_min: -255.0
z_max: 255.0
sigma_xy: 0.15
sigma_z: 0.18
spacing: 1.0
reach: 12.0
energy_loss: 1.6
