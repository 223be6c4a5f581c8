// The whole ICP loop in one launch, for a batch of starting poses. Twin of src/registration/cpu.rs.
#include "kdtree.cuh"
#include "step.cuh"

constexpr u32 POINT = 0, GICP = 2;
constexpr u32 FEWEST_PAIRS = 6, QUEUE_STAGES = 16;
constexpr float SHAPELESS_WEIGHT = 0.03f, GICP_THICKNESS = 1e-3f;
constexpr float REMATCH_TOLERANCES = 5.0f;

struct Schedule {
    u32 method, iterations, points;
    float first_gate, last_gate, kernel_share, settled_share, tolerance, prior;
    unsigned char queue[QUEUE_STAGES];
};

struct Outcome {
    Pose<double> pose;
    double sums[SUMS];
    u32 iterations, settled, sampled, unused;
};

// What every block of a team works out alike from the sums.
struct Progress {
    Pose<double> pose;
    Step travelled;
    float gate, moved_since_match;
    u32 iterations;
    bool settled, done;

    __device__ void advance(const double* sums, const Schedule& schedule) {
        done = true;
        if (sums[PAIRS] < FEWEST_PAIRS) return;
        const Step step = schedule.method == POINT ? point_to_point_step(sums) : gauss_newton_step(sums, travelled, schedule.prior);
        const float moved = sqrt(dot(step.shift, step.shift) + dot(step.turn, step.turn) * sums[SQUARED_LEVER] / sums[WEIGHT]);
        if (!(moved < infinity())) return;
        pose = {rotation_by(step.turn) * pose.rotation, pose.translation + step.shift};
        travelled = {travelled.shift + step.shift, travelled.turn + step.turn};
        const bool queue_changes = iterations < QUEUE_STAGES - 1 && schedule.queue[iterations] != schedule.queue[QUEUE_STAGES - 1];
        moved_since_match = queue_changes ? infinity() : moved_since_match + moved;
        settled = gate == schedule.last_gate && moved < schedule.tolerance && !queue_changes;
        iterations++;
        done = settled || iterations >= schedule.iterations;
        if (moved < schedule.settled_share * gate) gate = fmaxf(gate / 2, schedule.last_gate);
    }
};

// The weight of a residual in each direction; 1 along the target's normal.
__device__ inline Mat3 information(u32 method, float4 target_surface, Vec3 source_normal) {
    const Vec3 normal = xyz(target_surface);
    if (method == POINT) return Mat3::diagonal(1);
    if (method != GICP) return target_surface.w > 0 ? outer(normal, normal) : Mat3::diagonal(SHAPELESS_WEIGHT);
    const Mat3 c = Mat3::diagonal(2) + (outer(normal, normal) + outer(source_normal, source_normal)) * (GICP_THICKNESS - 1);
    const Mat3 adjugate{cross(c.y, c.z), cross(c.z, c.x), cross(c.x, c.y)};
    return adjugate * (2 * GICP_THICKNESS / dot(c.x, adjugate.x));
}

__device__ inline void add(float* sums, Vec3 v) { sums[0] += v.x, sums[1] += v.y, sums[2] += v.z; }

// `lever` runs from the source's origin to the point.
__device__ inline void add_normal_equations(float* sums, Vec3 lever, Vec3 residual, const Mat3& weight) {
    const Vec3 jacobian[6] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {0, -lever.z, lever.y}, {lever.z, 0, -lever.x}, {-lever.y, lever.x, 0}};
    u32 next = 0;
#pragma unroll
    for (int i = 0; i < 6; i++) {
        const Vec3 weighted = weight * jacobian[i];
#pragma unroll
        for (int j = 0; j < 6; j++)
            if (j >= i) sums[next++] += dot(weighted, jacobian[j]);
        sums[GRADIENT + i] += dot(weighted, residual);
    }
}

__device__ inline void add_moments(float* sums, Vec3 source, Vec3 target, float weight) {
    const Mat3 product = outer(target, source * weight);
    add(sums, source * weight), add(sums + 3, target * weight);
    add(sums + 6, product.x), add(sums + 9, product.y), add(sums + 12, product.z);
}

// Leaves the warp's total of `sums[k]` in lane k. Each round trades half of what is left: 31 shuffles, not 160.
__device__ inline float transpose_sum(float* sums) {
#pragma unroll
    for (u32 half = WARP / 2; half > 0; half /= 2) {
        const bool upper_half = lane_index() & half;
#pragma unroll
        for (u32 k = 0; k < WARP / 2; k++) {
            if (k >= half) continue;
            const float kept = upper_half ? sums[k + half] : sums[k], traded = upper_half ? sums[k] : sums[k + half];
            sums[k] = kept + __shfl_xor_sync(ALL_LANES, traded, half);
        }
    }
    return sums[0];
}

// The sum over the block's warps of each lane's value, valid in the first warp.
__device__ inline double sum_warps(double value) {
    __shared__ double values[WARPS_PER_BLOCK][WARP];
    values[threadIdx.x / WARP][lane_index()] = value;
    __syncthreads();
    if (threadIdx.x < WARP)
        for (u32 warp = 1; warp < WARPS_PER_BLOCK; warp++) value += values[warp][threadIdx.x];
    return value;
}

// Cooperative. Each start has a team of `team_size` blocks with its own barrier. A thread searches for, masks and
// weighs a few float4 source points. `partial_sums` holds two rounds, so that one barrier a round is enough.
extern "C" __global__ void __launch_bounds__(BLOCK)
    align(const float4* target_points, const Node* target_nodes, const u32* target_count, const float4* target_surfaces,
          const float4* source_points, const u32* source_count, const float4* source_surfaces, Schedule schedule,
          const Pose<double>* starts, u32 team_size, u32* matches, double* partial_sums, u32* barriers, Outcome* outcomes) {
    __shared__ Progress progress;
    __shared__ Schedule plan;
    __shared__ double totals[SUMS];
    const u32 team = blockIdx.x / team_size, rank = blockIdx.x % team_size;
    const Tree tree{target_points, target_nodes, *target_count};
    const u32 count = *source_count, sampled = min(count, schedule.points);
    // A small source is dealt out to all warps, a few lanes each: a warp takes as long as its lanes' paths together.
    const u32 warps = team_size * WARPS_PER_BLOCK;
    const Share share(sampled, threadIdx.x / WARP * team_size + rank, warps);
    matches += u64(team) * sampled;
    if (threadIdx.x == 0) plan = schedule, progress = {starts[team], {}, schedule.first_gate, infinity(), 0, false, false};
    __syncthreads();

    for (u32 round = 0;; round++) {
        const Mat3 rotation = progress.pose.rotation.as<float>();
        const Vec3 translation = progress.pose.translation.as<float>();
        // The last round only measures the final pose.
        const bool last = progress.done, rematch = progress.moved_since_match > REMATCH_TOLERANCES * schedule.tolerance;
        const float gate = last ? schedule.last_gate : progress.gate, kernel = gate * schedule.kernel_share;
        const auto source_index = [&](u32 i) { return sampled == count ? i : u32(u64(i) * count / sampled); };

        for (u32 i = share.begin + lane_index(); rematch && i < share.end; i += WARP) {
            const Vec3 point = rotation * xyz(source_points[source_index(i)]) + translation;
            Nearest nearest{gate * gate, NONE};
            if (round > 0 && matches[i] != NONE) nearest.offer(matches[i], squared_norm(xyz(tree.points[matches[i]]) - point));
            search(tree, point, plan.queue[min(round, QUEUE_STAGES - 1)], nearest);
            matches[i] = nearest.place;
        }

        float sums[SUMS] = {};
        for (u32 i = share.begin + lane_index(); i < share.end; i += WARP) {
            const u32 match = matches[i], index = source_index(i);
            if (match == NONE) continue;
            const Vec3 lever = rotation * xyz(source_points[index]), residual = lever + translation - xyz(tree.points[match]);
            const float4 surface = target_surfaces[match];
            if (squared_norm(residual) >= gate * gate) continue;
            const Vec3 source_normal = schedule.method == GICP ? rotation * xyz(source_surfaces[index]) : Vec3{0, 0, 0};
            const Mat3 directions = information(schedule.method, surface, source_normal);
            const float squared_error = dot(residual, directions * residual);
            // Geman-McClure.
            const float root = kernel * kernel / (kernel * kernel + squared_error), weight = root * root;
            if (schedule.method == POINT && !last) add_moments(sums, lever, lever - residual, weight);
            else add_normal_equations(sums, lever, residual, directions * weight);
            sums[PAIRS] += 1, sums[SQUARED_ERROR] += squared_error;
            sums[WEIGHT] += weight, sums[SQUARED_LEVER] += weight * dot(lever, lever);
        }

        double* const partial = partial_sums + (round % 2 * gridDim.x + team * team_size) * SUMS;
        const double in_block = sum_warps(transpose_sum(sums));
        if (threadIdx.x < SUMS) partial[rank * SUMS + threadIdx.x] = in_block;
        team_barrier(barriers + team, rank, team_size);
        double in_some_blocks = 0;
#pragma unroll 9
        for (u32 block = threadIdx.x / WARP; block < team_size; block += WARPS_PER_BLOCK)
            in_some_blocks += partial[block * SUMS + lane_index()];
        const double total = sum_warps(in_some_blocks);

        if (last) {
            Outcome& outcome = outcomes[team];
            if (rank == 0 && threadIdx.x < SUMS) outcome.sums[threadIdx.x] = total;
            if (rank == 0 && threadIdx.x == 0)
                outcome.pose = progress.pose, outcome.iterations = progress.iterations, outcome.settled = progress.settled,
                outcome.sampled = sampled;
            return;
        }
        if (threadIdx.x < SUMS) totals[threadIdx.x] = total;
        __syncwarp();
        if (threadIdx.x == 0) {
            if (rematch) progress.moved_since_match = 0;
            progress.advance(totals, plan);
        }
        __syncthreads();
    }
}
