// Sampling the tracer's candidates from a 3D texture, and scoring them against the default template.
#include "collective.cuh"

constexpr int VIEW_SIDE = 10;
constexpr int VIEW_PIXELS = VIEW_SIDE * VIEW_SIDE;
constexpr int FIRST_TUBE_COLUMN = 3, LAST_TUBE_COLUMN = 6;
constexpr int WHITE = 255;
constexpr int FRACTION_BITS = 12, WEIGHT_BITS = 8;

// The twin of `Candidate` in src/template/trace/candidate.rs.
struct Candidate {
    int centre[3];
    int half_row[3];
    int half_column[2][3];
    int black;
    float gain;
};

__device__ inline u32 mix(u32 low, u32 high, int coordinate) {
    const u32 weight = (u32(coordinate) % (1 << FRACTION_BITS)) >> (FRACTION_BITS - WEIGHT_BITS);
    return low * ((1 << WEIGHT_BITS) - weight) + high * weight;
}

// The twin of `Volume::sample`. The texture unit's own filter rounds in a way that the CPU cannot repeat, and one
// different choice sends a trace another way.
__device__ inline int sample(cudaTextureObject_t volume, const int (&position)[3]) {
    const float x = (position[0] >> FRACTION_BITS) + 0.5f;
    const float y = (position[1] >> FRACTION_BITS) + 0.5f;
    const float z = (position[2] >> FRACTION_BITS) + 0.5f;
    const auto row = [&](float y, float z) {
        return mix(tex3D<unsigned short>(volume, x, y, z), tex3D<unsigned short>(volume, x + 1, y, z), position[0]);
    };
    const auto slice = [&](float z) { return mix(row(y, z), row(y + 1, z), position[1]) >> WEIGHT_BITS; };
    return mix(slice(z), slice(z + 1), position[2]) >> WEIGHT_BITS;
}

// One block scores one candidate, and one thread samples one of its pixels: view by view, then row by row.
extern "C" __global__ void score_candidates(cudaTextureObject_t volume, const Candidate* candidates, u32* costs) {
    // The candidates are in host memory, so each is read once, by neighbouring threads.
    __shared__ Candidate candidate;
    __shared__ u32 cost;
    if (threadIdx.x < sizeof(Candidate) / sizeof(u32)) {
        ((u32*)&candidate)[threadIdx.x] = ((const u32*)&candidates[blockIdx.x])[threadIdx.x];
    }
    if (threadIdx.x == 0) cost = 0;
    __syncthreads();

    u32 difference = 0;
    if (threadIdx.x < 2 * VIEW_PIXELS) {
        const int view = threadIdx.x / VIEW_PIXELS, row = threadIdx.x / VIEW_SIDE % VIEW_SIDE;
        const int column = threadIdx.x % VIEW_SIDE;
        int position[3];
        for (int axis = 0; axis < 3; axis++) {
            position[axis] = candidate.centre[axis] + (2 * row - (VIEW_SIDE - 1)) * candidate.half_row[axis] +
                             (2 * column - (VIEW_SIDE - 1)) * candidate.half_column[view][axis];
        }
        const float shade = (sample(volume, position) - candidate.black) * candidate.gain;
        const int pixel = fminf(fmaxf(shade, 0), WHITE);
        difference = column >= FIRST_TUBE_COLUMN && column <= LAST_TUBE_COLUMN ? pixel : WHITE - pixel;
    }
    difference = warp_sum(difference);
    if (lane_index() == 0) atomicAdd(&cost, difference);
    __syncthreads();
    if (threadIdx.x == 0) costs[blockIdx.x] = cost;
}
