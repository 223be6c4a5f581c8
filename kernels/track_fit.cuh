// A warp fits one segment, whose clusters lie in shared memory. The lanes run the filter in step, and share the work
// of dE/dx. src/tracking/fit.rs is the twin, and explains the terms.
#pragma once
#include "track_filter.cuh"

constexpr float SEED_LOOSENING = 25.0f;
constexpr float MAX_KAPPA_RATIO = 8.0f;
constexpr u32 DEDX_KEPT_TENTHS = 7;

struct Fit {
    Filter head, tail;
    float chi2, arc, dedx;
};

// A segment's clusters, in either order.
struct Points {
    const Cluster* clusters;
    u32 count;
    bool is_reversed;

    __device__ const Cluster& operator[](u32 place) const { return clusters[is_reversed ? count - 1 - place : place]; }
};

__device__ inline bool flies_backwards(const Model& model, const Cluster& first, const Cluster& last) {
    const float rise = hypotf(last.x, last.y) - hypotf(first.x, first.y);
    return fabsf(rise) > model.step ? rise < 0 : fabsf(last.z) < fabsf(first.z);
}

// Moves the filter to its closest approach to `point`, and gives the arc to there; NaN if the filter is lost.
__device__ inline float move_to(const Model& model, Filter& filter, const Cluster& point, float rate) {
    filter.settle();
    Helix& helix = filter.helix;
    const float arc = helix.arc_to(point);
    if (isnan(arc) || fabsf(helix.kappa) > MAX_KAPPA_RATIO * model.max_kappa) return nanf("");
    const u32 parts = (u32)(fabsf(helix.kappa * arc) * (1 / MAX_TURN)) + 1;
    const float part = ratio(arc, parts);
    for (u32 done = 0; done < parts; ++done) {
        filter.advance(part);
        filter.scatter(part, rate);
        helix.kappa /= 1 + part * helix.secant() * model.momentum_loss(helix.kappa, helix.slope);
    }
    return arc;
}

// Filters from the last of `points` back to the first. The fit's χ² or arc is not finite if they are no helix.
__device__ inline Fit filter_back(const Model& model, const Points& points, const Filter& tail) {
    Filter filter = tail;
    filter.reverse();
    float chi2 = 0, arc = isnan(move_to(model, filter, points[points.count - 1], 0)) ? nanf("") : 0;
    filter = Filter::seeded(model, filter.helix, tail.helix.step_arc(model.reach));
    filter.loosen(SEED_LOOSENING);

    const float step = tail.helix.step_arc(model.step);
    const float rate = model.scattering_rate(tail.helix.kappa, tail.helix.slope);
    for (u32 place = points.count; place-- > 0;) {
        Residual residual = filter.helix.residual(points[place]);
        if (fabsf(residual.arc) > step || fabsf(residual.offset) > step) {
            arc += move_to(model, filter, points[place], rate);
            residual = filter.helix.residual(points[place]);
        }
        const Innovation innovation = filter.innovation(model, residual);
        chi2 += innovation.chi2();
        filter.update(innovation);
    }
    arc += move_to(model, filter, points[0], rate);
    filter.reverse();
    return {filter, tail, chi2, arc, nanf("")};
}

// The truncated mean of amplitude over path. `samples` is shared memory with room for one value a point.
__device__ inline float truncated_mean(const Points& points, const float* amplitudes, float* samples) {
    const auto step_after = [&](u32 place) {
        const Cluster &from = points[place], &to = points[place + 1];
        return sqrtf(square(to.x - from.x) + square(to.y - from.y) + square(to.z - from.z));
    };
    u32 finite = 0;
    for (u32 place = lane_index(); place < points.count; place += WARP) {
        const u32 near = min(max(place, 1u) - 1, points.count - 4);
        const float a = step_after(near), b = step_after(near + 1), c = step_after(near + 2);
        const float sample = amplitudes[points[place].index] / fminf(fmaxf(a, b), fmaxf(fminf(a, b), c));
        samples[place] = isfinite(sample) ? sample : nanf("");
        finite += isfinite(sample);
    }
    __syncwarp();
    const u32 kept = (warp_sum(finite) * DEDX_KEPT_TENTHS + 9) / 10;
    float sum = 0;
    for (u32 place = lane_index(); place < points.count; place += WARP) {
        const float own = samples[place];
        u32 weaker = 0;
        for (u32 other = 0; other < points.count; ++other) {
            weaker += samples[other] < own || (samples[other] == own && other < place);
        }
        if (weaker < kept && !isnan(own)) sum += own;
    }
    return warp_sum(sum) / kept;
}
