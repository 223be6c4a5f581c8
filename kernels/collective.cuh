// Operations that the threads of a warp, a block or a grid perform together. Every thread of the group must call.
// Sums are taken in a fixed order, so that runs repeat exactly.
#pragma once

typedef unsigned int u32;
typedef unsigned long long u64;

constexpr u32 WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;

__device__ inline u32 thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline u32 thread_count() { return gridDim.x * blockDim.x; }
__device__ inline u32 lane_index() { return threadIdx.x % WARP; }

template <typename T> __device__ inline T warp_sum(T value) {
    for (u32 step = WARP / 2; step > 0; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

template <typename T> __device__ inline T warp_min(T value) {
    for (u32 step = WARP / 2; step > 0; step /= 2) value = min(value, __shfl_xor_sync(ALL_LANES, value, step));
    return value;
}

template <typename T> __device__ inline T warp_max(T value) {
    for (u32 step = WARP / 2; step > 0; step /= 2) value = max(value, __shfl_xor_sync(ALL_LANES, value, step));
    return value;
}

// The sum over this lane and those below it.
__device__ inline u32 warp_inclusive_sum(u32 value) {
    for (u32 step = 1; step < WARP; step *= 2) {
        const u32 below = __shfl_up_sync(ALL_LANES, value, step);
        if (lane_index() >= step) value += below;
    }
    return value;
}

// The sum over the block's threads below this one; `total` gets the sum over all.
__device__ inline u32 block_exclusive_sum(u32 value, u32& total) {
    __shared__ u32 warp_totals[WARP];
    const u32 inclusive = warp_inclusive_sum(value);
    __syncthreads();
    if (lane_index() == WARP - 1) warp_totals[threadIdx.x / WARP] = inclusive;
    __syncthreads();
    const u32 own = lane_index() < blockDim.x / WARP ? warp_totals[lane_index()] : 0;
    const u32 through = warp_inclusive_sum(own);
    total = __shfl_sync(ALL_LANES, through, WARP - 1);
    return __shfl_sync(ALL_LANES, through - own, threadIdx.x / WARP) + inclusive - value;
}

// A barrier for `blocks` blocks of a cooperative launch, of which this one is number `rank`. `arrivals` starts at
// zero and needs no reset: the blocks' shares add up to 2^31, so its top bit flips when the last one arrives.
__device__ inline void team_barrier(u32* arrivals, u32 rank, u32 blocks) {
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        const u32 before = atomicAdd(arrivals, rank == 0 ? 0x80000000u - (blocks - 1) : 1);
        while (((before ^ *(volatile u32*)arrivals) & 0x80000000u) == 0) __nanosleep(20);
        __threadfence();
    }
    __syncthreads();
}

__device__ inline void grid_barrier(u32* arrivals) { team_barrier(arrivals, blockIdx.x, gridDim.x); }
