// The local surface at each point of a tree. Twin of src/registration/surface.rs.
#include "kdtree.cuh"
#include "pairs.cuh"

constexpr u32 NEIGHBOURS = 10, FEWEST_NEIGHBOURS = 5, FEWEST_IN_A_PART = 3;
constexpr float MAX_THICKNESS = 0.4f, MIXED = 0.2f;

struct Fitting {
    float squared_radius;
    Vec3 plane;
    u32 splits;
};

// The nearest few, ascending. Indexed by constants only, so that they stay in registers.
struct NearestFew {
    float squared_distances[NEIGHBOURS];
    u32 places[NEIGHBOURS];

    __device__ float bound() const { return squared_distances[NEIGHBOURS - 1]; }

    __device__ void scan(const float4* points, Vec3 query, u32 first, u32 count) {
        for (u32 place = first; place < first + count; place++) {
            const float distance = squared_norm(xyz(points[place]) - query);
            if (distance >= bound()) continue;
#pragma unroll
            for (int i = NEIGHBOURS - 1; i >= 0; i--) {
                const int before = max(i - 1, 0);
                const bool shifts = i > 0 && distance < squared_distances[before];
                if (distance < squared_distances[i])
                    places[i] = shifts ? places[before] : place,
                    squared_distances[i] = shifts ? squared_distances[before] : distance;
            }
        }
    }
};

// The sums over some neighbours' offsets from a point.
struct Moments {
    Vec3 sum{0, 0, 0};
    Mat3 products = Mat3::diagonal(0);
    u32 count = 0;

    __device__ void add(Vec3 offset) { sum = sum + offset, products = products + outer(offset, offset), count++; }

    // All zero where there are fewer than `fewest`.
    __device__ Surface surface(u32 fewest, Vec3 plane) const {
        const auto trace_of = [](const Mat3& m) { return m.x.x + m.y.y + m.z.z; };
        const Mat3 own = products + outer(sum, sum * (-1.0f / count)), scatter = own + outer(plane, plane * trace_of(own));
        const float trace = trace_of(scatter);
        if (count < fewest || !(trace > 0)) return {};
        Mat3 axes;
        const Vec3 spread = eigen(scatter * (1 / trace), axes);
        const bool flat = spread.y > MIN_WIDTH * spread.z && spread.x < MAX_THICKNESS * spread.y;
        const float thickness = count > 3 ? fmaxf(spread.x, 0) / (count - 3) : spread.y;
        return {axes.x, float(flat), axes.z, thickness * trace, spread.y * trace, spread.z * trace, {}};
    }
};

// One thread takes one point in sorted order, and writes its surface.
extern "C" __global__ void fit_surfaces(const float4* points, const Node* nodes, const u32* count, Fitting fitting, Surface* surfaces) {
    const u32 place = thread_index();
    if (place >= *count) return;
    const Vec3 centre = xyz(points[place]);
    NearestFew nearest;
#pragma unroll
    for (u32 i = 0; i < NEIGHBOURS; i++) nearest.squared_distances[i] = fitting.squared_radius, nearest.places[i] = NONE;
    search({points, nodes, *count}, centre, 0, nearest);

    // Of all neighbours, or of those on the centre's side of the plane through `mean`.
    const auto moments_of = [&](Vec3 normal, Vec3 mean) {
        Moments moments;
#pragma unroll
        for (u32 i = 0; i < NEIGHBOURS; i++) {
            if (nearest.places[i] == NONE) continue;
            const Vec3 offset = xyz(points[nearest.places[i]]) - centre;
            if ((dot(normal, offset - mean) > 0) == (dot(normal, mean) < 0)) moments.add(offset);
        }
        return moments;
    };
    const Moments all = moments_of({}, {});
    Surface surface = all.surface(FEWEST_NEIGHBOURS, fitting.plane);
    if (fitting.splits && surface.is_wide() && surface.thickness * all.count > MIXED * surface.width) {
        const Surface part = moments_of(surface.normal, all.sum * (1.0f / all.count)).surface(FEWEST_IN_A_PART, fitting.plane);
        if (part.length > 0 && (!part.is_wide() || part.thickness * surface.width < surface.thickness * part.width)) surface = part;
    }
    surfaces[place] = surface;
}
