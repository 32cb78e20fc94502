// Reads a shape, a step count, whether it is the edge model, the weights, phi and D; writes the last phi.
#include "sweep.h"

#include <cstdio>
#include <vector>

int main() {
    struct {
        int shape[3], steps, edge;
        Weights weights;
    } job;
    if (fread(&job, sizeof job, 1, stdin) != 1) return 1;
    size_t count = size_t(job.shape[0]) * job.shape[1] * job.shape[2];
    std::vector<float> phi(count), next(count), speed(count);
    if (fread(phi.data(), 4, count, stdin) != count || fread(speed.data(), 4, count, stdin) != count) return 1;
    for (float& value : speed) value = isfinite(value) ? value + 0.0f : -0.0f;
    for (int step = 0; step < job.steps; step++) {
        (job.edge ? sweep_volume<true> : sweep_volume<false>)(phi.data(), next.data(), speed.data(), job.shape,
                                                              job.shape[0], job.weights);
        phi.swap(next);
    }
    return fwrite(phi.data(), 4, count, stdout) != count;
}
