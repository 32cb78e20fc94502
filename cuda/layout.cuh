// Turns a volume's pitched rows into tiles and back, from `job.from` to `job.to`; job.h draws both.
#pragma once
#include "job.h"

// Calls visit(x, y, z, offset in tiles) for each column; z is its lowest voxel's. A warp takes a row.
template <class Visit>
__device__ __forceinline__ void for_each_column(const Job& job, Visit visit) {
    unsigned rows = job.shape[1] * job.tiles[2];
    for (unsigned row = blockIdx.x * blockDim.y + threadIdx.y; row < rows; row += gridDim.x * blockDim.y) {
        int y = row % job.shape[1], slab = row / job.shape[1];
        size_t tile_row = size_t(slab * job.tiles[1] + y / TILE) * COLUMNS * job.row_floats;
        for (int x = threadIdx.x; x < job.shape[0]; x += blockDim.x) {
            visit(x, y, slab * TILE, tile_row + size_t(x / TILE * COLUMNS + y % TILE * TILE + x % TILE) * TILE);
        }
    }
}

__device__ __forceinline__ size_t offset_in_rows(const Job& job, int x, int y, int z) {
    return (size_t(z) * job.shape[1] + y) * job.row_floats + x;
}

extern "C" __global__ void rows_to_tiles(const Job job) {
    for_each_column(job, [&](int x, int y, int z, size_t offset) {
        auto at = [&](int layer) { return job.from[offset_in_rows(job, x, y, min(z + layer, job.shape[2] - 1))]; };
        *(float4*)(job.to + offset) = {at(0), at(1), at(2), at(3)};
    });
}

// Also finds the box outside of which phi is BAND, which is all that has to come down.
extern "C" __global__ void tiles_to_rows(const Job job) {
    Box box = {};
    for_each_column(job, [&](int x, int y, int z, size_t offset) {
        float4 column = *(const float4*)(job.from + offset);
        float values[TILE] = {column.x, column.y, column.z, column.w};
        UNROLLED for (int layer = 0; layer < TILE; layer++) {
            if (z + layer >= job.shape[2]) break;
            job.to[offset_in_rows(job, x, y, z + layer)] = values[layer];
            if (values[layer] == BAND) continue;
            int at[3] = {x, y, z + layer};
            UNROLLED for (int a = 0; a < 3; a++) {
                box.start[a] = max(box.start[a], job.shape[a] - at[a]);
                box.end[a] = max(box.end[a], at[a] + 1);
            }
        }
    });
    if (box.end[0] == 0) return;
    UNROLLED for (int a = 0; a < 3; a++) {
        atomicMax(&job.tally->bounds.start[a], box.start[a]);
        atomicMax(&job.tally->bounds.end[a], box.end[a]);
    }
}
