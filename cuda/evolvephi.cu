// The kernels. cuda/generate_ptx.py turns this file into evolvephi.ptx, which the binary embeds.
#include "tile.cuh"

#ifndef MAX_THREADS
#define MAX_THREADS 1024
#endif

// Runs up to `steps` steps in one cooperative launch, visiting only awake tiles.
template <bool EDGE>
__device__ __forceinline__ void evolve(const Job& job, unsigned steps) {
    // src/solver/cuda/job.rs sizes this: a tile cache, 32 ranked words and a total for each warp.
    extern __shared__ uint2 shared[];
    unsigned warps = blockDim.x / WARP, warp = __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0);
    unsigned* warp_totals = reinterpret_cast<unsigned*>(shared + blockDim.x);
    float* cache = reinterpret_cast<float*>(warp_totals + warps) + warp * CACHE_FLOATS;

    Seen seen = {};
    unsigned visited = 0;
    for (unsigned step = 1; step <= steps; step++) {
        bool odd = step % 2;
        const float* from = odd ? job.from : job.to;
        float* to = odd ? job.to : job.from;
        unsigned* awake = (odd ? job.awake : job.waking) + blockIdx.x * job.words;
        unsigned* waking = odd ? job.waking : job.awake;

        unsigned visited_before = visited;
        for (unsigned first_word = 0; first_word < job.words; first_word += blockDim.x) {
            if (first_word > 0) __syncthreads();
            Ranking ranking(awake + first_word, min(job.words - first_word, blockDim.x), shared, warp_totals);
            visited += ranking.total;

            auto tile_of = [&](unsigned rank) { return dealt(job, first_word * 32 + ranking.find(rank)); };
#ifndef NO_SPLIT
            // With warps to spare, only latency counts: give each layer a warp of its own.
            if (ranking.total * TILE_Z <= warps) {
                if (warp < ranking.total * TILE_Z) {
                    step_tile<EDGE, 1>(job, from, to, waking, tile_of(warp / TILE_Z), warp % TILE_Z, cache, step, seen);
                }
                continue;
            }
#endif
#ifdef HALVES
            if (ranking.total * 2 <= warps) {
                if (warp < ranking.total * 2) {
                    step_tile<EDGE, 2>(job, from, to, waking, tile_of(warp / 2), warp % 2 * 2, cache, step, seen);
                }
                continue;
            }
#endif
            for (unsigned rank = warp; rank < ranking.total; rank += warps) {
                step_tile<EDGE, TILE_Z>(job, from, to, waking, tile_of(rank), 0, cache, step, seen);
            }
        }
        if (!meet(job.tally->arrivals + step - 1, visited != visited_before)) break;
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
    if (threadIdx.x == 0) atomicAdd(&job.tally->visited, (unsigned long long)visited * (TILE_X * TILE_Y * TILE_Z));
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1) evolvephi(const Job job, unsigned steps) {
    evolve<false>(job, steps);
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1) evolvephi_edge(const Job job, unsigned steps) {
    evolve<true>(job, steps);
}

// Wakes the tiles that hold the voxels of `box`.
extern "C" __global__ void wake_box(const Job job, const Box box) {
    for (int z = box.start[2] / TILE_Z + blockIdx.x; z * TILE_Z < box.end[2]; z += gridDim.x)
        for (int y = box.start[1] / TILE_Y + threadIdx.y; y * TILE_Y < box.end[1]; y += blockDim.y)
            for (int x = box.start[0] / TILE_X + threadIdx.x; x * TILE_X < box.end[0]; x += blockDim.x)
                wake(job, job.awake, x, y, z);
}

// Finds the box outside of which phi is BAND, which is all that has to come down. A warp takes a row.
extern "C" __global__ void find_bounds(const Job job) {
    int low[3] = {}, high[3] = {};
    size_t rows = size_t(job.shape[1]) * job.shape[2];
    for (size_t row = blockIdx.x * blockDim.y + threadIdx.y; row < rows; row += gridDim.x * blockDim.y) {
        int at[3] = {0, int(row % job.shape[1]), int(row / job.shape[1])};
        for (at[0] = threadIdx.x; at[0] < job.shape[0]; at[0] += blockDim.x) {
            if (job.from[row * job.row_floats + at[0]] == BAND) continue;
            UNROLLED for (int a = 0; a < 3; a++) {
                low[a] = max(low[a], job.shape[a] - at[a]);
                high[a] = max(high[a], at[a] + 1);
            }
        }
    }
    if (high[0] == 0) return;
    UNROLLED for (int a = 0; a < 3; a++) {
        atomicMax(&job.tally->bounds.start[a], low[a]);
        atomicMax(&job.tally->bounds.end[a], high[a]);
    }
}

// One step of every voxel, a thread each: what tile skipping is tested and timed against.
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
