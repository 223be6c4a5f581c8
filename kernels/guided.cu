// The whole guided ICP loop in one launch, for a batch of starts. Twin of src/registration/guided/cpu.rs.
#include "kdtree.cuh"
#include "pairs.cuh"

constexpr float COVERED_VARIANCES = 9.0f, REMAINING_STEPS = 16.0f, FASTEST_COOLING = 1.0f / 32, SLOWEST_COOLING = 0.8f;
constexpr double OVER_RELAXATION = 2.0;
// The four sets of sums, and places in them, as in src/registration/guided/survey.rs.
constexpr u32 FIT = 0, CHECKS = 1, TIMED = 2, TWICE_TIMED = 3, SETS = 4;
constexpr u32 WIDENING = 31, UNWEIGHTED = 21, INLIERS = 27, PLAIN_ERROR = 28, LIKELIHOOD = 29;

struct Course {
    u32 iterations, points;
    float tolerance, gate, kernel, widest_kernel, noise, least_variance, usual_range;
    Vec3 plane;
    u32 takes_lone_points;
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
    // The last step, and its squared length under the Hessian.
    double last[6], last_size;
    float heat, moved_since_match;
    u32 iterations;
    bool settled, done;

    __device__ void advance(const double* sums, const Course& course) {
        done = true;
        if (sums[PAIRS] < FEWEST_PAIRS) return;
        Step step = solve(sums, [&](int, int, u32 k) { return guide.information[k]; }, [&](int i) { return guide.gradient[i]; });
        double x[6] = {step.shift.x, step.shift.y, step.shift.z, step.turn.x, step.turn.y, step.turn.z}, along_last = 0, size = 0;
#pragma unroll
        for (int i = 0; i < 6; i++) {
            const double gradient = sums[GRADIENT + i] + guide.gradient[i];
            along_last -= gradient * last[i], size -= gradient * x[i];
        }
        const double stretch = along_last > 0 && 2 * along_last * along_last > size * last_size ? OVER_RELAXATION : 1;
        step = {step.shift * stretch, step.turn * stretch}, last_size = size * stretch * stretch;
#pragma unroll
        for (int i = 0; i < 6; i++) last[i] = x[i] *= stretch;
        const float moved = length(step, sums);
        if (!(moved < infinity())) return;
        guide.start = {rotation_by(step.turn) * guide.start.rotation, guide.start.translation + step.shift};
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

// A pair's distance along one normal. Twin of src/registration/guided/residual.rs.
struct Residual {
    static constexpr float GRAZING = 0.02f, LEAST_RECEDING = 0.3f, MOST_RECEDING = 0.9995f;
    static constexpr float EDGE_TILT = 0.1f, EDGE_FREEDOM = 8.0f, SCATTER_SHARE = 0.3f;
    static constexpr float COVERED_UNEVENNESS = 16.0f, LONE_SCATTER = 0.1f, LONE_DOUBT = 0.5f;
    Vec3 normal;
    float precision, slack;
    Vec3 tilts[2];

    __device__ void weigh(float unevenness, float weight, const Course& course) {
        precision = weight * course.least_variance / (course.least_variance + unevenness), slack = COVERED_UNEVENNESS * unevenness;
    }

    // False if the pair measures nothing.
    __device__ bool measure(const Surface& surface, Vec3 lever, Vec3 offset, const Course& course) {
        const float range = sqrtf(dot(lever, lever)), range_variance = course.noise * course.noise;
        const bool has_rays = course.usual_range > 0;
        const Vec3 ray = lever * (1 / range);
        const float along = dot(surface.axis, ray);
        float scatter, tilt;
        if (surface.is_wide()) {
            if (has_rays && fabsf(dot(surface.normal, ray)) < GRAZING) return false;
            normal = surface.normal, scatter = surface.thickness, tilt = fmaxf(scatter, range_variance) / surface.width;
        } else if (has_rays && fabsf(along) >= LEAST_RECEDING && fabsf(along) < MOST_RECEDING) {
            const Vec3 facing = ray - surface.axis * along;
            normal = facing * rsqrtf(dot(facing, facing)), scatter = surface.width / EDGE_FREEDOM, tilt = EDGE_TILT;
        } else {
            return false;
        }
        tilts[0] = cross(normal, surface.axis) * sqrtf(tilt), tilts[1] = surface.axis * sqrtf(fmaxf(scatter, range_variance) / surface.length);
        const float by_tilts = dot(tilts[0], offset) * dot(tilts[0], offset) + dot(tilts[1], offset) * dot(tilts[1], offset);
        const float nearness = has_rays ? fminf(range / course.usual_range, 1) : 1;
        weigh(SCATTER_SHARE * scatter + by_tilts, nearness, course);
        return true;
    }
};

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
    template <u32 SET> __device__ void add(float* sums, Vec3 lever, Vec3 offset, float time, const Residual& residual) const {
        const Vec3 normal = residual.normal;
        const float distance = dot(normal, offset), precision = residual.precision;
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
        const float narrow = course.kernel * course.kernel + residual.slack, wide = narrow + widening, root = wide / (wide + distance * distance);
        const float weight = root * root * precision * narrow / wide;
        if (SET == FIT) {
            add_equations(sums, jacobian, distance, weight);
            sums[PAIRS] += 1, sums[SQUARED_ERROR] += weight * distance * distance, sums[WEIGHT] += weight;
            sums[SQUARED_LEVER] += weight * dot(lever, lever), sums[WIDENING] += widening;
        } else if (SET == CHECKS) {
            add_hessian(sums, lever, (outer(residual.tilts[0], residual.tilts[0]) + outer(residual.tilts[1], residual.tilts[1])) * weight);
            add_outer<3>(sums + UNWEIGHTED, jacobian, precision);
            sums[PLAIN_ERROR] += distance * distance, sums[LIKELIHOOD] += root * root;
        } else {
            add_equations(sums, jacobian, distance, weight * (SET == TIMED ? time : time * time));
        }
    }

    template <u32 SET> __device__ void add_pair(float* sums, float4 source, Vec3 target, const Surface& surface) const {
        const Vec3 lever = rotation * xyz(source), offset = lever + translation - target;
        if (squared_norm(offset) >= squared_gate(lever)) return;
        if (SET == CHECKS) sums[INLIERS] += 1;
        Residual residual;
        // A surface gives one distance, a 2D scanner's plane a second, and a lone point one along each axis.
        const bool is_lone = course.takes_lone_points && surface.length == 0;
        if (is_lone) residual.weigh(Residual::LONE_SCATTER * course.gate * course.gate, 1, course);
        else if (!residual.measure(surface, lever, offset, course)) return;
        const u32 distances = is_lone ? 3 : dot(course.plane, course.plane) > 0 ? 2 : 1;
#pragma unroll 1
        for (u32 k = 0; k < distances; k++) {
            if (is_lone || k > 0) {
                residual.normal = is_lone ? Vec3{float(k == 0), float(k == 1), float(k == 2)} : course.plane;
                residual.tilts[0] = residual.normal * (is_lone ? Residual::LONE_DOUBT : 0), residual.tilts[1] = {};
            }
            add<SET>(sums, lever, offset, source.w, residual);
        }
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
    if (threadIdx.x < 6) progress.last[threadIdx.x] = 0;
    if (threadIdx.x == 0)
        progress.last_size = 0, progress.heat = 1, progress.moved_since_match = infinity(), progress.iterations = 0, progress.settled = false,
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
