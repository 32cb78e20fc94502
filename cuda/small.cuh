// The steps of a small volume, whose time would go on waiting: for the barrier, for the awake bits, for
// the tiles, and for the busiest block.
//
// So one warp of each block, its keeper, does the barrier and reads the bits while the others work.
// Most tiles that are awake in one step are so in the next, and stepping one that has fallen asleep does
// no harm. So a step's awake tiles are *expected* in the next. During the barrier, a crew of blocks shares
// them out evenly and starts to fetch them. The few that turn out to have woken since are *late*, and join
// the end of a list. With few tiles awake, changes wake tiles twice as far away, and then none can be late.
#pragma once
#include "barrier.cuh"
#include "roster.cuh"
#include "tile.cuh"

constexpr unsigned WORKER_THREADS = CREW_WORDS, SMALL_THREADS = WORKER_THREADS + WARP;
// Tiles that a block steps at once.
constexpr unsigned ROUND = WORKER_THREADS / COLUMNS;
// On average for each block.
constexpr unsigned FEW_TILES = 6;

// What the keeper settles for a step during the one before.
struct __align__(16) Orders {
    unsigned expected;  // how many tiles
    int reach;
    unsigned may_be_late, stop;

    // A warp takes two tiles, and those of the first round have set out before any is known to be late.
    __device__ __forceinline__ unsigned first_late() const { return expected < ROUND ? expected + expected % 2 : expected; }
};
constexpr Orders FIRST_ORDERS = {0, 1, true, false};

// __syncthreads, for warps that come to it by different paths. They meet when a step starts, when its
// late tiles are listed if there can be any, and when it ends.
__device__ __forceinline__ void meet() { asm volatile("barrier.sync 0;" ::: "memory"); }
__device__ __forceinline__ void meet_workers() { asm volatile("barrier.sync 1, %0;" ::"n"(WORKER_THREADS) : "memory"); }

__device__ __forceinline__ void keep(const Job& job, unsigned steps, Roster& roster, Orders& posted) {
    constexpr unsigned NEXT_FOUR = 1 + WORD_GAP / 4;
    const unsigned lane = threadIdx.x % WARP;
    const bool has_words = lane * 8 < job.words;
    Barrier barrier;
    Orders orders = FIRST_ORDERS;
    unsigned long long expected_bits = 0;
    unsigned visited = 0, all_tiles = ~0u;
    int last_reach = 1;
    for (Step step = Step::first(job); !orders.stop; step.advance()) {
        const uint4* awake = settled((const uint4*)own_word(job, step.awake, lane * 8));
        if (step.number > 1) all_tiles = barrier.wait();
        EightWords words = {};
        if (has_words) words = {__ldcg(awake), __ldcg(awake + NEXT_FOUR)};
        meet();

        unsigned count = orders.expected;
        if (orders.may_be_late) {
            roster.append(orders.first_late(), words.own_quarter() & ~expected_bits);
            meet();
            count += roster.end - orders.first_late();
        }
        visited += count, expected_bits = words.own_quarter();
        // Only now have all members read the last step's bits.
        uint4* stale = (uint4*)own_word(job, step.stale, lane * 8);
        if (has_words && lane % CREW == blockIdx.y) __stcg(stale, uint4{}), __stcg(stale + NEXT_FOUR, uint4{});

        orders.expected = roster.post(words);
        orders.may_be_late = last_reach == 1, last_reach = orders.reach;
        orders.reach = all_tiles < FEW_TILES * CREW * job.owners ? 2 : 1;
        orders.stop = step.number == steps || all_tiles == 0;
        posted = orders;
        barrier.prepare(job, step, count);
        meet();
        barrier.arrive();
    }
    if (lane == 0) count_visits(job, visited);
}

template <bool EDGE>
__device__ __forceinline__ void work(const Job& job, Roster& roster, const Orders& posted, Cache& cache, unsigned warp) {
    // The first ranks have the most to do, and go to warps that do not share the keeper's scheduler.
    const unsigned half = threadIdx.x / COLUMNS % 2, rank = ROUND - 2 - 2 * warp;
    const Lane lane(job);
    Seen seen = {};
    Orders orders = FIRST_ORDERS;
    for (Step step = Step::first(job); !orders.stop; step.advance()) {
        unsigned end = orders.expected;
        auto place_at = [&](unsigned rank) {
            bool is_wanted = rank + half < end;
            return Place(job, lane, roster.tiles[is_wanted ? rank + half : rank], is_wanted);
        };
        Place place = {};
        Fetched coming = {};
        if (rank < end) {
            place = place_at(rank), coming.fetch_speed(job, place);
            meet();
            coming.fetch_state(job, step.from, place);
        } else {
            meet();
        }
        if (orders.may_be_late) {
            meet();
            end = roster.end;
            if (rank >= orders.expected && rank < end) place = place_at(rank), coming.fetch(job, step.from, place);
        }
        step.reach = orders.reach;
        if (rank < end) step_tiles<EDGE, WORKER_THREADS>(job, lane, step, cache, rank, end, place_at, place, coming, seen);
        meet();

        orders = posted;
        roster.list_posted();
        meet_workers();
    }
    seen.add_to(job.tally);
}

template <bool EDGE>
__device__ __forceinline__ void evolve_small(const Job& job, unsigned steps) {
    __shared__ Roster roster;
    __shared__ Orders posted;
    __shared__ Cache caches[WORKER_THREADS / WARP];
    const unsigned warp = __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0);
    if (warp < WORKER_THREADS / WARP) {
        work<EDGE>(job, roster, posted, caches[warp], warp);
    } else {
        keep(job, steps, roster, posted);
    }
}
