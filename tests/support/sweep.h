// The CUDA rule as host C++, applied to every voxel: no tiles, no vectors, no threads.
#pragma once
#include <algorithm>
#include <cstddef>

#include "../../cuda/rule.h"

template <bool EDGE>
void sweep_volume(const float* from, float* to, const float* speed, const int shape[3], size_t row_floats,
                  const Weights& weights) {
    for (int z = 0; z < shape[2]; z++)
        for (int y = 0; y < shape[1]; y++)
            for (int x = 0; x < shape[0]; x++) {
                auto offset = [&](int dx, int dy, int dz) {
                    auto within = [&](int index, int axis) { return size_t(std::clamp(index, 0, shape[axis] - 1)); };
                    return (within(z + dz, 2) * shape[1] + within(y + dy, 1)) * row_floats + within(x + dx, 0);
                };
                auto phi_at = [&](int dx, int dy, int dz) { return from[offset(dx, dy, dz)]; };
                auto speed_at = [&](int dx, int dy, int dz) { return speed[offset(dx, dy, dz)]; };
                to[offset(0, 0, 0)] = step_voxel<EDGE>(phi_at, speed_at, weights);
            }
}
