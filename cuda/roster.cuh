// A block's list of tiles in a small volume; small.cuh says who calls what, and when.
#pragma once
#include "schedule.cuh"

constexpr unsigned CREW = 4, CREW_WORDS = 256;

// A lane's eight words of the crew's awake bits.
struct EightWords {
    uint4 fours[2];

    // A quarter of the bits, for this member to watch. In each half, bit 4 i + k stands for bit 4 i + member of word k.
    __device__ __forceinline__ unsigned long long own_quarter() const {
        auto own = [](unsigned word) { return word >> blockIdx.y & 0x11111111; };
        auto merged = [&](uint4 four) { return own(four.x) + 2 * own(four.y) + 4 * own(four.z) + 8 * own(four.w); };
        return merged(fours[0]) | (unsigned long long)merged(fours[1]) << 32;
    }
};

struct __align__(16) Roster {
    unsigned bits[CREW_WORDS], ranks[CREW_WORDS];  // a word's rank is how many bits are set before it
    unsigned end;
    unsigned short tiles[2 * CREW_WORDS * 32 / CREW];

    // By one warp: notes the crew's bits, and gives how many of their tiles fall to this block.
    __device__ __forceinline__ unsigned post(const EightWords& words) {
        unsigned first = threadIdx.x % WARP * 8, before[9] = {};
        UNROLLED for (int i = 0; i < 8; i++) before[i + 1] = before[i] + __popc((&words.fours[i / 4].x)[i % 4]);
        unsigned through = running_sum(before[8]), rank = through - before[8];
        UNROLLED for (int i = 0; i < 8; i += 4) {
            *(uint4*)(bits + first + i) = words.fours[i / 4];
            *(uint4*)(ranks + first + i) = {rank + before[i], rank + before[i + 1], rank + before[i + 2], rank + before[i + 3]};
        }
        return (__shfl_sync(ALL_LANES, through, WARP - 1) + CREW - 1 - blockIdx.y) / CREW;
    }

    // By a thread for each word: lists this block's share of the posted tiles, which the members take in turn.
    __device__ __forceinline__ void list_posted() {
        unsigned left = bits[threadIdx.x], rank = ranks[threadIdx.x];
        UNROLLED for (int other = 1; other < CREW; other++) {
            if (rank % CREW != blockIdx.y) rank++, left &= left - 1;
        }
        ROLLED for (rank /= CREW; left; rank++) {
            tiles[rank] = threadIdx.x * 32 + __ffs(left) - 1;
            UNROLLED for (int member = 0; member < CREW; member++) left &= left - 1;
        }
    }

    // By one warp: lists tiles, given as in `own_quarter`, from `start` to `end`.
    __device__ __forceinline__ void append(unsigned start, unsigned long long quarter) {
        if (threadIdx.x % WARP == 0) end = start;
        __syncwarp();
        if (!quarter) return;
        unsigned short* tile = tiles + atomicAdd(&end, __popcll(quarter));
        ROLLED for (; quarter; quarter &= quarter - 1) {
            unsigned bit = __ffsll(quarter) - 1, word = threadIdx.x % WARP * 8 + bit / 32 * 4 + bit % 4;
            *tile++ = word * 32 + (bit & 28) + blockIdx.y;
        }
    }
};
