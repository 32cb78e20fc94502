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

// Atomics on one cache line queue up, and a sweep wakes tiles in only a few words at a time.
// So each line holds few words.
#ifndef PER_LINE
#define PER_LINE 4
#endif
__device__ __forceinline__ unsigned spread(unsigned word) { return word + word / PER_LINE * (32 - PER_LINE); }

// As one predicated instruction; the compiler would branch.
__device__ __forceinline__ void wake_if(unsigned condition, unsigned* set, unsigned bit) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p red.relaxed.gpu.global.or.b32 [%0], %1;}"
                 ::"l"(set + spread(bit / 32)), "r"(1u << bit % 32), "r"(condition) : "memory");
}

__device__ __forceinline__ unsigned running_sum(unsigned value) {
    UNROLLED for (unsigned reach = 1; reach < WARP; reach *= 2) {
        unsigned before = __shfl_up_sync(ALL_LANES, value, reach);
        if (threadIdx.x % WARP >= reach) value += before;
    }
    return value;
}

// In shared memory: the block's awake tiles, or as many as fit. The whole block calls its functions together.
struct Queue {
    unsigned totals[2];  // for odd and even steps, so that one can be zeroed while the other is read
    unsigned warp_totals[WARP];
    unsigned tiles[QUEUE_LENGTH];

    // Lists the awake tiles from the `first` on, and gives how many there are in all. The call that
    // lists the last of them puts them all back to sleep.
    __device__ __forceinline__ unsigned fill(const Job& job, unsigned* set, unsigned step, unsigned first, unsigned warp) {
        unsigned *words = set + spread(blockIdx.x * job.words), &total = totals[step % 2];
        if (threadIdx.x == 0) totals[1 - step % 2] = 0;
        job.words * 32 <= QUEUE_LENGTH ? fill_in_any_order(job, words, total) : fill_in_order(job, words, total, first, warp);
        __syncthreads();
        return total;
    }

    // For a volume so small that the L2 cache holds all that a step reads. `total` must be 0.
    __device__ __forceinline__ void fill_in_any_order(const Job& job, unsigned* words, unsigned& total) {
        ROLLED for (unsigned part = threadIdx.x; part < job.words * 4; part += blockDim.x) {
            unsigned char* byte = (unsigned char*)(words + spread(part / 4)) + part % 4;
            if (unsigned bits = __ldcg(byte)) {
                append(atomicAdd(&total, __popc(bits)), part * 8, bits);
                __stcg(byte, (unsigned char)0);
            }
        }
    }

    // All blocks then sweep the volume together, and find their halos in the L2 cache.
    __device__ __forceinline__ void fill_in_order(const Job& job, unsigned* words, unsigned& total, unsigned first, unsigned warp) {
        unsigned lane = threadIdx.x % WARP, start = threadIdx.x * job.words_per_thread;
        unsigned end = min(start + job.words_per_thread, job.words), count = 0;
        // Several loads in flight. The words stay in the L1 cache for the second look below.
        ROLLED for (unsigned some = start; some < end; some += 6) {
            unsigned bits[6];
            UNROLLED for (int i = 0; i < 6; i++) bits[i] = some + i < end ? words[spread(some + i)] : 0;
            UNROLLED for (int i = 0; i < 6; i++) count += __popc(bits[i]);
        }
        unsigned through = running_sum(count);
        if (lane == WARP - 1) warp_totals[warp] = through;
        __syncthreads();
        unsigned own = lane < blockDim.x / WARP ? warp_totals[lane] : 0, all = running_sum(own);
        unsigned rank = __shfl_sync(ALL_LANES, all - own, warp) + through - count - first;
        all = __shfl_sync(ALL_LANES, all, WARP - 1);
        if (threadIdx.x == 0) total = all;
        if (count == 0) return;
        if (rank + count - 1 < QUEUE_LENGTH + count - 1) {
            ROLLED for (unsigned word = start; word < end; word++) rank = append(rank, word * 32, words[spread(word)]);
        }
        if (all <= first + QUEUE_LENGTH) {
            ROLLED for (unsigned word = start; word < end; word++) words[spread(word)] = 0;
        }
    }

    __device__ __forceinline__ unsigned append(unsigned rank, unsigned first_tile, unsigned bits) {
        ROLLED for (; bits; bits &= bits - 1, rank++) {
            if (rank < QUEUE_LENGTH) tiles[rank] = first_tile + __ffs(bits) - 1;
        }
        return rank;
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
