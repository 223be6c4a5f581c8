// The whole guided ICP loop in one launch, for a batch of starts. Twin of src/registration/guided/cpu.rs.
#include "kdtree.cuh"
#include "pairs.cuh"

constexpr float COVERED_VARIANCES = 9.0f, REMAINING_STEPS = 16.0f, FASTEST_COOLING = 1.0f / 32, SLOWEST_COOLING = 0.6f;
constexpr float GRAZING = 0.02f;
// The four sets of sums, and places in them, as in src/registration/guided/survey.rs.
constexpr u32 FIT = 0, CHECKS = 1, TIMED = 2, TWICE_TIMED = 3, SETS = 4;
constexpr u32 WIDENING = 31, UNWEIGHTED = 21, INLIERS = 27, PLAIN_ERROR = 28, LIKELIHOOD = 29;

struct Course {
    u32 iterations, points;
    float tolerance, gate, kernel, widest_kernel, noise;
    Vec3 plane;
    unsigned char queue[QUEUE_STAGES];
};

// Symmetric matrices are their upper triangles, by rows.
struct Guide {
    Pose<double> start;
    double information[21], gradient[6];
    float spread[21], unused;
};

struct Outcome {
    Pose<double> pose;
    double findings[SETS][SUMS];
    u32 iterations, settled, sampled, unused;
};

static_assert(sizeof(Guide) == 400 && sizeof(Outcome) == 1136, "as in src/registration/guided/cuda.rs");

// What every block of a team works out alike from the sums. The guide's start and gradient follow the pose.
struct Progress {
    Guide guide;
    float heat, moved_since_match;
    u32 iterations;
    bool settled, done;

    __device__ void advance(const double* sums, const Course& course) {
        done = true;
        if (sums[PAIRS] < FEWEST_PAIRS) return;
        const Step step = solve(sums, [&](int, int, u32 k) { return guide.information[k]; }, [&](int i) { return guide.gradient[i]; });
        const float moved = length(step, sums);
        if (!(moved < infinity())) return;
        guide.start = {rotation_by(step.turn) * guide.start.rotation, guide.start.translation + step.shift};
        const double x[6] = {step.shift.x, step.shift.y, step.shift.z, step.turn.x, step.turn.y, step.turn.z};
#pragma unroll
        for (int i = 0; i < 6; i++) {
            double pull = guide.gradient[i];
#pragma unroll
            for (int j = 0; j < 6; j++) pull += guide.information[min(i, j) * (11 - min(i, j)) / 2 + max(i, j)] * x[j];
            guide.gradient[i] = pull;
        }
        const bool queue_changes = iterations < QUEUE_STAGES - 1 && course.queue[iterations] != course.queue[QUEUE_STAGES - 1];
        moved_since_match = queue_changes ? infinity() : moved_since_match + moved;
        const float widening = float(sums[WIDENING]) / float(sums[PAIRS]), narrow = course.kernel * course.kernel;
        settled = widening < narrow && moved < course.tolerance && !queue_changes;
        done = ++iterations >= course.iterations || settled;
        const float cooling = fminf(fmaxf(REMAINING_STEPS * moved * moved / widening, FASTEST_COOLING), SLOWEST_COOLING);
        heat = widening * cooling < narrow ? 0 : heat * cooling;
    }
};

// Adds the upper triangle of weight v vᵀ, by rows.
template <int N> __device__ inline void add_outer(float* sums, const float* v, float weight) {
    u32 next = 0;
#pragma unroll
    for (int i = 0; i < N; i++)
#pragma unroll
        for (int j = 0; j < N; j++)
            if (j >= i) sums[next++] += weight * v[i] * v[j];
}

__device__ inline void add_equations(float* sums, const float* jacobian, float distance, float weight) {
    add_outer<6>(sums, jacobian, weight);
#pragma unroll
    for (int i = 0; i < 6; i++) sums[GRADIENT + i] += weight * distance * jacobian[i];
}

// One visit to all pairs.
struct Pass {
    const Course& course;
    const float* spread;
    Mat3 rotation;
    Vec3 translation;
    float heat;

    __device__ float squared_gate(Vec3 lever) const {
        const float variance = spread[0] + spread[6] + spread[11] + (spread[15] + spread[18] + spread[20]) * dot(lever, lever);
        return course.gate * course.gate + 4 * heat * fminf(COVERED_VARIANCES * variance, course.widest_kernel * course.widest_kernel);
    }

    // Adds a pair's distance along one normal to one set of sums.
    template <u32 SET> __device__ void add(float* sums, Vec3 lever, float time, Vec3 normal, float distance, float precision, float tilt) const {
        const Vec3 arm = cross(lever, normal);
        const float jacobian[6] = {normal.x, normal.y, normal.z, arm.x, arm.y, arm.z};
        float widening = 0;
        if (SET == FIT && heat > 0) {
            float variance = 0;
            u32 next = 0;
#pragma unroll
            for (int i = 0; i < 6; i++)
#pragma unroll
                for (int j = 0; j < 6; j++)
                    if (j >= i) variance += (i == j ? 1 : 2) * spread[next++] * jacobian[i] * jacobian[j];
            widening = heat * fminf(COVERED_VARIANCES * variance, course.widest_kernel * course.widest_kernel);
        }
        // Geman-McClure. A pair under a wider kernel is that much less certain.
        const float narrow = course.kernel * course.kernel, wide = narrow + widening, root = wide / (wide + distance * distance);
        const float weight = root * root * precision * narrow / wide;
        if (SET == FIT) {
            add_equations(sums, jacobian, distance, weight);
            sums[PAIRS] += 1, sums[SQUARED_ERROR] += weight * distance * distance, sums[WEIGHT] += weight;
            sums[SQUARED_LEVER] += weight * dot(lever, lever), sums[WIDENING] += widening;
        } else if (SET == CHECKS) {
            add_hessian(sums, lever, (Mat3::diagonal(1) + outer(normal, normal * -1.0f)) * (weight * tilt));
            add_outer<3>(sums + UNWEIGHTED, jacobian, precision);
            sums[PLAIN_ERROR] += distance * distance, sums[LIKELIHOOD] += root * root;
        } else {
            add_equations(sums, jacobian, distance, weight * (SET == TIMED ? time : time * time));
        }
    }

    template <u32 SET> __device__ void add_pair(float* sums, float4 source, Vec3 target, const Surface& surface) const {
        const Vec3 lever = rotation * xyz(source), offset = lever + translation - target, normal = surface.normal;
        if (squared_norm(offset) >= squared_gate(lever)) return;
        if (SET == CHECKS) sums[INLIERS] += 1;
        if (!(surface.width > 0) || dot(normal, lever) * dot(normal, lever) < GRAZING * GRAZING * dot(lever, lever)) return;
        const float range_variance = course.noise * course.noise, distance = dot(normal, offset);
        const float tilt = fmaxf(surface.thickness, range_variance) / surface.width;
        const float precision = range_variance / (range_variance + surface.thickness + tilt * (dot(offset, offset) - distance * distance));
        add<SET>(sums, lever, source.w, normal, distance, precision, tilt);
        if (dot(course.plane, course.plane) > 0) add<SET>(sums, lever, source.w, course.plane, dot(course.plane, offset), precision, 0);
    }
};

// The points of one thread: some of the source's, evenly picked, each with its place in the target or NONE.
struct Pairs {
    const float4 *source_points, *target_points;
    const Surface* target_surfaces;
    u32* matches;
    u32 count, sampled;
    Share share;

    __device__ float4 source(u32 i) const { return source_points[sampled == count ? i : u32(u64(i) * count / sampled)]; }

    template <u32 SET> __device__ void give(const Pass& pass, const Team<SETS>& team, u32 round) const {
        float sums[SUMS] = {};
        for (u32 i = share.begin + lane_index(); i < share.end; i += WARP) {
            const u32 match = matches[i];
            if (match == NONE) continue;
            const Surface surface = target_surfaces[match];
            pass.add_pair<SET>(sums, source(i), xyz(target_points[match]), surface);
        }
        team.give(round, SET, sums);
    }
};

// Cooperative. Each start has a team of `team_size` blocks with its own barrier. A thread searches for, masks and
// weighs a few float4 source points (x, y, z, time).
extern "C" __global__ void __launch_bounds__(BLOCK)
    align_guided(const float4* target_points, const Node* target_nodes, const u32* target_count, const Surface* target_surfaces,
                 const float4* source_points, const u32* source_count, u32 is_timed, const __grid_constant__ Course course,
                 const Guide* guides, u32 team_size, u32* matches, double* partial_sums, u32* barriers, Outcome* outcomes) {
    __shared__ Progress progress;
    __shared__ double totals[SUMS];
    const Team<SETS> team(team_size, partial_sums, barriers);
    const Tree tree{target_points, target_nodes, *target_count};
    const u32 count = *source_count, sampled = min(count, course.points);
    const Share share = team.share(sampled);
    matches += u64(team.index) * sampled;
    const Pairs pairs{source_points, target_points, target_surfaces, matches, count, sampled, share};
    // The guides are in host memory, so they are fetched in one go.
    if (threadIdx.x < sizeof(Guide) / 8) ((u64*)&progress.guide)[threadIdx.x] = ((const u64*)&guides[team.index])[threadIdx.x];
    if (threadIdx.x == 0)
        progress.heat = 1, progress.moved_since_match = infinity(), progress.iterations = 0, progress.settled = false,
        progress.done = course.iterations == 0;
    __syncthreads();

    for (u32 round = 0;; round++) {
        // The last round only surveys the final pose.
        const bool last = progress.done, rematch = progress.moved_since_match > REMATCH_TOLERANCES * course.tolerance;
        const Pose<double>& pose = progress.guide.start;
        const Pass pass{course, progress.guide.spread, pose.rotation.as<float>(), pose.translation.as<float>(), last ? 0 : progress.heat};

        for (u32 i = share.begin + lane_index(); rematch && i < share.end; i += WARP) {
            const Vec3 lever = pass.rotation * xyz(pairs.source(i)), point = lever + pass.translation;
            Nearest nearest{pass.squared_gate(lever), NONE};
            if (round > 0 && matches[i] != NONE) nearest.offer(matches[i], squared_norm(xyz(tree.points[matches[i]]) - point));
            search(tree, point, course.queue[min(round, QUEUE_STAGES - 1)], nearest);
            matches[i] = nearest.place;
        }

        pairs.give<FIT>(pass, team, round);
        if (last) pairs.give<CHECKS>(pass, team, round);
        if (last && is_timed) pairs.give<TIMED>(pass, team, round), pairs.give<TWICE_TIMED>(pass, team, round);
        team.meet();

        if (last) {
            Outcome& outcome = outcomes[team.index];
            for (u32 set = team.rank; set < SETS; set += team_size) {
                const double total = set < TIMED || is_timed ? team.total(round, set) : 0;
                if (threadIdx.x < SUMS) outcome.findings[set][threadIdx.x] = total;
            }
            if (team.rank == team_size - 1 && threadIdx.x == 0)
                outcome.pose = pose, outcome.iterations = progress.iterations, outcome.settled = progress.settled, outcome.sampled = sampled;
            return;
        }
        const double total = team.total(round, FIT);
        if (threadIdx.x < SUMS) totals[threadIdx.x] = total;
        __syncwarp();
        if (threadIdx.x == 0) {
            if (rematch) progress.moved_since_match = 0;
            progress.advance(totals, course);
        }
        __syncthreads();
    }
}
