// Building the kd-tree of kdtree.cuh in one launch, and plain nearest-neighbour queries.
// The nodes are those of the keys' radix tree, each found independently (Karras, 2012).
#include "kdtree.cuh"
#include "sort.cuh"

constexpr float CELLS_PER_AXIS = 1024;

__device__ inline Child empty_box() {
    return {{infinity(), infinity(), infinity()}, 0, {-infinity(), -infinity(), -infinity()}, 0};
}

__device__ inline void grow(Child& box, Vec3 low, Vec3 high) { box.low = lower(box.low, low), box.high = upper(box.high, high); }

__device__ inline Child warp_box(Child box) {
    box.low = {warp_min(box.low.x), warp_min(box.low.y), warp_min(box.low.z)};
    box.high = {warp_max(box.high.x), warp_max(box.high.y), warp_max(box.high.z)};
    return box;
}

__device__ inline Child block_box(Child box) {
    __shared__ Child warp_boxes[WARPS_PER_BLOCK];
    box = warp_box(box);
    __syncthreads();
    if (lane_index() == 0) warp_boxes[threadIdx.x / WARP] = box;
    __syncthreads();
    return warp_box(warp_boxes[lane_index() % WARPS_PER_BLOCK]);
}

__device__ inline Child bounding_box(const float4* points, u32 count, Child* block_boxes, u32* barrier) {
    Child box = empty_box();
    for (u32 i = thread_index(); i < count; i += thread_count()) grow(box, xyz(points[i]), xyz(points[i]));
    box = block_box(box);
    if (threadIdx.x == 0) block_boxes[blockIdx.x] = box;
    grid_barrier(barrier);
    for (u32 block = threadIdx.x; block < gridDim.x; block += BLOCK) grow(box, block_boxes[block].low, block_boxes[block].high);
    return block_box(box);
}

// A coordinate's cell, with two zeros between its bits.
__device__ inline u32 spread_cell(float scaled) {
    u32 bits = u32(fminf(fmaxf(scaled, 0.0f), CELLS_PER_AXIS - 1));
    bits = (bits | bits << 16) & 0x030000ffu;
    bits = (bits | bits << 8) & 0x0300f00fu;
    bits = (bits | bits << 4) & 0x030c30c3u;
    return (bits | bits << 2) & 0x09249249u;
}

// The leading bits that other sorted keys share with the one at `origin`. Places extend the keys, so no two are equal.
struct Prefixes {
    const uint2* keys;
    int count, origin;

    __device__ int with(int other) const {
        if (other < 0 || other >= count) return -1;
        const u32 difference = keys[origin].x ^ keys[other].x;
        return difference ? __clz(difference) : 32 + __clz(origin ^ other);
    }

    // The farthest offset in `direction`, below `limit` (a power of two), that shares more than `bits`.
    __device__ int reach(int direction, int bits, int limit) const {
        int offset = 0;
        for (int step = limit / 2; step > 0; step /= 2)
            if (with(origin + (offset + step) * direction) > bits) offset += step;
        return offset;
    }
};

// Fills in the node that has one end at `index`, but for the boxes of children that are nodes too.
// Gives how many children are leaves, or NONE if the node is itself inside a leaf.
__device__ inline u32 link_node(int index, const uint2* keys, const float4* sorted, u32 count, Node* nodes, u32* parents) {
    const Prefixes shared{keys, int(count), index};
    const int direction = shared.with(index + 1) > shared.with(index - 1) ? 1 : -1;
    const int outside = shared.with(index - direction);
    int limit = LEAF_SIZE;
    while (shared.with(index + limit * direction) > outside) limit *= 2;
    if (limit == LEAF_SIZE) return NONE;
    const int other_end = index + shared.reach(direction, outside, limit) * direction;
    const int split = index + shared.reach(direction, shared.with(other_end), limit) * direction + min(direction, 0);

    u32 leaves = 0;
    for (u32 side = 0; side < 2; side++) {
        const u32 first = side ? split + 1 : min(index, other_end), last = side ? max(index, other_end) : split;
        Child child = empty_box();
        if (last - first < LEAF_SIZE) {
#pragma unroll
            for (u32 i = 0; i < LEAF_SIZE; i++) {
                const Vec3 point = xyz(sorted[min(first + i, last)]);
                grow(child, point, point);
            }
            child.link = leaf_link(first, last - first + 1), leaves++;
        } else {
            child.link = split + side, parents[child.link] = 2 * index + side;
        }
        nodes[index].children[side] = child;
    }
    return leaves;
}

// Carries a finished node's box towards the root. Of two children, the one that finishes last goes on.
__device__ inline void pass_boxes_up(u32 index, Node* nodes, const u32* parents, uint2* progress) {
    while (index != 0) {
        const Child left = nodes[index].children[0], right = nodes[index].children[1];
        const u32 parent = parents[index];
        nodes[parent / 2].children[parent % 2] = {lower(left.low, right.low), index, upper(left.high, right.high), 0};
        index = parent / 2;
        if (progress[index].x == 1) continue;
        __threadfence();
        if (atomicAdd(&progress[index].y, 1u) == 0) return;
        __threadfence();
    }
}

// Cooperative. In each phase a thread takes every thread_count()-th float4 point, or the node that ends at it.
extern "C" __global__ void __launch_bounds__(BLOCK)
    build_tree(const float4* points, const u32* point_count, uint2* keys, uint2* spare, u32* parents, u32* block_counts,
               Child* block_boxes, u32* barrier, float4* sorted, Node* nodes, u32* sorted_count,
               u32* not_finite) {
    const u32 count = *point_count;
    if (thread_index() == 0) *sorted_count = count;

    const Child box = bounding_box(points, count, block_boxes, barrier);
    const Vec3 extent = box.high - box.low;
    const float scale = CELLS_PER_AXIS / fmaxf(extent.x, fmaxf(extent.y, extent.z));
    for (u32 i = thread_index(); i < count; i += thread_count()) {
        const Vec3 point = xyz(points[i]), cell = (point - box.low) * scale;
        if (!(fabsf(point.x) < infinity() && fabsf(point.y) < infinity() && fabsf(point.z) < infinity())) *not_finite = 1;
        keys[i] = make_uint2(spread_cell(cell.x) << 2 | spread_cell(cell.y) << 1 | spread_cell(cell.z), i);
    }
    grid_barrier(barrier);

    sort_pairs(keys, spare, count, block_counts, barrier);
    for (u32 i = thread_index(); i < count; i += thread_count())
        sorted[i] = with_w(xyz(points[keys[i].y]), __uint_as_float(keys[i].y));
    grid_barrier(barrier);

    // For each node: how many children are leaves, and how many others have finished.
    uint2* const progress = spare;
    for (u32 i = thread_index(); i + 1 < count; i += thread_count())
        progress[i] = make_uint2(link_node(i, keys, sorted, count, nodes, parents), 0);
    grid_barrier(barrier);

    for (u32 i = thread_index(); i + 1 < count; i += thread_count())
        if (progress[i].x == 2) pass_boxes_up(i, nodes, parents, progress);
}

// One thread answers one packed x, y, z query, with the nearest point's index before sorting
// (or NONE) and its squared distance. Queries and answers are in host memory.
extern "C" __global__ void find_nearest(const float4* points, const Node* nodes, const u32* count, const Vec3* queries,
                                        u32 query_count, float bound, u32 queue_length, uint2* found) {
    const u32 i = thread_index();
    if (i >= query_count) return;
    const Vec3 query = queries[i];
    Nearest nearest{bound, NONE};
    if (squared_norm(query) < infinity()) search({points, nodes, *count}, query, queue_length, nearest);
    const u32 index = nearest.place == NONE ? NONE : __float_as_uint(points[nearest.place].w);
    found[i] = make_uint2(index, __float_as_uint(nearest.squared_distance));
}
