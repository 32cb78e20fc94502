// The steps of a large volume, whose time goes on arithmetic. The whole block lists its awake tiles, then steps them.
#pragma once
#include "barrier.cuh"
#include "queue.cuh"
#include "tile.cuh"

constexpr int LARGE_THREADS = 384;

template <bool EDGE>
__device__ __forceinline__ void evolve_large(const Job& job, unsigned steps) {
    __shared__ Queue queue;
    __shared__ Cache caches[LARGE_THREADS / WARP];
    __shared__ unsigned all_tiles;
    const unsigned warp = __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0), half = threadIdx.x / COLUMNS % 2;
    const Lane lane(job);

    Seen seen = {};
    Barrier barrier;
    unsigned visited = 0;
    for (Step step = Step::first(job);; step.advance()) {
        unsigned first = 0, total;
        do {
            total = queue.fill(job, own_word(job, step.awake, 0), first, warp);
            unsigned count = min(total - first, QUEUE_LENGTH), rank = 2 * warp;
            auto place_at = [&](unsigned rank) {
                return Place(job, lane, queue.tiles[min(rank + half, count - 1)], rank + half < count);
            };
            if (rank < count) {
                Place place = place_at(rank);
                Fetched coming;
                coming.fetch(job, step.from, place);
                step_tiles<EDGE, LARGE_THREADS>(job, lane, step, caches[warp], rank, count, place_at, place, coming, seen);
            }
            first += QUEUE_LENGTH;
            __syncthreads();
        } while (first < total);

        visited += total;
        if (step.number == steps) break;
        if (warp == 0) barrier.prepare(job, step, total), barrier.arrive(), all_tiles = barrier.wait();
        __syncthreads();
        if (all_tiles == 0) break;
    }
    seen.add_to(job.tally);
    if (threadIdx.x == 0) count_visits(job, visited);
}
