// A stable radix sort of (key, value) pairs inside a cooperative kernel.
#pragma once
#include "geometry.cuh"

constexpr u32 DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS;

// Orders `in` into `out` by the digit at `shift`. A warp takes a run of consecutive pairs.
// `block_counts` holds DIGITS values for each block.
__device__ inline void sort_by_digit(const uint2* in, uint2* out, u32 count, u32 shift, u32* block_counts, u32* barrier) {
    __shared__ u32 places[WARPS_PER_BLOCK][DIGITS];
    u32* const own = places[threadIdx.x / WARP];
    const Share share(count, thread_index() / WARP, thread_count() / WARP);
    for (u32 digit = lane_index(); digit < DIGITS; digit += WARP) own[digit] = 0;
    __syncwarp();
    for (u32 i = share.begin + lane_index(); i < share.end; i += WARP) atomicAdd(&own[in[i].x >> shift & (DIGITS - 1)], 1u);
    __syncthreads();

    // From here to the scatter, a thread looks after one digit.
    const bool has_digit = threadIdx.x < DIGITS;
    if (has_digit) {
        u32 sum = 0;
        for (u32 warp = 0; warp < WARPS_PER_BLOCK; warp++) {
            const u32 in_warp = places[warp][threadIdx.x];
            places[warp][threadIdx.x] = sum, sum += in_warp;
        }
        block_counts[blockIdx.x * DIGITS + threadIdx.x] = sum;
    }
    grid_barrier(barrier);

    u32 in_earlier_blocks = 0, in_all_blocks = 0, unused;
    if (has_digit) {
#pragma unroll 32
        for (u32 block = 0; block < gridDim.x; block++) {
            const u32 in_block = block_counts[block * DIGITS + threadIdx.x];
            in_all_blocks += in_block, in_earlier_blocks += block < blockIdx.x ? in_block : 0;
        }
    }
    const u32 first = block_exclusive_sum(in_all_blocks, unused) + in_earlier_blocks;
    if (has_digit)
        for (u32 warp = 0; warp < WARPS_PER_BLOCK; warp++) places[warp][threadIdx.x] += first;
    __syncthreads();

    for (u32 start = share.begin; start < share.end; start += WARP) {
        const bool has_pair = start + lane_index() < share.end;
        const uint2 pair = has_pair ? in[start + lane_index()] : make_uint2(0, 0);
        const u32 digit = has_pair ? pair.x >> shift & (DIGITS - 1) : DIGITS;
        const u32 peers = __match_any_sync(ALL_LANES, digit), rank = __popc(peers & ((1u << lane_index()) - 1));
        if (has_pair) out[own[digit] + rank] = pair;
        __syncwarp();
        if (has_pair && rank == 0) own[digit] += __popc(peers);
        __syncwarp();
    }
    grid_barrier(barrier);
}

// Sorts `pairs` by their x. `spare` is as long as `pairs`.
__device__ inline void sort_pairs(uint2* pairs, uint2* spare, u32 count, u32* block_counts, u32* barrier) {
#pragma unroll 1
    for (u32 pass = 0; pass < 32 / DIGIT_BITS; pass++)
        sort_by_digit(pass % 2 ? spare : pairs, pass % 2 ? pairs : spare, count, pass * DIGIT_BITS, block_counts, barrier);
}
