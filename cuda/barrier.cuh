// A barrier across the grid, which also adds up the blocks' tiles. One warp of each block takes part,
// once the others have finished. The launch is cooperative, so all blocks are resident.
//
// Counters only ever grow, by a 1 for each block and ONE_TILE for each tile. A block can be one barrier
// ahead of another, so odd and even steps count apart. Each copy is watched by half the blocks.
#pragma once
#include "schedule.cuh"

struct Barrier {
    static constexpr unsigned ONE_TILE = 1024, MOST_TILES = 4095, COPIES = 2;
    unsigned *own_copy, *watched, share;
    unsigned earlier[2] = {};  // what was seen at the barrier before last, and at the last

    // Apart from arriving, since every instruction before that holds up the whole grid.
    __device__ __forceinline__ void prepare(const Job& job, const Step& step, unsigned own_tiles) {
        auto& copies = job.tally->arrivals[step.number % 2];
        own_copy = copies[threadIdx.x % COPIES], watched = copies[blockIdx.x % COPIES];
        share = min(own_tiles, MOST_TILES) * ONE_TILE + 1;
    }

    __device__ __forceinline__ void arrive() {
        if (threadIdx.x % WARP < COPIES) asm volatile("red.release.gpu.global.add.u32 [%0], %1;" ::"l"(own_copy), "r"(share) : "memory");
    }

    __device__ __forceinline__ unsigned wait() {
        unsigned seen;
        do {
            asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(watched) : "memory");
        } while ((seen - earlier[0]) % ONE_TILE != gridDim.x * gridDim.y);
        unsigned tiles = (seen - earlier[0]) / ONE_TILE;
        earlier[0] = earlier[1], earlier[1] = seen;
        return tiles;
    }
};
