// One warp's step of one 8x4x4 tile, or of some of its layers. A lane has one column of voxels.
#pragma once
#include "schedule.cuh"

// A warp's shared copy of its tile and halo. Each of six rows holds ten floats for each of six layers
// of phi and four of D; 104 floats a row puts a layer's four rows in different banks.
constexpr int CACHE_LAYER = TILE_X + 2, CACHE_SPEED = CACHE_LAYER * (TILE_Z + 2), CACHE_ROW = 104;
constexpr int CACHE_FLOATS = CACHE_ROW * (TILE_Y + 2);

// What a thread has seen since the launch began.
struct Seen {
    int gained;
    unsigned last_change, last_fresh_flip;
};

// Each of 27 lanes looks after one neighbouring tile, and wakes it if a voxel that it reads has changed.
__device__ __forceinline__ void wake_neighbours(const Job& job, unsigned* waking, Tile tile, unsigned bottom,
                                                unsigned any, unsigned top) {
    int lane = threadIdx.x % WARP, dx = lane % 3 - 1, dy = lane / 3 % 3 - 1, dz = lane / 9 - 1;
    unsigned facing = (dx < 0 ? 0x01010101u : dx > 0 ? 0x80808080u : ALL_LANES) &
                      (dy < 0 ? 0x000000ffu : dy > 0 ? 0xff000000u : ALL_LANES);
    if (dz > 1 || dx * dy * dz != 0) facing = 0;
    unsigned x = tile.x + dx, y = tile.y + dy, z = tile.z + dz;
    bool exists = x < job.tiles_x.value && y < job.tiles_y.value && z < unsigned(job.shape[2] + TILE_Z - 1) / TILE_Z;
    if (exists && (facing & (dz < 0 ? bottom : dz > 0 ? top : any))) wake(job, waking, x, y, z);
}

template <bool EDGE, int LAYERS>
__device__ __forceinline__ void step_tile(const Job& job, const float* from, float* to, unsigned* waking, Tile tile,
                                          int first_layer, float* cache, unsigned step, Seen& seen) {
    int lane = threadIdx.x % WARP, column = lane % TILE_X, row = lane / TILE_X;
    // 28 lanes also fetch one voxel each of the ring around a layer.
    bool on_ring = lane < 28;
    int ring_column = lane < 20 ? lane % 10 - 1 : lane % 2 * (TILE_X + 1) - 1;
    int ring_row = lane < 20 ? lane / 10 * (TILE_Y + 1) - 1 : (lane - 20) / 2 % TILE_Y;

    auto within = [&](int index, int axis) { return max(0, min(index, job.shape[axis] - 1)); };
    int x = tile.x * TILE_X, y = tile.y * TILE_Y, z = tile.z * TILE_Z + first_layer;
    size_t own = within(y + row, 1) * job.row_floats + within(x + column, 0);
    size_t ring = within(y + ring_row, 1) * job.row_floats + within(x + ring_column, 0);
    size_t slice_floats = job.row_floats * job.shape[1];

    float phi[LAYERS + 2], phi_ring[LAYERS + 2], speed[LAYERS + 2], speed_ring[LAYERS + 2];
    UNROLLED for (int layer = 0; layer < LAYERS + 2; layer++) {
        size_t slice = within(z + layer - 1, 2) * slice_floats;
        phi[layer] = __ldcg(from + slice + own);
        phi_ring[layer] = __ldcg(from + slice + ring);
        speed[layer] = __ldg(job.speed + slice + own);
        if (layer > 0 && layer <= LAYERS) speed_ring[layer] = __ldg(job.speed + slice + ring);
    }
    unsigned long long* flips = job.flips + (size_t(tile.index) * TILE_Z + first_layer + lane);
    unsigned long long flip_counts = lane < LAYERS ? __ldcg(flips) : 0;

    float* own_cache = cache + (row + 1) * CACHE_ROW + column + 1;
    float* ring_cache = cache + (ring_row + 1) * CACHE_ROW + ring_column + 1;
    __syncwarp();
    UNROLLED for (int layer = 0; layer < LAYERS + 2; layer++) {
        own_cache[layer * CACHE_LAYER] = phi[layer];
        if (on_ring) ring_cache[layer * CACHE_LAYER] = phi_ring[layer];
        if (layer > 0 && layer <= LAYERS) {
            own_cache[CACHE_SPEED + (layer - 1) * CACHE_LAYER] = speed[layer];
            if (on_ring) ring_cache[CACHE_SPEED + (layer - 1) * CACHE_LAYER] = speed_ring[layer];
        }
    }
    __syncwarp();

    bool in_volume = x + column < job.shape[0] && y + row < job.shape[1];
    bool changed[LAYERS], any_changed = false;
    unsigned flipped = 0;
    UNROLLED for (int layer = 0; layer < LAYERS; layer++) {
        auto phi_at = [&](int dx, int dy, int dz) {
            return dx || dy ? own_cache[dy * CACHE_ROW + (layer + 1 + dz) * CACHE_LAYER + dx] : phi[layer + 1 + dz];
        };
        auto speed_at = [&](int dx, int dy, int dz) {
            return dx || dy ? own_cache[dy * CACHE_ROW + CACHE_SPEED + layer * CACHE_LAYER + dx] : speed[layer + 1 + dz];
        };
        float before = phi[layer + 1], after = step_voxel<EDGE>(phi_at, speed_at, job.weights);
        bool exists = in_volume && z + layer < job.shape[2];
        if (exists) __stcg(to + (z + layer) * slice_floats + own, after);
        changed[layer] = exists && after != before;
        any_changed |= changed[layer];

        bool flip = exists && (after < 0.0f) != (before < 0.0f);
        if (flip) seen.gained += after < 0.0f ? 1 : -1;
        unsigned layer_flips = __ballot_sync(ALL_LANES, flip);
        if (lane == layer) flipped = layer_flips;
    }

    unsigned any = __ballot_sync(ALL_LANES, any_changed);
    if (!any) return;
    seen.last_change = step;
    unsigned bottom = __ballot_sync(ALL_LANES, first_layer == 0 && changed[0]);
    unsigned top = __ballot_sync(ALL_LANES, first_layer + LAYERS == TILE_Z && changed[LAYERS - 1]);
    wake_neighbours(job, waking, tile, bottom, any, top);

    unsigned ones = unsigned(flip_counts), twos = unsigned(flip_counts >> 32);
    if (unsigned fresh = flipped & ~(ones & twos)) {
        __stcg(flips, (unsigned long long)(twos ^ (ones & fresh)) << 32 | (ones ^ fresh));
        seen.last_fresh_flip = step;
    }
}
