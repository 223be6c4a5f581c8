#include "geometry.cuh"

// One thread widens one packed x, y, z to a float4, with the point's time (or zero) as the fourth value.
extern "C" __global__ void interleave(const Vec3* points, const float* times, u32 count, u32 timed, float4* out,
                                      u32* out_count) {
    const u32 i = thread_index();
    if (i == 0) *out_count = count;
    if (i < count) out[i] = with_w(points[i], timed ? times[i] : 0.0f);
}
