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

// Keeps the compiler from taking a 64-bit address apart again, which triples the arithmetic for each access.
template <class T>
__device__ __forceinline__ T* settled(T* address) {
    asm("" : "+l"(address));
    return address;
}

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

    // Past the border, a voxel stands in for its missing neighbour.
    auto within = [&](int index, int axis) { return unsigned(max(0, min(index, job.shape[axis] - 1))); };
    int x = tile.x * TILE_X, y = tile.y * TILE_Y, z = tile.z * TILE_Z + first_layer;
    unsigned lowest = within(z - 1, 2);
    auto place = [&](int dx, int dy) {
        return size_t(lowest * job.shape[1] + within(y + dy, 1)) * job.row_floats + within(x + dx, 0);
    };
    size_t own = place(column, row), ring = place(ring_column, ring_row);
    const float *own_phi = settled(from + own), *own_speed = settled(job.speed + own);
    const float *ring_phi = settled(from + ring), *ring_speed = settled(job.speed + ring);

    float phi[LAYERS + 2], phi_ring[LAYERS + 2], speed[LAYERS + 2], speed_ring[LAYERS + 2];
    UNROLLED for (int layer = 0; layer < LAYERS + 2; layer++) {
        unsigned slice = (within(z + layer - 1, 2) - lowest) * job.slice_floats;
        phi[layer] = __ldcg(own_phi + slice);
        phi_ring[layer] = __ldcg(ring_phi + slice);
        speed[layer] = __ldg(own_speed + slice);
        if (layer > 0 && layer <= LAYERS) speed_ring[layer] = __ldg(ring_speed + slice);
    }
    unsigned* flips = job.flips + (size_t(tile.index) * (WARP / 4) + lane / 4);
    unsigned flip_counts = __ldcg(flips);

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

    float after[LAYERS];
    UNROLLED for (int layer = 0; layer < LAYERS; layer++) {
        auto phi_at = [&](int dx, int dy, int dz) {
            return dx || dy ? own_cache[dy * CACHE_ROW + (layer + 1 + dz) * CACHE_LAYER + dx] : phi[layer + 1 + dz];
        };
        auto speed_at = [&](int dx, int dy, int dz) {
            return dx || dy ? own_cache[dy * CACHE_ROW + CACHE_SPEED + layer * CACHE_LAYER + dx] : speed[layer + 1 + dz];
        };
        after[layer] = step_voxel<EDGE>(phi_at, speed_at, job.weights);
    }

    // A bit for each layer. phi is never -0, so its sign bit says which side a voxel is on.
    int existing = x + column < job.shape[0] && y + row < job.shape[1] ? job.shape[2] - z : 0;
    float* own_next = settled(to + own + (z - lowest) * job.slice_floats);
    unsigned changed = 0, was_inside = 0, is_inside = 0;
    UNROLLED for (int layer = LAYERS - 1; layer >= 0; layer--) {
        if (layer < existing) __stcg(own_next + layer * job.slice_floats, after[layer]);
        if (layer < existing && after[layer] != phi[layer + 1]) changed |= 1 << layer;
        was_inside = __funnelshift_l(__float_as_uint(phi[layer + 1]), was_inside, 1);
        is_inside = __funnelshift_l(__float_as_uint(after[layer]), is_inside, 1);
    }

    unsigned any = __ballot_sync(ALL_LANES, changed);
    if (!any) return;
    seen.last_change = step;
    unsigned bottom = __ballot_sync(ALL_LANES, changed << first_layer & 1);
    unsigned top = __ballot_sync(ALL_LANES, changed << first_layer >> (TILE_Z - 1));
    wake_neighbours(job, waking, tile, bottom, any, top);

    if (unsigned flipped = (was_inside ^ is_inside) & changed) {
        seen.gained += __popc(flipped & is_inside) - __popc(flipped & was_inside);
        unsigned shift = lane % 4 * 8 + first_layer, ones = flip_counts >> shift, twos = ones >> TILE_Z;
        if (unsigned fresh = flipped & ~(ones & twos)) {
            atomicXor(flips, (fresh | (ones & fresh) << TILE_Z) << shift);
            seen.last_fresh_flip = step;
        }
    }
}
