// The whole ICP loop in one launch, for a batch of starting poses. Twin of src/registration/cpu.rs.
#include "kdtree.cuh"
#include "pairs.cuh"

constexpr u32 POINT = 0, GICP = 2;
constexpr float SHAPELESS_WEIGHT = 0.03f, GICP_THICKNESS = 1e-3f;

struct Schedule {
    u32 method, iterations;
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
        const float moved = length(step, sums);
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
__device__ inline Mat3 information(u32 method, const Surface& target_surface, Vec3 source_normal) {
    const Vec3 normal = target_surface.normal;
    if (method == POINT) return Mat3::diagonal(1);
    if (method != GICP) return target_surface.flat > 0 ? outer(normal, normal) : Mat3::diagonal(SHAPELESS_WEIGHT);
    const Mat3 c = Mat3::diagonal(2) + (outer(normal, normal) + outer(source_normal, source_normal)) * (GICP_THICKNESS - 1);
    const Mat3 adjugate{cross(c.y, c.z), cross(c.z, c.x), cross(c.x, c.y)};
    return adjugate * (2 * GICP_THICKNESS / dot(c.x, adjugate.x));
}

__device__ inline void add(float* sums, Vec3 v) { sums[0] += v.x, sums[1] += v.y, sums[2] += v.z; }

__device__ inline void add_normal_equations(float* sums, Vec3 lever, Vec3 residual, const Mat3& weight) {
    add_hessian(sums, lever, weight);
    add(sums + GRADIENT, weight * residual), add(sums + GRADIENT + 3, cross(lever, weight * residual));
}

__device__ inline void add_moments(float* sums, Vec3 source, Vec3 target, float weight) {
    const Mat3 product = outer(target, source * weight);
    add(sums, source * weight), add(sums + 3, target * weight);
    add(sums + 6, product.x), add(sums + 9, product.y), add(sums + 12, product.z);
}

// Cooperative. Each start has a team of `team_size` blocks with its own barrier. A thread searches for, masks and
// weighs a few float4 source points.
extern "C" __global__ void __launch_bounds__(BLOCK)
    align(const float4* target_points, const Node* target_nodes, const u32* target_count, const Surface* target_surfaces,
          const float4* source_points, const u32* source_count, const Surface* source_surfaces, Schedule schedule,
          const Pose<double>* starts, u32 team_size, u32* matches, double* partial_sums, u32* barriers, Outcome* outcomes) {
    __shared__ Progress progress;
    __shared__ Schedule plan;
    __shared__ double totals[SUMS];
    const Team<1> team(team_size, partial_sums, barriers);
    const Tree tree{target_points, target_nodes, *target_count};
    const u32 sampled = *source_count;
    const Share share = team.share(sampled);
    matches += u64(team.index) * sampled;
    if (threadIdx.x == 0) plan = schedule, progress = {starts[team.index], {}, schedule.first_gate, infinity(), 0, false, false};
    __syncthreads();

    for (u32 round = 0;; round++) {
        const Mat3 rotation = progress.pose.rotation.as<float>();
        const Vec3 translation = progress.pose.translation.as<float>();
        // The last round only measures the final pose.
        const bool last = progress.done, rematch = progress.moved_since_match > REMATCH_TOLERANCES * schedule.tolerance;
        const float gate = last ? schedule.last_gate : progress.gate, kernel = gate * schedule.kernel_share;

        for (u32 i = share.begin + lane_index(); rematch && i < share.end; i += WARP) {
            const Vec3 point = rotation * xyz(source_points[i]) + translation;
            Nearest nearest{gate * gate, NONE};
            if (round > 0 && matches[i] != NONE) nearest.offer(matches[i], squared_norm(xyz(tree.points[matches[i]]) - point));
            search(tree, point, plan.queue[min(round, QUEUE_STAGES - 1)], nearest);
            matches[i] = nearest.place;
        }

        float sums[SUMS] = {};
        for (u32 i = share.begin + lane_index(); i < share.end; i += WARP) {
            const u32 match = matches[i];
            if (match == NONE) continue;
            const Vec3 lever = rotation * xyz(source_points[i]), residual = lever + translation - xyz(tree.points[match]);
            const Surface surface = target_surfaces[match];
            if (squared_norm(residual) >= gate * gate) continue;
            const Vec3 source_normal = schedule.method == GICP ? rotation * source_surfaces[i].normal : Vec3{0, 0, 0};
            const Mat3 directions = information(schedule.method, surface, source_normal);
            const float squared_error = dot(residual, directions * residual);
            // Geman-McClure.
            const float root = kernel * kernel / (kernel * kernel + squared_error), weight = root * root;
            if (schedule.method == POINT && !last) add_moments(sums, lever, lever - residual, weight);
            else add_normal_equations(sums, lever, residual, directions * weight);
            sums[PAIRS] += 1, sums[SQUARED_ERROR] += squared_error;
            sums[WEIGHT] += weight, sums[SQUARED_LEVER] += weight * dot(lever, lever);
        }

        team.give(round, 0, sums);
        team.meet();
        const double total = team.total(round, 0);

        if (last) {
            Outcome& outcome = outcomes[team.index];
            if (team.rank == 0 && threadIdx.x < SUMS) outcome.sums[threadIdx.x] = total;
            if (team.rank == 0 && threadIdx.x == 0)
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
