// Turns a block's awake bits into a list in shared memory, and clears them. The whole block calls together.
#pragma once
#include "schedule.cuh"

constexpr unsigned QUEUE_LENGTH = 3072;

struct Queue {
    unsigned counts[WARP];
    unsigned tiles[QUEUE_LENGTH];

    // Lists the awake tiles from the `first` on, and gives how many there are in all. In order, so that
    // all blocks sweep the volume together and find their halos in the L2 cache.
    __device__ __forceinline__ unsigned fill(const Job& job, unsigned* words, unsigned first, unsigned warp) {
        constexpr int IN_FLIGHT = 6;
        unsigned lane = threadIdx.x % WARP, start = threadIdx.x * job.words_per_thread;
        unsigned end = min(start + job.words_per_thread, job.words), count = 0;
        ROLLED for (unsigned some = start; some < end; some += IN_FLIGHT) {
            unsigned bits[IN_FLIGHT];
            UNROLLED for (int i = 0; i < IN_FLIGHT; i++) bits[i] = some + i < end ? words[spread(job, some + i)] : 0;
            UNROLLED for (int i = 0; i < IN_FLIGHT; i++) count += __popc(bits[i]);
        }
        unsigned through = running_sum(count);
        if (lane == WARP - 1) counts[warp] = through;
        __syncthreads();

        unsigned own = lane < blockDim.x / WARP ? counts[lane] : 0, all = running_sum(own);
        unsigned rank = __shfl_sync(ALL_LANES, all - own, warp) + through - count - first;
        unsigned total = __shfl_sync(ALL_LANES, all, WARP - 1);
        // The words are still in the L1 cache. A rank before the first wraps around, past the queue's end.
        if (count > 0 && rank + count - 1 < QUEUE_LENGTH + count - 1) {
            ROLLED for (unsigned word = start; word < end; word++) rank = append(rank, word * 32, words[spread(job, word)]);
        }
        __syncthreads();
        if (count > 0 && total <= first + QUEUE_LENGTH) {
            ROLLED for (unsigned word = start; word < end; word++) words[spread(job, word)] = 0;
        }
        return total;
    }

    __device__ __forceinline__ unsigned append(unsigned rank, unsigned first_tile, unsigned bits) {
        // Two at a time, since the branch takes longer than either.
        ROLLED while (bits) {
            UNROLLED for (int i = 0; i < 2; i++) {
                unsigned lowest = bits & -bits;
                if (lowest && rank < QUEUE_LENGTH) tiles[rank] = first_tile + __popc(lowest - 1);
                rank += lowest != 0, bits ^= lowest;
            }
        }
        return rank;
    }
};
