// The template cost of a batch of patches, and its arg-min.
#include "collective.cuh"

constexpr u32 TEXEL_BYTES = 4;
constexpr double WHITE = 255.0;

// One warp scores a patch at a time, and one thread every 32nd texel of it. `patches` holds `count` patches of
// `area` bytes end to end, so a patch may start and end in the middle of a texel.
// `winner` starts with all bits set, and ends as the least of sum * count + (count - 1 - patch): the lowest sum,
// and among equals the last patch.
extern "C" __global__ void score_patches(cudaTextureObject_t patches, u32 count, const unsigned char* pattern,
                                         u32 area, double* costs, u64* winner) {
    u64 least = ~0ull;
    for (u32 patch = thread_index() / WARP; patch < count; patch += thread_count() / WARP) {
        const u32 start = patch * area;
        u64 sum = 0;
#pragma unroll 4
        for (u32 texel = start / TEXEL_BYTES + lane_index(); texel * TEXEL_BYTES < start + area; texel += WARP) {
            const uchar4 fetched = tex1Dfetch<uchar4>(patches, texel);
            const int pixels[TEXEL_BYTES] = {fetched.x, fetched.y, fetched.z, fetched.w};
            for (u32 byte = 0; byte < TEXEL_BYTES; byte++) {
                // Wraps round for the bytes before the patch, so one test covers both ends.
                const u32 offset = texel * TEXEL_BYTES + byte - start;
                if (offset < area) sum += abs(pixels[byte] - pattern[offset]);
            }
        }
        sum = warp_sum(sum);
        if (lane_index() == 0) costs[patch] = sum / WHITE;
        least = min(least, sum * count + (count - 1 - patch));
    }
    if (lane_index() == 0) atomicMin(winner, least);
}
