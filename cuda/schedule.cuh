// Which blocks visit which tile, and when.
//
// Tile number n belongs to owner n % owners for good, as its tile n / owners. So waking it is a single
// fire-and-forget OR into that owner's bits: no shared list, and no round trip to claim a place in one.
// An owner is one block or a crew of them: blockIdx.x is the owner, and blockIdx.y the member.
#pragma once
#include "job.h"

#define ROLLED _Pragma("unroll 1")

constexpr unsigned WARP = 32, ALL_LANES = 0xffffffffu;

// Of `value` over this lane and those before it.
__device__ __forceinline__ unsigned running_sum(unsigned value) {
    UNROLLED for (unsigned reach = 1; reach < WARP; reach *= 2) {
        unsigned before = __shfl_up_sync(ALL_LANES, value, reach);
        if (threadIdx.x % WARP >= reach) value += before;
    }
    return value;
}

// Where the bit of tile `number` is within a set. The bit of tile number + i * owners is i further on.
__device__ __forceinline__ unsigned bit_of(const Job& job, int number) {
    int owners = job.owners, owner = (number % owners + owners) % owners;
    return owner * job.words * 32 + (number - owner) / owners;
}

// Atomics on one cache line queue up, and a sweep of a small volume wakes tiles in only a few words at
// a time. So a line holds few words, unless reading so many lines would cost more.
__device__ __forceinline__ unsigned spread(const Job& job, unsigned word) { return word + word / 4 * job.word_gap; }

// In PTX, since the compiler makes slower code of an `if` around atomicOr.
__device__ __forceinline__ void wake_if(bool wanted, const Job& job, unsigned* set, unsigned bit) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p red.relaxed.gpu.global.or.b32 [%0], %1; }"
                 ::"l"(set + spread(job, bit / 32)), "r"(1u << bit % 32), "r"(int(wanted)));
}

struct Step {
    unsigned number;  // from 1 within the launch
    float *from, *to;
    unsigned *awake, *next, *stale;  // the sets of bits for this step, the next and the last
    int reach;                       // a change wakes the tiles within this many voxels: 1 or 2

    __device__ __forceinline__ static Step first(const Job& job) {
        return {1, job.from, job.to, job.awake[0], job.awake[1], job.awake[2], 1};
    }
    __device__ __forceinline__ void advance() { *this = {number + 1, to, from, next, stale, awake, reach}; }
};

// A word of this block's owner's bits.
__device__ __forceinline__ unsigned* own_word(const Job& job, unsigned* set, unsigned word) {
    return set + spread(job, blockIdx.x * job.words + word);
}
