// Which block visits which tile, and how blocks wait for each other.
//
// Tile number n belongs to block n % blocks for good, as its tile n / blocks. So waking it is a single
// fire-and-forget OR into that block's bits: no shared list, and no round trip to claim a place in one.
#pragma once
#include "job.h"

#define ROLLED _Pragma("unroll 1")

constexpr unsigned WARP = 32, ALL_LANES = 0xffffffffu;
constexpr unsigned QUEUE_LENGTH = 2048;

// Where the bit of tile number blockIdx.x + `offset` is within a set. The bit of the same neighbour of
// this block's tile i is i further on.
__device__ __forceinline__ unsigned bit_of(const Job& job, int offset) {
    int number = blockIdx.x + offset, blocks = job.blocks, block = (number % blocks + blocks) % blocks;
    return block * job.words * 32 + (number - block) / blocks;
}

__device__ __forceinline__ unsigned* awake_set(const Job& job, unsigned set) {
    return job.awake + set * job.blocks * job.words;
}

__device__ __forceinline__ void wake(unsigned* set, unsigned bit) { atomicOr(set + bit / 32, 1u << bit % 32); }

__device__ __forceinline__ unsigned running_sum(unsigned value) {
    UNROLLED for (unsigned reach = 1; reach < WARP; reach *= 2) {
        unsigned before = __shfl_up_sync(ALL_LANES, value, reach);
        if (threadIdx.x % WARP >= reach) value += before;
    }
    return value;
}

// In shared memory: some of the block's awake tiles, in order. So all blocks sweep the volume
// together, and find their halos in the L2 cache.
struct Queue {
    unsigned total, warp_totals[WARP - 1];
    unsigned tiles[QUEUE_LENGTH];

    // Lists the awake tiles from the `first` on, and gives how many there are in all. The call that
    // lists the last of them puts them all back to sleep. The whole block calls together.
    __device__ __forceinline__ unsigned fill(const Job& job, unsigned* set, unsigned first, unsigned warp) {
        unsigned lane = threadIdx.x % WARP, start = threadIdx.x * job.words_per_thread;
        unsigned end = min(start + job.words_per_thread, job.words), warp_words = WARP * job.words_per_thread;
        unsigned* words = set + blockIdx.x * job.words;
        bool has_words = warp * warp_words < job.words, alone = warp_words >= job.words;

        unsigned count = 0, through = 0;
        if (has_words) {
            // Two words a load, several in flight. They stay in the L1 cache for the second look below.
            ROLLED for (unsigned some = start; some < end; some += 8) {
                unsigned long long bits[4];
                UNROLLED for (int i = 0; i < 4; i++) bits[i] = some + 2 * i < end ? *(unsigned long long*)(words + some + 2 * i) : 0;
                UNROLLED for (int i = 0; i < 4; i++) count += __popcll(bits[i]);
            }
            through = running_sum(count);
            if (!alone && lane == WARP - 1) warp_totals[warp] = through;
        }
        if (!alone) __syncthreads();
        if (has_words) {
            unsigned rank = through - count - first, all = through;
            if (!alone) {
                unsigned own = lane * warp_words < job.words ? warp_totals[lane] : 0;
                all = running_sum(own);
                rank += __shfl_sync(ALL_LANES, all - own, warp);
            }
            all = __shfl_sync(ALL_LANES, all, WARP - 1);
            if (threadIdx.x == 0) total = all;
            ROLLED for (unsigned word = start; count && word < end; word++) {
                unsigned bits = words[word];
                if (bits && all <= first + QUEUE_LENGTH) words[word] = 0;
                ROLLED for (; bits; bits &= bits - 1, rank++) {
                    if (rank < QUEUE_LENGTH) tiles[rank] = word * 32 + __ffs(bits) - 1;
                }
            }
        }
        __syncthreads();
        return total;
    }
};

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
