// Deskewing a scan and merging it into the local map. Twin of src/odometry/sweep.rs and cpu.rs.
#include "geometry.cuh"

constexpr u32 KNOTS = 25;

struct Sweep {
    struct {
        Vec3 turn, shift;
    } knots[KNOTS];
    float middle, rate;
};

// One thread moves one float4 (x, y, z, time) to where the sensor would have seen it in the middle of the sweep, and
// counts its time from then.
extern "C" __global__ void deskew(const float4* points, const u32* count, const __grid_constant__ Sweep sweep, float4* out,
                                  u32* out_count) {
    const u32 total = *count;
    if (thread_index() == 0) *out_count = total;
    for (u32 i = thread_index(); i < total; i += thread_count()) {
        const float half = KNOTS / 2, time = points[i].w;
        const float from_middle = fabsf(time) < infinity() ? fminf(fmaxf((time - sweep.middle) * sweep.rate, -half), half) : 0.0f;
        const u32 knot = min(u32(from_middle + half), KNOTS - 2);
        const float share = from_middle + half - knot;
        const auto before = sweep.knots[knot], after = sweep.knots[knot + 1];
        const Vec3 turn = before.turn * (1 - share) + after.turn * share, shift = before.shift * (1 - share) + after.shift * share;
        // The rotation, by the series of its exponential.
        const Vec3 point = xyz(points[i]), first = cross(turn, point);
        const float squared = dot(turn, turn);
        const float sine = 1 - squared * (1.0f / 6 - squared / 120), versine = 0.5f - squared * (1.0f / 24 - squared / 720);
        out[i] = with_w(point + first * sine + cross(turn, first) * versine + shift, from_middle / sweep.rate);
    }
}

struct MapUpdate {
    Pose<float> map_from_sensor;
    Vec3 shift;
    float max_range;
    u32 keyframe, keyframes_kept;
};

// One thread copies one float4 (x, y, z, keyframe bits): the map's points first, so that they win their voxels, then the
// scan's. A map point that is too old or too far becomes infinite, which thinning drops.
extern "C" __global__ void merge(const float4* map, const u32* map_count, const float4* scan, const u32* scan_count,
                                 MapUpdate update, float4* out, u32* out_count) {
    const u32 old = *map_count, total = old + *scan_count;
    const Pose<float>& pose = update.map_from_sensor;
    if (thread_index() == 0) *out_count = total;
    for (u32 i = thread_index(); i < total; i += thread_count()) {
        if (i >= old) {
            out[i] = with_w(pose.rotation * xyz(scan[i - old]) + pose.translation, __uint_as_float(update.keyframe));
            continue;
        }
        const Vec3 point = xyz(map[i]) + update.shift;
        const bool stays = update.keyframe - __float_as_uint(map[i].w) < update.keyframes_kept &&
                           squared_norm(point - pose.translation) < update.max_range * update.max_range;
        out[i] = with_w(stays ? point : Vec3{infinity(), 0, 0}, map[i].w);
    }
}
