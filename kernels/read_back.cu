// Copies out of each kind of texture, for `scantrack doctor` to compare with what went in.
// In each kernel one thread copies one texel to `texels`, which runs along x first, then y, then z.
#include "collective.cuh"

extern "C" __global__ void read_back_1d(cudaTextureObject_t texture, u32 count, uchar4* texels) {
    const u32 index = thread_index();
    if (index < count) texels[index] = tex1Dfetch<uchar4>(texture, index);
}

extern "C" __global__ void read_back_2d(cudaTextureObject_t texture, u32 width, u32 count, uchar4* texels) {
    const u32 index = thread_index();
    if (index < count) texels[index] = tex2D<uchar4>(texture, index % width + 0.5f, index / width + 0.5f);
}

extern "C" __global__ void read_back_3d(cudaTextureObject_t texture, u32 width, u32 height, u32 count, uchar4* texels) {
    const u32 index = thread_index(), row = index / width;
    if (index < count) {
        texels[index] = tex3D<uchar4>(texture, index % width + 0.5f, row % height + 0.5f, row / height + 0.5f);
    }
}
