// The anchored track search: four kernels sort the clusters into the grid, four make one round, and one fits.
// src/tracking/anchored/cuda.rs queues them all at once; the counts that they pass on never leave the device.
#include "track_fit.cuh"
#include "track_follow.cuh"
#include "track_vote.cuh"

constexpr u32 MAX_CELL_CLUSTERS = 512;
constexpr u32 WINNING_PERCENT = 80;
constexpr float BIDS_PER_SCORE = 8.0f;
constexpr u32 WARPS_PER_BLOCK = 4;
constexpr u32 NO_CELL = ~0u, HOLE = ~0u;

// A bid is the candidate's score, then its anchor's input index, then the cluster's place on it. 0 is no bid.
constexpr u32 PLACE_BITS = 10, ANCHOR_BITS = 22;

struct Counters {
    u32 slots, crowded, anchors, anchors_taken, segments, members;
};

// Kept under its anchor's input index. `first_member` is set once it has won.
struct Candidate {
    u32 length, won, first_member;
    Filter tail;

    __device__ u32 needed() const { return (length * WINNING_PERCENT + 99) / 100; }
};

// A winner is copied out, since an anchor that its own track lost may anchor again in a later round.
struct Segment {
    u32 round, anchor;
    Candidate winner;
};

// `length` is 0 where the fit failed.
struct Report {
    u32 round, anchor, first_member, length;
    Fit fit;
};

__device__ inline u32 anchor_of(u64 bid) { return (bid >> PLACE_BITS) % (1u << ANCHOR_BITS); }

// One thread finds one point's cell, and its order of arrival there. `counts` starts at zero.
extern "C" __global__ void count_cells(Model model, const float3* points, u32 count, u32* counts, uint2* arrivals) {
    const u32 index = thread_index();
    if (index >= count) return;
    uint2 arrival = make_uint2(NO_CELL, 0);
    if (model.contains(points[index])) {
        const uint3 cell = model.cell_of(points[index]);
        arrival.x = model.entry_of(cell.x, cell.y, cell.z);
        arrival.y = atomicAdd(counts + arrival.x, 1u);
    }
    arrivals[index] = arrival;
}

// One warp turns the counts of one row of cells into their first slots. An overfull cell gets no room.
extern "C" __global__ void lay_out_rows(Model model, u32* cells, Counters* counters) {
    const u32 row = thread_index() / WARP, width = model.cells_xy + 1;
    if (row >= model.cells_xy * model.cells_z) return;
    cells += row * width;
    u32 total = 0;
    for (u32 x = lane_index(); x < width; x += WARP) {
        if (cells[x] > MAX_CELL_CLUSTERS) atomicAdd(&counters->crowded, cells[x]), cells[x] = 0;
        total += cells[x];
    }
    total = warp_sum(total);
    if (total == 0) return;
    u32 start = __shfl_sync(ALL_LANES, lane_index() == 0 ? atomicAdd(&counters->slots, total) : 0, 0);
    for (u32 x = lane_index(); x - lane_index() < width; x += WARP) {
        const u32 count = x < width ? cells[x] : 0, through = warp_inclusive_sum(count);
        if (x < width) cells[x] = start + through - count;
        start += __shfl_sync(ALL_LANES, through, WARP - 1);
    }
}

// One thread enters one point's index in its cell, in order of arrival.
extern "C" __global__ void list_cells(const uint2* arrivals, u32 count, const u32* cell_starts, u32* indices) {
    const u32 index = thread_index();
    if (index >= count || arrivals[index].x == NO_CELL) return;
    const u32 cell = arrivals[index].x, slot = cell_starts[cell] + arrivals[index].y;
    if (slot < cell_starts[cell + 1]) indices[slot] = index;
}

// One thread puts one point in its slot: after those of its cell that precede it in the input, so that runs repeat.
extern "C" __global__ void sort_cells(const float3* points, const uint2* arrivals, u32 count, const u32* cell_starts,
                                      const u32* indices, Cluster* clusters) {
    const u32 index = thread_index();
    if (index >= count || arrivals[index].x == NO_CELL) return;
    const u32 start = cell_starts[arrivals[index].x], end = cell_starts[arrivals[index].x + 1];
    u32 slot = start;
    for (u32 other = start; other < end; ++other) slot += indices[other] < index;
    if (slot < end) clusters[slot] = {points[index].x, points[index].y, points[index].z, index};
}

// One thread clears one slot's bid, and lists it if it is an anchor of this round.
extern "C" __global__ void pick_anchors(const Cluster* clusters, u32 round, u32 spacing, u64* bids, u32* anchors,
                                        Counters* counters) {
    const u32 slot = thread_index();
    if (slot >= counters->slots) return;
    bids[slot] = 0;
    const Cluster cluster = clusters[slot];
    const u32 mixed = (cluster.index + round * 0x01000193u) * 0x9e3779b1u;
    const bool is_anchor = ((mixed ^ (mixed >> 15)) * 0x85ebca6bu >> 16) % spacing == 0;
    if (is_anchor && !isnan(cluster.x)) anchors[atomicAdd(&counters->anchors, 1u)] = slot;
}

// One warp takes anchors off the list until none is left. For each it votes, follows the peak, and bids for the
// clusters that it found.
extern "C" __global__ void __launch_bounds__(WARPS_PER_BLOCK * WARP)
    grow_candidates(Model model, const u32* cell_starts, const Cluster* clusters, const u32* anchors,
                    Candidate* candidates, u64* bids, Counters* counters) {
    __shared__ Neighbour neighbours[WARPS_PER_BLOCK][MAX_NEIGHBOURS];
    __shared__ Trail trails[WARPS_PER_BLOCK];
    Trail& trail = trails[threadIdx.x / WARP];
    const Grid grid{cell_starts, clusters};
    const u32 anchor_count = counters->anchors, warps = thread_count() / WARP;
    const auto take_next = [&] {
        return warps + __shfl_sync(ALL_LANES, lane_index() == 0 ? atomicAdd(&counters->anchors_taken, 1u) : 0, 0);
    };
    // The first anchors go to different blocks, so that a short list spreads over the whole device.
    for (u32 next = threadIdx.x / WARP * gridDim.x + blockIdx.x; next < anchor_count; next = take_next()) {
        const Cluster anchor = clusters[anchors[next]];
        Filter seed;
        Walk track;
        if (!vote(model, grid, anchor, neighbours[threadIdx.x / WARP], seed)) continue;
        if (!follow(model, grid, seed, trail, track)) continue;
        if (lane_index() == 0) candidates[anchor.index] = {track.length, 0, 0, track.tail};
        const u64 bid = ((u64)(track.score * BIDS_PER_SCORE) << ANCHOR_BITS | anchor.index) << PLACE_BITS;
        for (u32 place = lane_index(); place < track.length; place += WARP) {
            atomicMax(bids + trail.slots[place], bid | place);
        }
    }
}

// One thread credits one slot to its highest bidder. The slot that makes a candidate win also lists its segment.
extern "C" __global__ void tally_bids(const u64* bids, u32 round, Candidate* candidates, Segment* segments,
                                      Counters* counters) {
    const u32 slot = thread_index();
    if (slot == 0) counters->anchors = counters->anchors_taken = 0;
    if (slot >= counters->slots || bids[slot] == 0) return;
    const u32 anchor = anchor_of(bids[slot]);
    Candidate& candidate = candidates[anchor];
    if (atomicAdd(&candidate.won, 1u) + 1 != candidate.needed()) return;
    candidate.first_member = atomicAdd(&counters->members, candidate.length);
    const Candidate winner{candidate.length, 0, candidate.first_member, candidate.tail};
    segments[atomicAdd(&counters->segments, 1u)] = {round, anchor, winner};
}

// One thread gives one slot to its highest bidder, if that has won. Clusters that it lost stay holes in `members`.
extern "C" __global__ void claim_clusters(const u64* bids, const Candidate* candidates, Cluster* clusters, u32* members,
                                          const Counters* counters) {
    const u32 slot = thread_index();
    if (slot >= counters->slots || bids[slot] == 0) return;
    const Candidate& candidate = candidates[anchor_of(bids[slot])];
    if (candidate.won < candidate.needed()) return;
    members[candidate.first_member + bids[slot] % (1u << PLACE_BITS)] = clusters[slot].index;
    clusters[slot].x = nanf("");
}

// One warp fits one segment at a time. It closes the holes in its `members` and puts them in order of flight.
// `reports` lies in host memory.
extern "C" __global__ void __launch_bounds__(WARPS_PER_BLOCK * WARP)
    fit_segments(Model model, const float3* positions, const float* amplitudes, u32 has_amplitudes,
                 const Segment* segments, const Counters* counters, u32* members,
                 Report* reports) {
    __shared__ Cluster all_clusters[WARPS_PER_BLOCK][MAX_TRACK_CLUSTERS];
    __shared__ float samples[WARPS_PER_BLOCK][MAX_TRACK_CLUSTERS];
    __shared__ Report all_reports[WARPS_PER_BLOCK];
    const u32 warp = threadIdx.x / WARP;
    Cluster* clusters = all_clusters[warp];
    for (u32 next = warp * gridDim.x + blockIdx.x; next < counters->segments; next += thread_count() / WARP) {
        const auto [round, anchor, candidate] = segments[next];
        u32* indices = members + candidate.first_member;
        Points points{clusters, 0, false};
        for (u32 place = lane_index(); place - lane_index() < candidate.length; place += WARP) {
            const u32 index = place < candidate.length ? indices[place] : HOLE;
            const u32 kept = __ballot_sync(ALL_LANES, index != HOLE), to = points.count + lanes_below(kept);
            if (index != HOLE) clusters[to] = {positions[index].x, positions[index].y, positions[index].z, index};
            points.count += __popc(kept);
        }
        __syncwarp();

        Fit fit = filter_back(model, points, candidate.tail);
        if (isfinite(fit.chi2 + fit.arc) && flies_backwards(model, points[0], points[points.count - 1])) {
            points.is_reversed = true;
            fit.head.reverse();
            fit = filter_back(model, points, fit.head);
        }
        if (has_amplitudes) fit.dedx = truncated_mean(points, amplitudes, samples[warp]);
        for (u32 place = lane_index(); place < points.count; place += WARP) indices[place] = points[place].index;

        // Through shared memory, so that the report crosses the bus in whole lines.
        const bool is_track = isfinite(fit.chi2 + fit.arc) && points.count >= model.min_clusters;
        const u32 length = is_track ? points.count : 0;
        if (lane_index() == 0) all_reports[warp] = {round, anchor, candidate.first_member, length, fit};
        __syncwarp();
        for (u32 word = lane_index(); word < sizeof(Report) / sizeof(u32); word += WARP) {
            ((u32*)(reports + next))[word] = ((const u32*)(all_reports + warp))[word];
        }
        __syncwarp();
    }
}
