// Deskewing a scan and merging it into the local map. Twin of src/odometry/cpu.rs.
#include "geometry.cuh"

struct Sweep {
    Vec3 linear, angular;
    float middle;
};

// One thread moves one float4 (x, y, z, time) to where the sensor would have seen it in the middle of the sweep.
extern "C" __global__ void deskew(const float4* points, const u32* count, Sweep sweep, float4* out, u32* out_count) {
    const u32 total = *count;
    if (thread_index() == 0) *out_count = total;
    for (u32 i = thread_index(); i < total; i += thread_count()) {
        const Vec3 point = xyz(points[i]);
        const float elapsed = fabsf(points[i].w) < infinity() ? points[i].w - sweep.middle : 0.0f;
        // A screw motion, by the series of its exponential.
        const Vec3 turn = sweep.angular * elapsed;
        const Vec3 first = cross(turn, point) + sweep.linear * elapsed, second = cross(turn, first);
        const float squared = dot(turn, turn);
        const Vec3 moved = point + first + second * (0.5f - squared / 24) + cross(turn, second) * (1.0f / 6 - squared / 120);
        out[i] = with_w(moved, 0);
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
