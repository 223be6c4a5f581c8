// One ICP update from the sums over all pairs, in double precision. Twin of src/registration/step.rs.
#pragma once
#include "geometry.cuh"

typedef Vector<double> Vec3d;
typedef Matrix<double> Mat3d;

// The layout of the sums. A Gauss-Newton pass starts with the Hessian's upper triangle by rows, then the gradient.
// A point-to-point pass starts with the weighted sums of p, q and q pᵀ instead.
constexpr u32 GRADIENT = 21, PAIRS = 27, SQUARED_ERROR = 28, WEIGHT = 29, SQUARED_LEVER = 30, SUMS = 32;

// A turn about the source's origin, in the target's axes, and a shift of that origin.
struct Step {
    Vec3d shift, turn;
};

__device__ inline Mat3d rotation_by(Vec3d turn) {
    const double angle = sqrt(dot(turn, turn));
    if (!(angle > 0)) return Mat3d::diagonal(1);
    double sine, cosine;
    sincos(angle, &sine, &cosine);
    const Vec3d axis = turn * (1 / angle), s = axis * sine;
    return Mat3d::diagonal(cosine) + outer(axis, axis * (1 - cosine)) + Mat3d{{0, s.z, -s.y}, {-s.z, 0, s.x}, {s.y, -s.x, 0}};
}

// About how far a step moves the points.
__device__ inline float length(Step step, const double* sums) {
    return sqrt(dot(step.shift, step.shift) + dot(step.turn, step.turn) * sums[SQUARED_LEVER] / sums[WEIGHT]);
}

// Minimises the sums' quadratic plus a prior's. `information(i, j, k)` is the prior's Hessian at row i, column j and
// place k of the triangle, and `pull(i)` its gradient.
template <typename Information, typename Pull> __device__ inline Step solve(const double* sums, Information information, Pull pull) {
    double a[6][6], x[6];
    u32 next = 0;
#pragma unroll
    for (int i = 0; i < 6; i++) {
#pragma unroll
        for (int j = 0; j < 6; j++)
            if (j >= i) a[i][j] = sums[next] + information(i, j, next), next++;
        x[i] = -sums[GRADIENT + i] - pull(i);
    }
    // Symmetric elimination; the prior keeps every pivot positive.
#pragma unroll
    for (int i = 0; i < 6; i++) {
        a[i][i] = 1 / a[i][i];
#pragma unroll
        for (int j = 0; j < 6; j++) {
            if (j <= i) continue;
            const double factor = a[i][j] * a[i][i];
#pragma unroll
            for (int k = 0; k < 6; k++)
                if (k >= j) a[j][k] -= factor * a[i][k];
            x[j] -= factor * x[i];
        }
    }
#pragma unroll
    for (int i = 5; i >= 0; i--) {
#pragma unroll
        for (int j = 0; j < 6; j++)
            if (j > i) x[i] -= a[i][j] * x[j];
        x[i] *= a[i][i];
    }
    return {{x[0], x[1], x[2]}, {x[3], x[4], x[5]}};
}

// `travelled` is the sum of the steps so far, which a spring of stiffness `prior` pulls back.
__device__ inline Step gauss_newton_step(const double* sums, Step travelled, double prior) {
    const double offset[6] = {travelled.shift.x, travelled.shift.y, travelled.shift.z,
                              travelled.turn.x,  travelled.turn.y,  travelled.turn.z};
    const auto stiffness = [&](int i) { return prior * sums[i < 3 ? WEIGHT : SQUARED_LEVER]; };
    return solve(sums, [&](int i, int j, u32) { return i == j ? stiffness(i) : 0.0; }, [&](int i) { return stiffness(i) * offset[i]; });
}

// Centralises the pairs, and takes the rotation from the SVD of their cross-covariance.
__device__ __noinline__ Step point_to_point_step(const double* sums) {
    const auto mean = [&](u32 at) { return Vec3d{sums[at], sums[at + 1], sums[at + 2]} * (1 / sums[WEIGHT]); };
    const Vec3d source_centre = mean(0), target_centre = mean(3);
    const Mat3d covariance = Mat3d{mean(6), mean(9), mean(12)} + outer(target_centre, source_centre * -1.0);
    // V comes from the eigenvectors of CᵀC, and U from C V. Cross products make both right-handed.
    Mat3d v;
    const Vec3d squares = eigen(covariance.transposed() * covariance, v);
    if (!(squares.y > 1e-12 * squares.z)) return {target_centre - source_centre, {0, 0, 0}};
    const Vec3d first = covariance * v.z * (1 / sqrt(squares.z)), second = covariance * v.y * (1 / sqrt(squares.y));
    const Mat3d r = outer(first, v.z) + outer(second, v.y) + outer(cross(first, second), cross(v.z, v.y));
    const Vec3d twice_sine_axis{r.y.z - r.z.y, r.z.x - r.x.z, r.x.y - r.y.x};
    const double twice_sine = sqrt(dot(twice_sine_axis, twice_sine_axis));
    const double angle = atan2(twice_sine, r.x.x + r.y.y + r.z.z - 1);
    return {target_centre - r * source_centre, twice_sine_axis * (twice_sine > 0 ? angle / twice_sine : 0)};
}
