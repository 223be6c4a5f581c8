#include "geometry.cuh"

// One thread widens one packed x, y, z, read from host memory, to a float4 whose fourth value is the point's time, or
// zero where `times` is null.
extern "C" __global__ void interleave(const Vec3* points, const float* times, u32 count, float4* out, u32* out_count) {
    const u32 i = thread_index();
    if (i == 0) *out_count = count;
    if (i < count) out[i] = with_w(points[i], times ? times[i] : 0.0f);
}
