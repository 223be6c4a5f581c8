// The local surface at each point of a tree. Twin of src/registration/surface.rs.
#include "kdtree.cuh"
#include "pairs.cuh"

constexpr u32 NEIGHBOURS = 10, FEWEST_NEIGHBOURS = 5;
constexpr float MAX_THICKNESS = 0.4f, MIN_WIDTH = 0.1f;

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

// One thread takes one point in sorted order, and writes its surface. Where all points lie in a plane with the normal
// `plane`, that is their line, drawn out along this normal.
extern "C" __global__ void fit_surfaces(const float4* points, const Node* nodes, const u32* count, float squared_radius,
                                        Vec3 plane, Surface* surfaces) {
    const u32 place = thread_index();
    if (place >= *count) return;
    const Vec3 centre = xyz(points[place]);
    NearestFew nearest;
#pragma unroll
    for (u32 i = 0; i < NEIGHBOURS; i++) nearest.squared_distances[i] = squared_radius, nearest.places[i] = NONE;
    search({points, nodes, *count}, centre, 0, nearest);

    Vec3 sum{0, 0, 0};
    Mat3 products = Mat3::diagonal(0), axes;
    u32 found = 0;
#pragma unroll
    for (u32 i = 0; i < NEIGHBOURS; i++) {
        if (nearest.places[i] == NONE) continue;
        const Vec3 offset = xyz(points[nearest.places[i]]) - centre;
        sum = sum + offset, products = products + outer(offset, offset), found++;
    }
    const auto trace_of = [](const Mat3& m) { return m.x.x + m.y.y + m.z.z; };
    const Mat3 own = products + outer(sum, sum * (-1.0f / found)), scatter = own + outer(plane, plane * trace_of(own));
    const float trace = trace_of(scatter);
    if (found < FEWEST_NEIGHBOURS || !(trace > 0)) {
        surfaces[place] = {};
        return;
    }
    const Vec3 spread = eigen(scatter * (1 / trace), axes);
    const bool is_wide = spread.y > MIN_WIDTH * spread.z, flat = is_wide && spread.x < MAX_THICKNESS * spread.y;
    surfaces[place] = {axes.x, float(flat), fmaxf(spread.x, 0) * trace / (found - 3), is_wide ? spread.y * trace : 0, {}};
}
