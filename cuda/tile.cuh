// One step of one tile by half a warp. A lane has one column of four voxels.
#pragma once
#include "schedule.cuh"

// A warp's two tiles with their halos, in shared memory, as [y + 1] and then [x + 1]. Two things
// share each row, which puts the rows that are read together in different banks.
struct Cache {
    float4 columns[2][TILE + 2][2][TILE + 2];  // [tile][y][phi or D][x]
    float2 ends[TILE + 2][2][TILE + 2];        // [y][tile][x]: phi below and above the column
};

// What a thread has seen since the launch began.
struct Seen {
    int gained;
    unsigned last_change, last_fresh_flip;
};

// The columns that a lane fetches, relative to its tile: its own, one beside a face, and a corner's.
struct Cell {
    int x, y;
};
enum { OWN, FACE, CORNER };
__device__ __forceinline__ Cell cell_of(int which) {
    int lane = threadIdx.x % COLUMNS, x = lane % TILE, y = lane / TILE;
    auto outside = [](int high) { return high % 2 ? TILE : -1; };
    if (which == OWN) return {x, y};
    if (which == FACE) return y < 2 ? Cell{outside(y), x} : Cell{x, outside(y)};
    return {outside(x), outside(x / 2)};
}

// In floats, from the start of a tile.
__device__ __forceinline__ int offset_of(const Job& job, Cell cell) {
    return (cell.y >> 2) * int(COLUMNS * job.row_floats) + ((cell.x >> 2) * COLUMNS + (cell.y & 3) * TILE + (cell.x & 3)) * TILE;
}

// Of the 27 tiles around and including its own, a lane wakes two: numbers `lane` and `lane + 16`.
struct Direction {
    int x, y, z;
};
__device__ __forceinline__ Direction direction_of(int turn) {
    int index = threadIdx.x % COLUMNS + turn * COLUMNS;
    return {index % 3 - 1, index / 3 % 3 - 1, index / 9 - 1};
}

// What a lane works out once for all tiles.
struct Lane {
    int offsets[3];
    unsigned bits[2];
    // For each direction, the lanes whose change wakes it: in the next step, then in the one after.
    unsigned facing[2];

    __device__ __forceinline__ explicit Lane(const Job& job) {
        UNROLLED for (int which = 0; which < 3; which++) offsets[which] = offset_of(job, cell_of(which));
        UNROLLED for (int turn = 0; turn < 2; turn++) {
            auto [x, y, z] = direction_of(turn);
            bits[turn] = bit_of(job, x + y * int(job.stride_y.value) + z * int(job.stride_z.value));
            facing[turn] = (x < 0 ? 0x33331111u : x > 0 ? 0xcccc8888u : ALL_LANES) &
                           (y < 0 ? 0x00ff000fu : y > 0 ? 0xff00f000u : ALL_LANES);
            if (x * y * z != 0) facing[turn] &= 0xffff0000u;  // the stencil has no corners
            if (z > 1) facing[turn] = 0;
        }
    }
};

__device__ __forceinline__ unsigned quotient(unsigned n, const Divisor& by) {
    return (__umulhi(n, by.magic) + n) >> by.shift;
}

// Where a lane finds its part of a tile.
struct Place {
    unsigned index, number;  // among the block's tiles, and among all
    size_t start;
    int offsets[3], below, above;
    unsigned facing[2];
    unsigned layers;  // a bit for each of this lane's voxels that is in the volume

    Place() = default;
    __device__ __forceinline__ Place(const Job& job, const Lane& lane, unsigned index, bool wanted) : index(index) {
        number = index * job.blocks + blockIdx.x;
        int z = quotient(number, job.stride_z), in_slab = number - z * job.stride_z.value;
        int y = quotient(in_slab, job.stride_y), x = in_slab - y * job.stride_y.value;
        start = size_t(unsigned(z * job.tiles[1] + y)) * (COLUMNS * job.row_floats) + unsigned(x * COLUMNS * TILE);
        int slab_floats = COLUMNS * job.row_floats * job.tiles[1];
        below = TILE - 1 - slab_floats, above = slab_floats, layers = wanted ? 0xf : 0;
        UNROLLED for (int which = 0; which < 3; which++) offsets[which] = lane.offsets[which];
        UNROLLED for (int turn = 0; turn < 2; turn++) facing[turn] = lane.facing[turn];
        if (min(x, min(y, z)) > 0 && x + 1 < job.tiles[0] && y + 1 < job.tiles[1] && z + 1 < job.tiles[2]) return;

        // Past the border, a voxel stands in for its missing neighbour.
        auto within = [&](int first, int step, int axis) { return max(0, min(first * TILE + step, job.shape[axis] - 1)) - first * TILE; };
        UNROLLED for (int which = 0; which < 3; which++) {
            Cell cell = cell_of(which);
            offsets[which] = offset_of(job, {within(x, cell.x, 0), within(y, cell.y, 1)});
        }
        if (z == 0) below = 0;
        if (z + 1 == job.tiles[2]) above = TILE - 1;
        layers &= offsets[OWN] == lane.offsets[OWN] ? (2 << within(z, TILE - 1, 2)) - 1 : 0;
        UNROLLED for (int turn = 0; turn < 2; turn++) {
            Direction to = direction_of(turn);
            auto missing = [&](unsigned tile, int axis) { return tile >= unsigned(job.tiles[axis]); };
            if (missing(x + to.x, 0) || missing(y + to.y, 1) || missing(z + to.z, 2)) facing[turn] = 0;
        }
    }
};

// Keeps the compiler from taking a 64-bit address apart again, which triples the arithmetic for each access.
template <class T>
__device__ __forceinline__ T* settled(T* address) {
    asm("" : "+l"(address));
    return address;
}

// A lane's part of a tile and its halo, on its way from global memory.
struct Fetched {
    float4 phi[3], speed[2];
    float2 phi_ends[2], speed_ends;
    unsigned flips;

    __device__ __forceinline__ Fetched(const Job& job, const float* from, const Place& place) {
        const float *phi_tile = settled(from + place.start), *speed_tile = settled(job.speed + place.start);
        UNROLLED for (int which = 0; which < 3; which++) {
            const float *phi_column = settled(phi_tile + place.offsets[which]), *speed_column = settled(speed_tile + place.offsets[which]);
            phi[which] = __ldcg((const float4*)phi_column);
            if (which == CORNER) continue;
            speed[which] = __ldcg((const float4*)speed_column);
            phi_ends[which] = {__ldcg(phi_column + place.below), __ldcg(phi_column + place.above)};
            if (which == OWN) speed_ends = {__ldcg(speed_column + place.below), __ldcg(speed_column + place.above)};
        }
        flips = job.flips[size_t(place.number) * COLUMNS + threadIdx.x % COLUMNS];
    }

    __device__ __forceinline__ void share(Cache& cache) const {
        int half = threadIdx.x / COLUMNS % 2;
        __syncwarp();
        UNROLLED for (int which = 0; which < 3; which++) {
            auto [x, y] = cell_of(which);
            if (which != CORNER || threadIdx.x % COLUMNS < 4) cache.columns[half][y + 1][0][x + 1] = phi[which];
            if (which == CORNER) continue;
            cache.columns[half][y + 1][1][x + 1] = speed[which];
            cache.ends[y + 1][half][x + 1] = phi_ends[which];
        }
        __syncwarp();
    }
};

// The sets of awake bits for the next step and the one after, and whether to write to each.
struct Waking {
    bool for_next, for_after_next;
    unsigned *next, *after_next;
};

// Wakes the tiles that hold a voxel within REACH of one that `changed`, a bit for each layer.
template <int REACH>
__device__ __forceinline__ void wake_around(const Job& job, unsigned* set, const Lane& lane, const Place& place, unsigned changed, unsigned any) {
    constexpr unsigned LOW_LAYERS = (1 << REACH) - 1;
    unsigned bottom = __ballot_sync(ALL_LANES, changed & LOW_LAYERS);
    unsigned top = __ballot_sync(ALL_LANES, changed & LOW_LAYERS << (TILE - REACH));
    UNROLLED for (int turn = 0; turn < 2; turn++) {
        int z = direction_of(turn).z;
        unsigned lanes = (turn == 0 ? (z < 0 ? bottom : any) : (z > 0 ? top : any)) >> (threadIdx.x & COLUMNS);
        if (lanes & (REACH == 1 ? place.facing[turn] & 0xffff : place.facing[turn] >> 16)) wake(job, set, lane.bits[turn] + place.index);
    }
}

template <bool EDGE>
__device__ __forceinline__ void step_tile(const Job& job, const Lane& lane, const Place& place, const Fetched& own,
                                          const Cache& cache, float* to, Waking waking, unsigned step, Seen& seen) {
    int half = threadIdx.x / COLUMNS % 2;
    Cell cell = cell_of(OWN);
    auto pick = [](float4 column, float2 ends, int z) {
        return z < 0 ? ends.x : z == 0 ? column.x : z == 1 ? column.y : z == 2 ? column.z : z == 3 ? column.w : ends.y;
    };
    float4 phi[3][3], speed[3][3];
    float2 ends[3][3];
    UNROLLED for (int y = 0; y < 3; y++) UNROLLED for (int x = 0; x < 3; x++) {
        bool is_own = x == 1 && y == 1;
        phi[y][x] = is_own ? own.phi[OWN] : cache.columns[half][cell.y + y][0][cell.x + x];
        speed[y][x] = is_own ? own.speed[OWN] : cache.columns[half][cell.y + y][1][cell.x + x];
        ends[y][x] = is_own ? own.phi_ends[OWN] : cache.ends[cell.y + y][half][cell.x + x];
    }

    float before[TILE], after[TILE];
    unsigned changed = 0;  // a bit for each layer
    int crossed = 0;       // phi is never -0, so its sign bit says which side a voxel is on
    UNROLLED for (int z = TILE - 1; z >= 0; z--) {
        auto phi_at = [&](int dx, int dy, int dz) { return pick(phi[dy + 1][dx + 1], ends[dy + 1][dx + 1], z + dz); };
        auto speed_at = [&](int dx, int dy, int dz) { return pick(speed[dy + 1][dx + 1], own.speed_ends, z + dz); };
        before[z] = phi_at(0, 0, 0), after[z] = step_voxel<EDGE>(phi_at, speed_at, job.weights);
        if (after[z] != before[z]) changed |= 1 << z;
        crossed |= __float_as_int(before[z]) ^ __float_as_int(after[z]);
    }
    float* column = to + place.start + place.offsets[OWN];
    if (place.layers == 0xf) {
        __stcg((float4*)column, {after[0], after[1], after[2], after[3]});
    } else if (place.layers) {
        float last = place.layers == 1 ? after[0] : place.layers == 3 ? after[1] : after[2];
        __stcg((float2*)column, {after[0], place.layers == 1 ? last : after[1]});
        __stcg((float2*)column + 1, {last, last});
    }
    changed &= place.layers;

    unsigned any = __ballot_sync(ALL_LANES, changed);
    if (!any) return;
    seen.last_change = step;
    if (waking.for_next) wake_around<1>(job, waking.next, lane, place, changed, any);
    if (waking.for_after_next) wake_around<2>(job, waking.after_next, lane, place, changed, any);

    if (crossed < 0) {
        unsigned was_inside = 0, is_inside = 0;
        UNROLLED for (int z = TILE - 1; z >= 0; z--) {
            was_inside = __funnelshift_l(__float_as_uint(before[z]), was_inside, 1);
            is_inside = __funnelshift_l(__float_as_uint(after[z]), is_inside, 1);
        }
        unsigned flipped = (was_inside ^ is_inside) & changed;
        seen.gained += __popc(flipped & is_inside) - __popc(flipped & was_inside);
        if (unsigned fresh = flipped & ~(own.flips & own.flips >> TILE)) {
            job.flips[size_t(place.number) * COLUMNS + threadIdx.x % COLUMNS] = own.flips ^ (fresh | (own.flips & fresh) << TILE);
            seen.last_fresh_flip = step;
        }
    }
}
