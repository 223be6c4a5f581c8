// A helix and its Kalman filter. Every lane of a warp holds the same one. src/tracking/filter.rs is the twin, and
// explains the terms.
#pragma once
#include "track_grid.cuh"

constexpr float MAX_TURN = 0.4f;

struct Residual {
    float arc, offset, z;
};

// sin(κs)/κ and (1 - cos κs)/κ².
__device__ inline float2 bend(float kappa, float arc) {
    const float turn_squared = square(kappa * arc);
    return make_float2(arc * (1 - turn_squared * (1 / 6.f - turn_squared * (1 / 120.f))),
                       arc * arc * (0.5f - turn_squared * (1 / 24.f - turn_squared * (1 / 720.f))));
}

__device__ inline float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

struct Helix {
    float x, y, z, cos, sin, kappa, slope;

    __device__ float3 position() const { return make_float3(x, y, z); }
    __device__ float secant() const { return sqrtf(1 + slope * slope); }
    __device__ float step_arc(float path) const { return fminf(ratio(path, secant()), ratio(MAX_TURN, fabsf(kappa))); }

    // A point's distance ahead and to the left.
    __device__ float2 local(const Cluster& point) const {
        const float dx = point.x - x, dy = point.y - y;
        return make_float2(dx * cos + dy * sin, dy * cos - dx * sin);
    }

    __device__ float arc_to(const Cluster& point) const {
        const auto [ahead, left] = local(point);
        return kappa == 0 ? ahead : atan2f(kappa * ahead, 1 - kappa * left) / kappa;
    }

    __device__ Residual residual(const Cluster& point) const {
        const auto [ahead, left] = local(point);
        const float sine_squared = square(kappa * ahead);
        const float arc = ahead * (1 + sine_squared * (1 / 6.f + sine_squared * (3 / 40.f)));
        const float sagitta = 0.5f * kappa * arc * arc * (1 - sine_squared * (1 / 12.f));
        return {arc, (left - sagitta) * (1 - 0.5f * sine_squared), point.z - z - slope * arc};
    }

    // Turns the direction towards (ahead, left) of its own frame.
    __device__ void rotate(float ahead, float left) {
        const float new_cos = cos * ahead - sin * left, new_sin = sin * ahead + cos * left;
        const float scale = rsqrtf(new_cos * new_cos + new_sin * new_sin);
        cos = new_cos * scale, sin = new_sin * scale;
    }

    __device__ Helix moved(float arc) const {
        const float2 bent = bend(kappa, arc);
        const float ahead = bent.x, left = kappa * bent.y;
        Helix next{x + ahead * cos - left * sin, y + ahead * sin + left * cos, z + slope * arc, cos, sin, kappa, slope};
        next.rotate(1 - kappa * left, kappa * ahead);
        return next;
    }
};

struct Innovation {
    float offset, z, offset_variance, z_variance;
    float gain_across[3], gain_along[2];

    __device__ float chi2() const { return ratio(offset * offset, offset_variance) + ratio(z * z, z_variance); }

    __device__ Innovation of_lane(u32 lane) const {
        const auto take = [&](float value) { return __shfl_sync(ALL_LANES, value, lane); };
        return {take(offset), take(z), take(offset_variance), take(z_variance),
                {take(gain_across[0]), take(gain_across[1]), take(gain_across[2])},
                {take(gain_along[0]), take(gain_along[1])}};
    }
};

struct Filter {
    Helix helix;
    float correction[5], across[6], along[3];

    __device__ static Filter seeded(const Model& model, const Helix& helix, float baseline) {
        const float xy = model.variance_xy, z = model.z_variance(helix.slope), per_square = 1 / square(baseline);
        const float kappa = fminf(6 * xy * per_square * per_square, square(model.max_kappa));
        return {helix, {}, {xy, 0, 0, xy * per_square, 0, kappa}, {z, 0, z * per_square}};
    }

    __device__ float3 times_across(float3 v) const {
        const float* a = across;
        return make_float3(a[0] * v.x + a[1] * v.y + a[2] * v.z, a[1] * v.x + a[3] * v.y + a[4] * v.z,
                           a[2] * v.x + a[4] * v.y + a[5] * v.z);
    }

    __device__ Innovation innovation(const Model& model, const Residual& residual) const {
        const float s = residual.arc, w = 0.5f * s * s, *c = correction;
        const float3 lever = make_float3(1, s, w), gain = times_across(lever);
        const float gain_z = along[0] + s * along[1], gain_slope = along[1] + s * along[2];
        return {residual.offset - (c[0] + s * c[1] + w * c[2]),
                residual.z - (c[3] + s * c[4]),
                model.variance_xy + fmaxf(dot(gain, lever), 0),
                model.z_variance(helix.slope) + fmaxf(gain_z + s * gain_slope, 0),
                {gain.x, gain.y, gain.z},
                {gain_z, gain_slope}};
    }

    __device__ void update(const Innovation& innovation) {
        const float *g = innovation.gain_across, *h = innovation.gain_along;
        float k[3], l[2];
        for (u32 i = 0; i < 3; ++i) k[i] = ratio(g[i], innovation.offset_variance);
        for (u32 i = 0; i < 2; ++i) l[i] = ratio(h[i], innovation.z_variance);
        for (u32 i = 0; i < 3; ++i) correction[i] += k[i] * innovation.offset;
        for (u32 i = 0; i < 2; ++i) correction[3 + i] += l[i] * innovation.z;
        across[0] -= k[0] * g[0], across[1] -= k[0] * g[1], across[2] -= k[0] * g[2];
        across[3] -= k[1] * g[1], across[4] -= k[1] * g[2], across[5] -= k[2] * g[2];
        along[0] -= l[0] * h[0], along[1] -= l[0] * h[1], along[2] -= l[1] * h[1];
    }

    __device__ void settle() {
        helix.x -= correction[0] * helix.sin, helix.y += correction[0] * helix.cos, helix.z += correction[3];
        helix.rotate(1, correction[1]);
        helix.kappa += correction[2], helix.slope += correction[4];
        for (float& part : correction) part = 0;
    }

    __device__ void advance(float arc) {
        const float2 bent = bend(helix.kappa, arc);
        const float s = bent.x, w = bent.y, cos = 1 - square(helix.kappa) * w;
        const float3 to_offset = make_float3(cos, s, w), to_phi = make_float3(-square(helix.kappa) * s, cos, s);
        const float3 offset = times_across(to_offset), phi = times_across(to_phi);
        across[0] = dot(offset, to_offset), across[1] = dot(offset, to_phi), across[2] = offset.z;
        across[3] = dot(phi, to_phi), across[4] = phi.z;
        along[0] += arc * (2 * along[1] + arc * along[2]);
        along[1] += arc * along[2];
        helix = helix.moved(arc);
    }

    __device__ void scatter(float arc, float rate) {
        const float secant_squared = 1 + square(helix.slope), angle = rate * fabsf(arc) * sqrtf(secant_squared);
        const float phi = angle * secant_squared, dip = phi * secant_squared;
        const float half = 0.5f * arc, third = arc * arc * (1 / 3.f);
        across[0] += phi * third, across[1] += phi * half, across[3] += phi;
        across[5] += angle * square(helix.kappa * helix.slope);
        along[0] += dip * third, along[1] += dip * half, along[2] += dip;
    }

    __device__ void reverse() {
        helix = {helix.x, helix.y, helix.z, -helix.cos, -helix.sin, -helix.kappa, -helix.slope};
        across[1] = -across[1], across[4] = -across[4], along[1] = -along[1];
    }

    __device__ void loosen(float factor) {
        for (float& part : across) part *= factor;
        for (float& part : along) part *= factor;
    }
};
