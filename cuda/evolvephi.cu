// The kernels. cuda/generate_ptx.py turns this file into evolvephi.ptx, which the binary embeds.
#include "layout.cuh"
#include "tile.cuh"

#ifndef MAX_THREADS
#define MAX_THREADS 384
#endif
#ifndef NO_PREFETCH
#define PREFETCH
#endif
#ifndef FEW_TILES
#define FEW_TILES 12
#endif

// Runs up to `steps` steps in one cooperative launch, visiting only awake tiles.
//
// With few tiles awake, a step is all latency. Then tiles are woken a step early, twice as far from each
// change, so that a block can list its next tiles while it waits at the barrier.
template <bool EDGE>
__device__ __forceinline__ void evolve(const Job& job, unsigned steps) {
    __shared__ Queue queue;
    __shared__ Barrier barrier;
    extern __shared__ Cache caches[];
    const unsigned warp = __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0), half = threadIdx.x / COLUMNS % 2;
    const Lane lane(job);

    Seen seen = {};
    unsigned visited = 0, set = job.first_set, all_tiles = ~0u;
    // Whether this step's tiles, and the next one's, have been woken early.
    bool is_early = false, next_is_early = false;
    for (unsigned step = 1; step <= steps; step++, set = (set + 1) % 3) {
        const float* from = step % 2 ? job.from : job.to;
        float* to = step % 2 ? job.to : job.from;
        const unsigned* arrivals = job.tally->arrivals + step - 2;
        if (step > 1 && !is_early) all_tiles = barrier.wait(arrivals);

        unsigned first = 0, total;
        bool wakes_early;
        do {
            if (first > 0) __syncthreads();
            total = queue.fill(job, awake_set(job, set), first, warp);
            unsigned count = min(total - first, QUEUE_LENGTH), rank = 2 * warp;
            auto place_of = [&](unsigned rank) { return Place(job, lane, queue.tiles[min(rank + half, count - 1)], rank + half < count); };
            Place place = Place(job, lane, rank < count ? queue.tiles[min(rank + half, count - 1)] : 0, rank + half < count);
            if (first == 0 && is_early) all_tiles = barrier.wait(arrivals);
            wakes_early = all_tiles < FEW_TILES * job.blocks;
            Waking waking = {next_is_early ? nullptr : awake_set(job, (set + 1) % 3), wakes_early ? awake_set(job, (set + 2) % 3) : nullptr};
#ifdef PREFETCH
            if (rank < count) {
                Fetched next(job, from, place);
                while (true) {
                    Fetched fetched = next;
                    fetched.share(caches[warp]);
                    rank += blockDim.x / COLUMNS;
                    Place here = place;
                    if (rank < count) { place = place_of(rank); next = Fetched(job, from, place); }
                    step_tile<EDGE>(job, lane, here, fetched, caches[warp], to, waking, step, seen);
                    if (rank >= count) break;
                }
            }
#else
            while (rank < count) {
                Fetched fetched(job, from, place);
                fetched.share(caches[warp]);
                step_tile<EDGE>(job, lane, place, fetched, caches[warp], to, waking, step, seen);
                rank += blockDim.x / COLUMNS;
                if (rank < count) place = place_of(rank);
            }
#endif
            first += QUEUE_LENGTH;
        } while (first < total);

        if (all_tiles == 0) break;
        visited += total;
        is_early = next_is_early, next_is_early = wakes_early;
        Barrier::arrive(job.tally->arrivals + step - 1, total);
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

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1) evolvephi(const Job job, unsigned steps) {
    evolve<false>(job, steps);
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1) evolvephi_edge(const Job job, unsigned steps) {
    evolve<true>(job, steps);
}

// Wakes the tiles that hold the voxels of `box`.
extern "C" __global__ void wake_box(const Job job, const Box box) {
    for (int z = box.start[2] / TILE + blockIdx.x; z * TILE < box.end[2]; z += gridDim.x)
        for (int y = box.start[1] / TILE + threadIdx.y; y * TILE < box.end[1]; y += blockDim.y)
            for (int x = box.start[0] / TILE + threadIdx.x; x * TILE < box.end[0]; x += blockDim.x)
                wake(awake_set(job, job.first_set), bit_of(job, x + y * job.stride_y.value + z * job.stride_z.value - blockIdx.x));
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
