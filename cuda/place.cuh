// Where the lanes of half a warp find a tile, its halo, and the awake bits of the tiles around it.
#pragma once
#include "schedule.cuh"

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
    // For each direction, the lanes within one voxel of it, then those within two.
    unsigned facing[2];

    __device__ __forceinline__ explicit Lane(const Job& job) {
        UNROLLED for (int which = 0; which < 3; which++) offsets[which] = offset_of(job, cell_of(which));
        UNROLLED for (int turn = 0; turn < 2; turn++) {
            auto [x, y, z] = direction_of(turn);
            bits[turn] = bit_of(job, int(blockIdx.x) + x + y * int(job.stride_y.value) + z * int(job.stride_z.value));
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
    unsigned index, number;  // among its owner's tiles, and among all
    size_t start;
    int offsets[3], below, above;
    unsigned facing[2];
    unsigned layers;  // a bit for each of this lane's voxels that is in the volume

    Place() = default;
    __device__ __forceinline__ Place(const Job& job, const Lane& lane, unsigned index, bool wanted) : index(index) {
        number = index * job.owners + blockIdx.x;
        int z = quotient(number, job.stride_z), in_slab = number - z * job.stride_z.value;
        int y = quotient(in_slab, job.stride_y), x = in_slab - y * job.stride_y.value;
        start = size_t(unsigned(z * job.tiles[1] + y)) * (COLUMNS * job.row_floats) + unsigned(x * COLUMNS * TILE);
        int slab_floats = COLUMNS * job.row_floats * job.tiles[1];
        below = TILE - 1 - slab_floats, above = slab_floats, layers = wanted ? 0xf : 0;
        UNROLLED for (int which = 0; which < 3; which++) offsets[which] = lane.offsets[which];
        UNROLLED for (int turn = 0; turn < 2; turn++) facing[turn] = lane.facing[turn];
        bool is_inner = min(x, min(y, z)) > 0 && x + 1 < job.tiles[0] && y + 1 < job.tiles[1] && z + 1 < job.tiles[2];
        if (__builtin_expect(is_inner, true)) return;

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
