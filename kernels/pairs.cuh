// What the two ICP kernels share: the surface at a target point, and summing over all pairs of a team of blocks.
#pragma once
#include "step.cuh"

constexpr u32 FEWEST_PAIRS = 6, QUEUE_STAGES = 16;
constexpr float REMATCH_TOLERANCES = 5.0f, MIN_WIDTH = 0.1f;

// As in src/registration/surface.rs.
struct __align__(16) Surface {
    Vec3 normal;
    float flat;
    Vec3 axis;
    float thickness, width, length, unused[2];

    __device__ bool is_wide() const { return width > MIN_WIDTH * length; }
};

static_assert(sizeof(Surface) == 48, "as in src/registration/cuda.rs");

// `lever` runs from the source's origin to the point.
__device__ inline void add_hessian(float* sums, Vec3 lever, const Mat3& weight) {
    const Vec3 jacobian[6] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {0, -lever.z, lever.y}, {lever.z, 0, -lever.x}, {-lever.y, lever.x, 0}};
    u32 next = 0;
#pragma unroll
    for (int i = 0; i < 6; i++) {
        const Vec3 weighted = weight * jacobian[i];
#pragma unroll
        for (int j = 0; j < 6; j++)
            if (j >= i) sums[next++] += dot(weighted, jacobian[j]);
    }
}

// Leaves the warp's total of `sums[k]` in lane k. Each round trades half of what is left: 31 shuffles, not 160.
__device__ inline float transpose_sum(float* sums) {
#pragma unroll
    for (u32 half = WARP / 2; half > 0; half /= 2) {
        const bool upper_half = lane_index() & half;
#pragma unroll
        for (u32 k = 0; k < WARP / 2; k++) {
            if (k >= half) continue;
            const float kept = upper_half ? sums[k + half] : sums[k], traded = upper_half ? sums[k] : sums[k + half];
            sums[k] = kept + __shfl_xor_sync(ALL_LANES, traded, half);
        }
    }
    return sums[0];
}

// The sum over the block's warps of each lane's value, valid in the first warp. `values` is shared memory.
__device__ inline double sum_warps(double value, double (*values)[WARP]) {
    values[threadIdx.x / WARP][lane_index()] = value;
    __syncthreads();
    if (threadIdx.x < WARP)
        for (u32 warp = 1; warp < WARPS_PER_BLOCK; warp++) value += values[warp][threadIdx.x];
    return value;
}

// The blocks that work on one start. `partial_sums` holds two rounds, so that one barrier a round is enough.
template <u32 SETS> struct Team {
    u32 index, rank, size;
    double* partial_sums;
    u32* barriers;

    __device__ Team(u32 size, double* partial_sums, u32* barriers)
        : index(blockIdx.x / size), rank(blockIdx.x % size), size(size), partial_sums(partial_sums), barriers(barriers) {}

    // A small source is dealt out to all warps, a few lanes each: a warp takes as long as its lanes' paths together.
    __device__ Share share(u32 points) const { return Share(points, threadIdx.x / WARP * size + rank, size * WARPS_PER_BLOCK); }

    __device__ double* partial(u32 round, u32 set) const { return partial_sums + ((round % 2 * SETS + set) * gridDim.x + index * size) * SUMS; }

    // Hands in each thread's sums.
    __device__ void give(u32 round, u32 set, float* sums) const {
        __shared__ double values[SETS][WARPS_PER_BLOCK][WARP];
        const double in_block = sum_warps(transpose_sum(sums), values[set]);
        if (threadIdx.x < SUMS) partial(round, set)[rank * SUMS + threadIdx.x] = in_block;
    }

    __device__ void meet() const { team_barrier(barriers + index, rank, size); }

    // After the meeting: the team's total of sum k, in thread k.
    __device__ double total(u32 round, u32 set) const {
        __shared__ double values[SETS][WARPS_PER_BLOCK][WARP];
        const double* const sums = partial(round, set);
        double in_some_blocks = 0;
#pragma unroll 9
        for (u32 block = threadIdx.x / WARP; block < size; block += WARPS_PER_BLOCK) in_some_blocks += sums[block * SUMS + lane_index()];
        return sum_warps(in_some_blocks, values[set]);
    }
};
