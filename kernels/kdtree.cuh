// The kd-tree's layout and its search.
//
// Points are sorted by Morton key, so each key bit is a split along one axis. A point's fourth value holds the bits of
// its index before sorting. A node holds the tight boxes of both its children: one load decides where to go.
#pragma once
#include "geometry.cuh"

constexpr u32 LEAF_SIZE = 16;
// 30 key bits, then the index bits that split equal keys.
constexpr u32 MAX_DEPTH = 64;

// A link is a node's index, or LEAF | first point << 4 | (points - 1).
constexpr u32 LEAF = 0x80000000u;
__device__ inline u32 leaf_link(u32 first, u32 points) { return LEAF | first << 4 | (points - 1); }

struct __align__(16) Child {
    Vec3 low;
    u32 link;
    Vec3 high;
    u32 unused;

    __device__ float squared_distance(Vec3 p) const { return squared_norm(upper(upper(low - p, p - high), {0, 0, 0})); }
};

struct Node {
    Child children[2];
};

struct Tree {
    const float4* points;
    const Node* nodes;
    u32 count;
};

// The branches not tried yet. With a length, a priority queue that drops the farthest when full: fast and
// approximate. With length 0, a stack that drops nothing: exact.
struct Pending {
    struct __align__(8) Branch {
        float squared_distance;
        u32 link;
    };
    Branch* branches;
    u32 length, size;

    __device__ void push(Branch branch) {
        u32 at = size;
        if (length == 0 || size < length) {
            size++;
            for (; length > 0 && at > 0 && branches[at - 1].squared_distance < branch.squared_distance; at--)
                branches[at] = branches[at - 1];
        } else {
            if (branch.squared_distance >= branches[0].squared_distance) return;
            for (at = 0; at + 1 < size && branches[at + 1].squared_distance > branch.squared_distance; at++)
                branches[at] = branches[at + 1];
        }
        branches[at] = branch;
    }

    // The next branch that could still hold something nearer than `bound`, or NONE.
    __device__ u32 pop(float bound) {
        while (size > 0) {
            const Branch branch = branches[--size];
            if (branch.squared_distance < bound) return branch.link;
        }
        return NONE;
    }
};

// Offers `best` each point that may beat `best.bound()`, a squared distance.
template <typename Best> __device__ inline void search(const Tree& tree, Vec3 query, u32 queue_length, Best& best) {
    if (tree.count == 0) return;
    Pending::Branch branches[MAX_DEPTH];
    Pending pending{branches, queue_length, 0};
    u32 link = tree.count > LEAF_SIZE ? 0 : leaf_link(0, tree.count);
    while (true) {
        // Lanes descend until all are at a leaf, which keeps a warp together.
        while (!(link & LEAF)) {
            const Child left = tree.nodes[link].children[0], right = tree.nodes[link].children[1];
            const float to_left = left.squared_distance(query), to_right = right.squared_distance(query);
            const bool left_first = to_left <= to_right;
            const float near = left_first ? to_left : to_right, far = left_first ? to_right : to_left;
            if (far < best.bound()) pending.push({far, left_first ? right.link : left.link});
            link = near < best.bound() ? (left_first ? left.link : right.link) : pending.pop(best.bound());
        }
        if (link == NONE) return;
        best.scan(tree.points, query, (link & ~LEAF) >> 4, (link & 15) + 1);
        link = pending.pop(best.bound());
    }
}

// The one nearest point, by its place in the sorted order.
struct Nearest {
    float squared_distance;
    u32 place;

    __device__ float bound() const { return squared_distance; }

    __device__ void offer(u32 candidate, float distance) {
        if (distance < squared_distance) squared_distance = distance, place = candidate;
    }

    // A short leaf repeats its last point, so that all loads leave together without branches.
    __device__ void scan(const float4* points, Vec3 query, u32 first, u32 count) {
#pragma unroll
        for (u32 i = 0; i < LEAF_SIZE; i++) {
            const u32 candidate = first + min(i, count - 1);
            offer(candidate, squared_norm(xyz(points[candidate]) - query));
        }
    }
};
