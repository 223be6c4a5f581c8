// The detector and the sorted clusters, as the track kernels read them. src/tracking/{model,grid}.rs are the twins.
#pragma once
#include "collective.cuh"

constexpr float PION_MASS = 0.13957f;
constexpr float FIELD_OFF_MOMENTUM = 0.5f;
constexpr float SLOWEST_PION = 0.06f;

__device__ inline float square(float value) { return value * value; }

// Two ulp from the exact quotient, and several times faster on the filter's critical path.
__device__ inline float ratio(float top, float bottom) { return __fdividef(top, bottom); }

// How many lanes below this one are set in `lanes`.
__device__ inline u32 lanes_below(u32 lanes) { return __popc(lanes & ((1u << lane_index()) - 1)); }

struct Model {
    float inner_radius, outer_radius, z_min, z_max;
    float variance_xy, variance_z;
    float reach, step, max_gap, cost_per_length;
    float max_kappa, max_slope, bending, scattering, energy_loss;
    float cells_per_length;
    u32 cells_xy, cells_z, min_clusters;

    __device__ bool contains(float3 point) const {
        const float radius_squared = point.x * point.x + point.y * point.y;
        return radius_squared >= square(inner_radius) && radius_squared <= square(outer_radius) && point.z >= z_min &&
               point.z <= z_max;
    }

    __device__ float inverse_momentum_squared(float kappa, float slope) const {
        if (bending == 0) return 1 / square(FIELD_OFF_MOMENTUM);
        return fminf(ratio(square(ratio(kappa, bending)), 1 + slope * slope), 1 / square(SLOWEST_PION));
    }

    __device__ float scattering_rate(float kappa, float slope) const {
        const float inverse = inverse_momentum_squared(kappa, slope);
        return scattering * inverse * (1 + square(PION_MASS) * inverse);
    }

    __device__ float momentum_loss(float kappa, float slope) const {
        const float inverse = inverse_momentum_squared(kappa, slope);
        const float inverse_beta_squared = 1 + square(PION_MASS) * inverse;
        return energy_loss * inverse_beta_squared * sqrtf(inverse_beta_squared * inverse);
    }

    __device__ float z_variance(float slope) const { return variance_z + slope * slope * variance_xy; }

    __device__ u32 cell_along(float offset, u32 cells) const {
        return (u32)fminf(fmaxf(offset * cells_per_length, 0), cells - 1);
    }

    __device__ uint3 cell_of(float3 point) const {
        return make_uint3(cell_along(point.x + outer_radius, cells_xy), cell_along(point.y + outer_radius, cells_xy),
                          cell_along(point.z - z_min, cells_z));
    }

    // Each row of cells along x has one entry more, which holds the row's end.
    __device__ u32 entry_of(u32 x, u32 y, u32 z) const { return (z * cells_xy + y) * (cells_xy + 1) + x; }
};

// x is NaN once a track has claimed the cluster. `index` is its place in the input.
struct alignas(16) Cluster {
    float x, y, z;
    u32 index;
};

__device__ inline bool is_inside(const Cluster& point, float3 low, float3 high) {
    return point.x >= low.x && point.x <= high.x && point.y >= low.y && point.y <= high.y && point.z >= low.z &&
           point.z <= high.z;
}

// A row's clusters lie together, by cell and then in input order. The rows themselves are in no order.
struct Grid {
    const u32* cell_starts;
    const Cluster* clusters;
};

// The warp walks the cells that a box touches, a cluster to a lane, and calls visit(slot, cluster) in step.
// Lanes left over get a claimed cluster.
template <typename Visit>
__device__ inline void for_each_in_box(const Model& model, const Grid& grid, float3 low, float3 high, Visit visit) {
    const uint3 first = model.cell_of(low), last = model.cell_of(high);
    const u32 width = last.y - first.y + 1, rows = width * (last.z - first.z + 1);
    for (u32 row = lane_index(); row - lane_index() < rows; row += WARP) {
        u32 start = 0, count = 0;
        if (row < rows) {
            const u32 entry = model.entry_of(0, first.y + row % width, first.z + row / width);
            start = __ldg(grid.cell_starts + entry + first.x);
            count = __ldg(grid.cell_starts + entry + last.x + 1) - start;
        }
        const u32 through = warp_inclusive_sum(count), total = __shfl_sync(ALL_LANES, through, WARP - 1);
        for (u32 item = lane_index(); item - lane_index() < total; item += WARP) {
            u32 holder = 0;
            for (u32 step = WARP / 2; step > 0; step /= 2) {
                if (__shfl_sync(ALL_LANES, through, holder + step - 1) <= item) holder += step;
            }
            const u32 slot = item + __shfl_sync(ALL_LANES, start + count - through, holder);
            visit(slot, item < total ? grid.clusters[slot] : Cluster{nanf(""), 0, 0, 0});
        }
    }
}
