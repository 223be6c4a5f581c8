// Range filter and voxel thinning. The lowest index wins a voxel and the order is kept, so runs repeat.
#include "geometry.cuh"

struct Filter {
    float voxel_size, min_range, max_range;
    Vec3 body_min, body_max;

    __device__ bool keeps(Vec3 p) const {
        const bool on_body = p.x > body_min.x && p.y > body_min.y && p.z > body_min.z && p.x < body_max.x &&
                             p.y < body_max.y && p.z < body_max.z;
        const float squared_range = squared_norm(p);
        return squared_range >= min_range * min_range && squared_range < max_range * max_range && !on_body;
    }
};

__device__ inline u64 voxel_of(Vec3 p, float per_metre) {
    const auto index = [&](float coordinate) { return u64(u32(__float2int_rd(coordinate * per_metre)) & 0x1fffffu); };
    return index(p.x) << 42 | index(p.y) << 21 | index(p.z);
}

// Enters point `i` in an open-addressed table of point indices, and gives the slot of its voxel.
__device__ inline u32 enter(u32 i, u64 voxel, const float4* points, float per_metre, u32* table, u32 table_size) {
    for (u32 probe = u32(voxel * 0x9e3779b97f4a7c15ull >> 36);; probe++) {
        const u32 slot = probe & (table_size - 1), holder = atomicCAS(&table[slot], NONE, i);
        if (holder == NONE) return slot;
        if (voxel_of(xyz(points[holder]), per_metre) != voxel) continue;
        if (i < holder) atomicMin(&table[slot], i);
        return slot;
    }
}

// Cooperative. A block takes a run of consecutive float4 points, and a thread every BLOCK-th of them.
extern "C" __global__ void __launch_bounds__(BLOCK)
    thin(const float4* points, const u32* count, Filter filter, u32* table, u32 table_size, u32* slots,
         u32* block_counts, u32* barrier, float4* out, u32* out_count) {
    const Share share(*count, blockIdx.x, gridDim.x);
    const float per_metre = 1.0f / filter.voxel_size;
    for (u32 slot = thread_index(); slot < table_size; slot += thread_count()) table[slot] = NONE;
    grid_barrier(barrier);

    for (u32 i = share.begin + threadIdx.x; i < share.end; i += BLOCK) {
        const Vec3 point = xyz(points[i]), previous = xyz(points[max(i, 1u) - 1]);
        const u64 voxel = voxel_of(point, per_metre);
        // Neighbours in a sweep mostly share a voxel, which spares the atomics.
        const bool beaten = i > 0 && filter.keeps(previous) && voxel_of(previous, per_metre) == voxel;
        slots[i] = filter.keeps(point) && !beaten ? enter(i, voxel, points, per_metre, table, table_size) : NONE;
    }
    grid_barrier(barrier);

    const auto wins = [&](u32 i) { return i < share.end && slots[i] != NONE && table[slots[i]] == i; };
    u32 winners = 0, total;
    for (u32 i = share.begin + threadIdx.x; i < share.end; i += BLOCK) winners += wins(i);
    block_exclusive_sum(winners, total);
    if (threadIdx.x == 0) block_counts[blockIdx.x] = total;
    grid_barrier(barrier);

    u32 earlier = 0, next;
    for (u32 block = threadIdx.x; block < blockIdx.x; block += BLOCK) earlier += block_counts[block];
    block_exclusive_sum(earlier, next);
    for (u32 first = share.begin; first < share.end; first += BLOCK, next += total) {
        const u32 i = first + threadIdx.x;
        const bool won = wins(i);
        const u32 rank = block_exclusive_sum(won, total);
        if (won) out[next + rank] = points[i];
    }
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) *out_count = next;
}
