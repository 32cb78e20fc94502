// The kernels. cuda/generate_ptx.py turns this file into evolvephi.ptx, which the binary embeds.
#include "large.cuh"
#include "layout.cuh"
#include "small.cuh"

// Each runs up to `steps` steps in one cooperative launch, visiting only awake tiles.
// With the gap known at compile time, a large volume takes 2% less.
#define EVOLVE_KERNEL(name, evolve, threads, gap)                                            \
    extern "C" __global__ void __launch_bounds__(threads, 1) name(Job job, unsigned steps) { \
        job.word_gap = gap;                                                                  \
        evolve(job, steps);                                                                  \
    }
EVOLVE_KERNEL(evolvephi_small, evolve_small<false>, SMALL_THREADS, WORD_GAP)
EVOLVE_KERNEL(evolvephi, evolve_large<false>, LARGE_THREADS, WORD_GAP)
EVOLVE_KERNEL(evolvephi_large, evolve_large<false>, LARGE_THREADS, 0)
EVOLVE_KERNEL(evolvephi_edge_small, evolve_small<true>, SMALL_THREADS, WORD_GAP)
EVOLVE_KERNEL(evolvephi_edge, evolve_large<true>, LARGE_THREADS, WORD_GAP)
EVOLVE_KERNEL(evolvephi_edge_large, evolve_large<true>, LARGE_THREADS, 0)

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
                wake_if(true, job, job.awake[0], bit_of(job, x + y * job.stride_y.value + z * job.stride_z.value));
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
