// Which block visits which tile, and how blocks wait for each other.
//
// Tile number n belongs to block n % blocks for good, as its tile n / blocks. So waking it is a single
// fire-and-forget OR into that block's bits: no shared list, and no round trip to claim a place in one.
#pragma once
#include "job.h"

constexpr unsigned WARP = 32, ALL_LANES = 0xffffffffu;

// Where the bit of tile number blockIdx.x + `offset` is within a set. The bit of the same neighbour of
// this block's tile i is i further on.
__device__ __forceinline__ unsigned bit_of(const Job& job, int offset) {
    int number = blockIdx.x + offset, blocks = job.blocks, block = (number % blocks + blocks) % blocks;
    return block * job.words * 32 + (number - block) / blocks;
}

// Atomics on one cache line queue up, and a sweep of a small volume wakes tiles in only a few words at
// a time. So a line holds few words, unless reading so many lines would cost more.
__device__ __forceinline__ unsigned spread(const Job& job, unsigned word) { return word + word / 4 * job.word_gap; }

__device__ __forceinline__ void wake(const Job& job, unsigned* set, unsigned bit) {
    atomicOr(set + spread(job, bit / 32), 1u << bit % 32);
}

// A barrier across the grid, in two halves so that work can go between them. It also adds up the
// blocks' tiles. The launch is cooperative, so all blocks are resident.
struct Barrier {
    static constexpr unsigned ONE_TILE = 1024, MOST_TILES = 4095;
    unsigned tiles;  // in shared memory

    __device__ __forceinline__ static void arrive(unsigned* arrivals, unsigned own_tiles) {
        __syncthreads();
        if (threadIdx.x == blockDim.x - 1) {
            unsigned share = min(own_tiles, MOST_TILES) * ONE_TILE + 1;
            asm volatile("red.release.gpu.global.add.u32 [%0], %1;" ::"l"(arrivals), "r"(share) : "memory");
        }
    }

    __device__ __forceinline__ unsigned wait(const unsigned* arrivals) {
        if (threadIdx.x == blockDim.x - 1) {
            unsigned seen;
            do {
                asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(arrivals) : "memory");
            } while (seen % ONE_TILE != gridDim.x);
            tiles = seen / ONE_TILE;
        }
        __syncthreads();
        return tiles;
    }
};
