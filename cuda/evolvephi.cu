// The kernels. cuda/generate_ptx.py turns this file into evolvephi.ptx, which the binary embeds.
#include "layout.cuh"
#include "queue.cuh"
#include "tile.cuh"

// In a small volume, steps are short, and fewer warps get through their start and end sooner.
constexpr int SMALL_THREADS = 256, LARGE_THREADS = 384;
// On average for each block.
constexpr unsigned FEW_TILES = 12;

template <class T>
__device__ __forceinline__ void exchange(T& a, T& b) {
    T was = a;
    a = b, b = was;
}

// Runs up to `steps` steps in one cooperative launch, visiting only awake tiles.
//
// SMALL is for volumes in which each thread can look after one byte of awake bits. With few tiles
// awake there, a step is all latency. Tiles are then woken a step early, twice as far from each change,
// so that a block can list its next tiles while it waits at the barrier.
template <bool EDGE, bool SMALL>
__device__ __forceinline__ void evolve(const Job& job, unsigned steps) {
    __shared__ Queue queue;
    __shared__ Barrier barrier;
    __shared__ Cache caches[(SMALL ? SMALL_THREADS : LARGE_THREADS) / WARP];
    const unsigned warp = __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0), half = threadIdx.x / COLUMNS % 2;
    const Lane lane(job);

    Seen seen = {};
    float *from = job.from, *to = job.to;
    unsigned *awake = job.awake[0], *next = job.awake[1], *after_next = job.awake[2];
    unsigned visited = 0, all_tiles = ~0u;
    // Whether this step's tiles, and the next one's, have been woken early.
    bool is_early = false, next_is_early = false;
    if (threadIdx.x < 2) queue.counts[threadIdx.x] = 0;
    __syncthreads();
    for (unsigned step = 1; step <= steps; step++) {
        const unsigned* arrivals = job.tally->arrivals + step - 2;
        if (step > 1 && !is_early) all_tiles = barrier.wait(arrivals);

        unsigned first = 0, total;
        bool wakes_early;
        do {
            if (first > 0) __syncthreads();
            unsigned* words = awake + spread(job, blockIdx.x * job.words);
            total = SMALL ? queue.fill_in_any_order(job, words, step) : queue.fill_in_order(job, words, first, warp);
            unsigned count = min(total - first, QUEUE_LENGTH), rank = 2 * warp;
            auto place_at = [&](unsigned rank) {
                return Place(job, lane, queue.tiles[min(rank + half, count - 1)], rank + half < count);
            };
            Place place;
            if (rank < count) place = place_at(rank);
            if (first == 0 && is_early) all_tiles = barrier.wait(arrivals);
            wakes_early = SMALL && all_tiles < FEW_TILES * job.blocks;

            if (rank < count) {
                Waking waking = {!next_is_early, wakes_early, next, after_next};
                // The next two tiles travel while these two are worked on.
                Fetched coming(job, from, place);
                do {
                    Fetched fetched = coming;
                    Place here = place;
                    fetched.share(caches[warp]);
                    rank += (SMALL ? SMALL_THREADS : LARGE_THREADS) / COLUMNS;
                    if (rank < count) place = place_at(rank), coming = Fetched(job, from, place);
                    step_tile<EDGE>(job, lane, here, fetched, caches[warp], to, waking, step, seen);
                } while (rank < count);
            }
            first += QUEUE_LENGTH;
        } while (!SMALL && first < total);

        if (all_tiles == 0) break;
        Barrier::arrive(job.tally->arrivals + step - 1, total);
        visited += total;
        is_early = next_is_early, next_is_early = wakes_early;
        exchange(from, to), exchange(awake, next), exchange(next, after_next);
    }

    UNROLLED for (unsigned reach = 1; reach < WARP; reach *= 2) {
        seen.gained += __shfl_xor_sync(ALL_LANES, seen.gained, reach);
        seen.last_fresh_flip = max(seen.last_fresh_flip, __shfl_xor_sync(ALL_LANES, seen.last_fresh_flip, reach));
    }
    if (threadIdx.x % WARP == 0 && seen.last_change) {
        atomicAdd(reinterpret_cast<unsigned long long*>(&job.tally->gained), (long long)seen.gained);
        atomicMax(&job.tally->last_change, seen.last_change);
        atomicMax(&job.tally->last_fresh_flip, seen.last_fresh_flip);
    }
    if (threadIdx.x == 0) atomicAdd(&job.tally->visited, (unsigned long long)visited * (COLUMNS * TILE));
}

// With the gap known at compile time, a large volume takes 2% less.
#define EVOLVE_KERNEL(name, edge, threads, gap)                                              \
    extern "C" __global__ void __launch_bounds__(threads, 1) name(Job job, unsigned steps) { \
        job.word_gap = gap;                                                                  \
        evolve<edge, threads == SMALL_THREADS>(job, steps);                                  \
    }
EVOLVE_KERNEL(evolvephi_small, false, SMALL_THREADS, WORD_GAP)
EVOLVE_KERNEL(evolvephi, false, LARGE_THREADS, WORD_GAP)
EVOLVE_KERNEL(evolvephi_large, false, LARGE_THREADS, 0)
EVOLVE_KERNEL(evolvephi_edge_small, true, SMALL_THREADS, WORD_GAP)
EVOLVE_KERNEL(evolvephi_edge, true, LARGE_THREADS, WORD_GAP)
EVOLVE_KERNEL(evolvephi_edge_large, true, LARGE_THREADS, 0)

// Counts, as `visited`, the floats in the rule's range whose root or reciprocal this GPU rounds otherwise than IEEE 754.
extern "C" __global__ void check_rounding(Tally* tally) {
    unsigned threads = gridDim.x * blockDim.x * blockDim.y, own = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    for (unsigned bits = __float_as_uint(TINY * TINY) + own; bits < __float_as_uint(16384.0f); bits += threads) {
        float x = __uint_as_float(bits);
        if (root(x) != __fsqrt_rn(x) || reciprocal(x) != __frcp_rn(x)) atomicAdd(&tally->visited, 1);
    }
}

// Wakes the tiles that hold the voxels of `box`.
extern "C" __global__ void wake_box(const Job job, const Box box) {
    for (int z = box.start[2] / TILE + blockIdx.x; z * TILE < box.end[2]; z += gridDim.x)
        for (int y = box.start[1] / TILE + threadIdx.y; y * TILE < box.end[1]; y += blockDim.y)
            for (int x = box.start[0] / TILE + threadIdx.x; x * TILE < box.end[0]; x += blockDim.x)
                wake(job, job.awake[0], bit_of(job, x + y * job.stride_y.value + z * job.stride_z.value - blockIdx.x));
}

// One step of every voxel of a volume in rows, a thread each: what tile skipping is tested and timed against.
extern "C" __global__ void sweep(const Job job) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z;
    if (x >= job.shape[0] || y >= job.shape[1]) return;
    long long row = job.row_floats, slice = row * job.shape[1], here = z * slice + y * row + x;
    long long along_x[3] = {x > 0 ? -1 : 0, 0, x + 1 < job.shape[0] ? 1 : 0};
    long long along_y[3] = {y > 0 ? -row : 0, 0, y + 1 < job.shape[1] ? row : 0};
    long long along_z[3] = {z > 0 ? -slice : 0, 0, z + 1 < job.shape[2] ? slice : 0};
    auto around = [&](const float* volume) {
        return [&, volume](int dx, int dy, int dz) {
            return __ldg(volume + here + along_z[dz + 1] + along_y[dy + 1] + along_x[dx + 1]);
        };
    };
    job.to[here] = step_voxel<false>(around(job.from), around(job.speed), job.weights);
}
