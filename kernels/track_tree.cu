// The votes of the tree search, a block to a cell. src/tracking/tree/cell.rs is the twin, and explains the terms.
#include "collective.cuh"

constexpr u32 CHILDREN = 32;
constexpr float EPSILON = 1.1920929e-7f;

struct Voter {
    float x, y, height, norm, radius, z;
};

struct Angle {
    float sin, cos;
};

struct Split {
    Angle phi[2], theta[2];
    float c[2], half_phi, half_theta, plane_allowance;
    float slopes[3], intercepts[3], kappas[2], max_d0, xy_allowance, z_allowance;
};

// A bit for each of the 8 children in (φ, θ, c).
__device__ inline u32 circles_through(const Split& split, const Voter& voter) {
    const float angles = split.half_phi + split.half_theta;
    const float allowance = split.plane_allowance + 0.5f * voter.norm * angles * angles;
    u32 circles = 0;
    for (u32 circle = 0; circle < 8; ++circle) {
        const Angle phi = split.phi[circle & 1], theta = split.theta[circle >> 1 & 1];
        const float towards = voter.x * phi.cos + voter.y * phi.sin, ahead = voter.y * phi.cos - voter.x * phi.sin;
        const float plane = theta.sin * towards + theta.cos * voter.height;
        const float width = fabsf(theta.sin * ahead) * split.half_phi +
                            fabsf(theta.cos * towards - theta.sin * voter.height) * split.half_theta;
        const bool is_outgoing = ahead >= -voter.norm * split.half_phi;
        if (is_outgoing && fabsf(plane - split.c[circle >> 2]) <= width + allowance) circles |= 1u << circle;
    }
    return circles;
}

__device__ inline float arc_over(float chord, float kappa) {
    const float sine = fminf(fmaxf(0.5f * kappa * chord, EPSILON), 1);
    return chord * asinf(sine) / sine;
}

// A bit for each child that the cluster's surface may cross.
__device__ inline u32 crossed_by(const Split& split, const Voter& voter) {
    const u32 circles = circles_through(split, voter);
    if (circles == 0) return 0;
    const float squared = voter.radius * voter.radius, stretch = split.kappas[1] * split.max_d0;
    const float shortest =
        arc_over(sqrtf(fmaxf(squared - split.max_d0 * split.max_d0, 0) / (1 + stretch)), split.kappas[0]);
    const float longest = arc_over(sqrtf(squared / fmaxf(1 - stretch, EPSILON)), split.kappas[1]);
    u32 crossed = 0;
    for (u32 line = 0; line < 4; ++line) {
        const float low_slope = split.slopes[line & 1], high_slope = split.slopes[(line & 1) + 1];
        const float allowance = split.z_allowance + split.xy_allowance * fmaxf(high_slope, -low_slope);
        const float low = split.intercepts[line >> 1] + fminf(low_slope * shortest, low_slope * longest);
        const float high = split.intercepts[(line >> 1) + 1] + fmaxf(high_slope * shortest, high_slope * longest);
        if (voter.z >= low - allowance && voter.z <= high + allowance) crossed |= circles << 8 * line;
    }
    return crossed;
}

// One thread tests every blockDim.x-th cluster against the block's cell, and writes crossings[cell][cluster].
extern "C" __global__ void intersect(const Split* splits, const Voter* voters, u32 count, u32* crossings) {
    // The splits lie in host memory, so the block fetches its own once.
    __shared__ Split split;
    if (threadIdx.x < sizeof(Split) / sizeof(float)) {
        ((float*)&split)[threadIdx.x] = ((const float*)(splits + blockIdx.x))[threadIdx.x];
    }
    __syncthreads();
    for (u32 voter = threadIdx.x; voter < count; voter += blockDim.x) {
        crossings[blockIdx.x * count + voter] = crossed_by(split, voters[voter]);
    }
}

// One lane counts one child's bit over its warp's share of crossings[cell][...]; the block sums to votes[cell][child].
extern "C" __global__ void vote(const u32* crossings, u32 count, u32* votes) {
    __shared__ u32 totals[CHILDREN];
    if (threadIdx.x < CHILDREN) totals[threadIdx.x] = 0;
    __syncthreads();
    u32 own = 0;
    for (u32 voter = threadIdx.x / WARP; voter < count; voter += blockDim.x / WARP) {
        own += crossings[blockIdx.x * count + voter] >> lane_index() & 1;
    }
    atomicAdd(totals + lane_index(), own);
    __syncthreads();
    if (threadIdx.x < CHILDREN) votes[blockIdx.x * CHILDREN + threadIdx.x] = totals[threadIdx.x];
}
