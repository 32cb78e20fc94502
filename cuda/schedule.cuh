// Which block visits which tile, and how blocks wait for each other.
//
// Each tile belongs to one block for good, so waking it is a single fire-and-forget OR into that
// block's bits: no shared list, and no round trip to memory to claim a place in one.
#pragma once
#include "job.h"

constexpr unsigned WARP = 32, ALL_LANES = 0xffffffffu;

struct Tile {
    int x, y, z;
    unsigned index;
};

__device__ __forceinline__ unsigned quotient(unsigned n, const Divisor& by) {
    return (__umulhi(n, by.magic) + n) >> by.shift;
}

// Tiles are dealt out like cards, each deal starting at another block, so that no shape of
// surface lands on a few blocks. The golden ratio spreads those starts evenly.
__device__ __forceinline__ unsigned first_block_of(unsigned deal, const Job& job) {
    return __umulhi(deal * 0x9e3779b9u, job.blocks.value);
}

__device__ __forceinline__ void wake(const Job& job, unsigned* bits, int x, int y, int z) {
    unsigned index = (z * job.tiles_y.value + y) * job.tiles_x.value + x;
    unsigned deal = quotient(index, job.blocks);
    unsigned block = index - deal * job.blocks.value + first_block_of(deal, job);
    block = min(block, block - job.blocks.value);
    atomicOr(bits + (block * job.words + deal / 32), 1u << deal % 32);
}

// The tile that this block got in `deal`.
__device__ __forceinline__ Tile dealt(const Job& job, unsigned deal) {
    unsigned place = blockIdx.x - first_block_of(deal, job);
    unsigned index = deal * job.blocks.value + min(place, place + job.blocks.value);
    unsigned row = quotient(index, job.tiles_x), z = quotient(row, job.tiles_y);
    return {int(index - row * job.tiles_x.value), int(row - z * job.tiles_y.value), int(z), index};
}

// The sum of `value` over this lane and those before it; right in the first `lanes` lanes.
__device__ __forceinline__ unsigned running_sum(unsigned value, unsigned lanes) {
    UNROLLED for (unsigned reach = 1; reach < WARP; reach *= 2) {
        if (reach >= lanes) break;
        unsigned before = __shfl_up_sync(ALL_LANES, value, reach);
        if (threadIdx.x % WARP >= reach) value += before;
    }
    return value;
}

// One word of awake bits from each thread of the block, ranked. Warps take tiles in rank order, so
// all blocks sweep the volume together and find their halos in the L2 cache.
struct Ranking {
    uint2* words;  // shared: each word, and how many bits precede it within its warp
    unsigned before_warp, total;

    // Takes the first `count` words of `awake`, a multiple of 32, and clears them.
    __device__ __forceinline__ Ranking(unsigned* awake, unsigned count, uint2* words, unsigned* warp_totals)
        : words(words) {
        unsigned lane = threadIdx.x % WARP, warps = count / WARP;
        if (threadIdx.x < count) {
            unsigned word = __ldcg(awake + threadIdx.x);
            if (word) __stcg(awake + threadIdx.x, 0u);
            unsigned through = running_sum(__popc(word), WARP);
            words[threadIdx.x] = {word, through - __popc(word)};
            if (lane == WARP - 1) warp_totals[threadIdx.x / WARP] = through;
        }
        __syncthreads();
        unsigned own = lane < warps ? warp_totals[lane] : 0, through = running_sum(own, warps);
        before_warp = lane < warps ? through - own : ~0u;
        total = __shfl_sync(ALL_LANES, through, warps - 1);
    }

    // The position of the set bit of this rank; the whole warp asks together.
    __device__ __forceinline__ unsigned find(unsigned rank) const {
        unsigned lane = threadIdx.x % WARP;
        unsigned warp = __popc(__ballot_sync(ALL_LANES, before_warp <= rank)) - 1;
        rank -= __shfl_sync(ALL_LANES, before_warp, warp);
        unsigned thread = warp * WARP + __popc(__ballot_sync(ALL_LANES, words[warp * WARP + lane].y <= rank)) - 1;
        uint2 found = words[thread];
        unsigned earlier = found.y + __popc(found.x & ((1u << lane) - 1));
        return thread * 32 + __popc(__ballot_sync(ALL_LANES, earlier <= rank)) - 1;
    }
};

// Waits for every block, and tells whether any was busy. The launch is cooperative, so all are resident.
__device__ __forceinline__ bool meet(unsigned* arrivals, bool busy) {
    constexpr unsigned BUSY = 1u << 16;
    unsigned seen = 0;
    __syncthreads();
    if (threadIdx.x == 0) {
        asm volatile("red.release.gpu.global.add.u32 [%0], %1;" ::"l"(arrivals), "r"(busy ? BUSY + 1 : 1) : "memory");
        do {
            asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(arrivals) : "memory");
        } while (seen % BUSY != gridDim.x);
    }
    return __syncthreads_or(seen >= BUSY);
}
