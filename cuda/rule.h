// One voxel's step of  phi_t = (w kappa - D) |grad phi|,  with phi < 0 inside; docs/method.md derives it.
//
// src/solver/cpu/rule.rs is this file's twin: the same operations in the same order, so the same bits.
// This file also compiles as host C++, which is how tests/twin.rs holds the two together.
#pragma once

#ifdef __CUDACC__
#define RULE_FUNCTION __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
// Saturation is free on the instruction before it, where max would be one more.
RULE_FUNCTION float ramp(float at_most_one) { return __saturatef(at_most_one); }
RULE_FUNCTION bool is_blocked(float speed) { return __float_as_uint(speed) == 0x80000000u; }
// The hardware's estimate and one Newton step, without sqrtf's branches for zero, tiny and huge numbers.
// Both round as IEEE 754 does over the rule's range; check_rounding proves that on each GPU before it is used.
RULE_FUNCTION float root(float x) {
    float y;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    float s = x * y;
    return fmaf(fmaf(-s, s, x), 0.5f * y, s);
}
RULE_FUNCTION float reciprocal(float x) {
    float y;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return fmaf(y, fmaf(-x, y, 1.0f), y);
}
#else
#include <math.h>
#define RULE_FUNCTION inline
#define UNROLLED
RULE_FUNCTION float ramp(float at_most_one) { return fmaxf(at_most_one, 0.0f); }
RULE_FUNCTION bool is_blocked(float speed) { return speed == 0.0f && signbit(speed); }
RULE_FUNCTION float root(float x) { return sqrtf(x); }
RULE_FUNCTION float reciprocal(float x) { return 1.0f / x; }
#endif

constexpr float BAND = 2.0f;
constexpr float RELAX = 0.05f;
constexpr float STEEPEN = 0.2f;
constexpr float MIN_SLOPE = 0.6f;
constexpr float BLEND = 0.25f;
constexpr float BLOCKED = 0.5f;
constexpr float REST = 2.5e-4f;
constexpr float TINY = 1e-12f;

// Mirrors Weights in src/solver/weights.rs, which explains the fields.
struct Weights {
    float dt;
    float axis[3];
    float bend[3];
    float pull[3];
    float most_drift[3];
    float balloon;
};

// A voxel and its six face neighbours.
struct Star {
    float here, low[3], high[3];
};

// What moves the surface at a voxel.
struct Drive {
    float net;       // D - w kappa, or the edge model's like of it
    float crossing;  // above 0 where the surface crosses one of the voxel's edges
};

RULE_FUNCTION float half_side_of(float phi) { return phi < 0.0f ? -0.5f : 0.5f; }

// twist[a] is the difference, along the axis after a, of the central difference along a.
template <bool EDGE>
RULE_FUNCTION Drive drive(const Star& phi, const float twist[3], const Star& speed, const Weights& weights) {
    float back[3], ahead[3], central[3], second[3], square[3];
    UNROLLED for (int a = 0; a < 3; a++) {
        back[a] = phi.here - phi.low[a];
        ahead[a] = phi.high[a] - phi.here;
        central[a] = phi.high[a] - phi.low[a];
        second[a] = ahead[a] - back[a];
        square[a] = fmaf(back[a], back[a], ahead[a] * ahead[a]);
    }

    // w kappa = bend / cube.
    float bend = 0.0f, norm = 2.0f * TINY;
    UNROLLED for (int a = 0; a < 3; a++) {
        int b = (a + 1) % 3;
        float pair = fmaf(square[a], second[b], square[b] * second[a]);
        pair = fmaf(central[a] * central[b] * twist[a], -0.25f, pair);
        bend = fmaf(pair, weights.bend[a], bend);
        norm = fmaf(square[a], weights.axis[a], norm);
    }
    float cube = norm * root(norm);

    // The speed where the surface crosses this voxel's edges is speed.here + shift / weight.
    float half_side = half_side_of(phi.here);
    float half_depth = phi.here * half_side;
    float crossing = 0.0f, shift = 0.0f, weight = BLEND / 4.0f;
    UNROLLED for (int a = 0; a < 3; a++) {
        float low = ramp(-half_side * phi.low[a]), high = ramp(-half_side * phi.high[a]);
        crossing = a == 0 ? low + high : crossing + (low + high);
        shift = fmaf(low, speed.low[a], fmaf(high, speed.high[a], shift));
        weight = fmaf(low, low, fmaf(high, high, weight));
    }
    shift = half_depth * fmaf(-crossing, speed.here, shift);
    weight = fmaf(half_depth, crossing, weight);

    float net;
    if (EDGE) {
        net = fmaf(speed.here, weight, shift) * fmaf(weights.balloon, cube, -bend) * reciprocal(weight * cube);
    } else {
        net = fmaf(fmaf(shift, cube, -(bend * weight)), reciprocal(weight * cube), speed.here);
    }
    return {net, crossing};
}

template <bool EDGE>
RULE_FUNCTION float next_phi(const Star& phi, const Star& speed, Drive drive, const Weights& weights) {
    auto [net, crossing] = drive;
    bool inside = phi.here < 0.0f;
    float half_side = half_side_of(phi.here);

    // Godunov's upwind slopes, a quarter of their size: one for the motion, one away from the surface.
    bool growing = net > 0.0f;
    float quarter = 0.25f * phi.here, slope = TINY * TINY, inward = TINY * TINY;
    UNROLLED for (int a = 0; a < 3; a++) {
        float down = ramp(fmaf(fminf(phi.low[a], phi.high[a]), -0.25f, quarter));
        float up = ramp(fmaf(fmaxf(phi.low[a], phi.high[a]), 0.25f, -quarter));
        float upwind = growing ? down : up, toward = inside ? up : down;
        slope = fmaf(upwind * upwind, weights.axis[a], slope);
        inward = fmaf(toward, toward, inward);
    }
    slope = root(slope);
    inward = root(inward);

    // Twice the upkeep that holds phi near a distance without moving the surface.
    float steepen = ramp(fmaf(inward, -8.0f * STEEPEN, crossing > 0.0f ? 0.0f : 2.0f * STEEPEN * MIN_SLOPE));
    float outer = ramp(fmaf(phi.here * half_side, 4.0f * RELAX, -2.0f * RELAX));
    float upkeep = fmaf(outer, fmaf(inward, -4.0f, 1.0f), steepen);

    float moved = fmaf(half_side, upkeep, fmaf(net * slope, -4.0f * weights.dt, phi.here));
    if (EDGE) {
        UNROLLED for (int a = 0; a < 3; a++) {
            float drift = (speed.high[a] - speed.low[a]) * weights.pull[a];
            drift = fminf(fmaxf(drift, -weights.most_drift[a]), weights.most_drift[a]);
            moved = fmaf(drift, drift > 0.0f ? phi.high[a] - phi.here : phi.here - phi.low[a], moved);
        }
    }
    moved = fminf(fmaxf(moved, is_blocked(speed.here) ? BLOCKED : -BAND), BAND);
    return fabsf(moved - phi.here) < REST ? phi.here : moved;
}

// The step of the voxel around which phi_at(dx, dy, dz) and speed_at(dx, dy, dz) look.
template <bool EDGE, class Phi, class Speed>
RULE_FUNCTION float step_voxel(Phi phi_at, Speed speed_at, const Weights& weights) {
    auto star = [](auto at) {
        return Star{at(0, 0, 0), {at(-1, 0, 0), at(0, -1, 0), at(0, 0, -1)}, {at(1, 0, 0), at(0, 1, 0), at(0, 0, 1)}};
    };
    float twist[3] = {
        (phi_at(1, 1, 0) - phi_at(-1, 1, 0)) - (phi_at(1, -1, 0) - phi_at(-1, -1, 0)),
        (phi_at(0, 1, 1) - phi_at(0, -1, 1)) - (phi_at(0, 1, -1) - phi_at(0, -1, -1)),
        (phi_at(1, 0, 1) - phi_at(-1, 0, 1)) - (phi_at(1, 0, -1) - phi_at(-1, 0, -1)),
    };
    Star phi = star(phi_at), speed = star(speed_at);
    return next_phi<EDGE>(phi, speed, drive<EDGE>(phi, twist, speed, weights), weights);
}
