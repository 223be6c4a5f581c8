# A helix along z, given at its closest approach to the z axis. Lengths are in metres.

int8 charge             # +1 or -1; 0 with the field off
float64 pt              # transverse momentum, GeV/c; NaN with the field off

float64 phi0            # azimuth of the direction of flight, rad
float64 kappa           # curvature in the xy plane, 1/m; positive when the track turns anticlockwise
float64 d0              # signed distance from the axis, m: the point is (-d0 sin phi0, d0 cos phi0, z0)
float64 z0              # m
float64 tan_lambda      # dz/ds, where s is arc length in the xy plane
float64[25] covariance  # of (phi0, kappa, d0, z0, tan_lambda), row by row

float64 chi2
uint32 ndf
float64 dedx            # truncated mean of amplitude per metre of path; NaN without amplitudes

uint32[] clusters       # indices of the track's points in the event's cloud, in row-major order
