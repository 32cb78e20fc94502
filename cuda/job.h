// What the host hands to the kernels and gets back. src/solver/cuda/job.rs mirrors these layouts.
#pragma once
#include "rule.h"

constexpr int TILE_X = 8, TILE_Y = 4, TILE_Z = 4;
constexpr int MAX_ROUND = 250;

// Division by a number known only at run time, as a multiplication and a shift.
struct Divisor {
    unsigned value, magic, shift;
};

struct Box {
    int start[3], end[3];
};

// Zeroed before each launch. Steps count from 1 within the launch; 0 means never.
struct Tally {
    long long gained;
    unsigned long long visited;
    unsigned last_change, last_fresh_flip;
    Box bounds;  // its start counts back from the far end, so that zero is the empty box
    unsigned arrivals[MAX_ROUND];
};

struct Job {
    float *from, *to;
    const float* speed;
    unsigned *awake, *waking;  // a bit a tile, for this step and the next: `words` for each block
    unsigned* flips;           // how often voxels changed side, up to 3: a byte a column, four ones then four twos
    Tally* tally;
    unsigned row_floats, slice_floats;  // the pitch of all three volumes, and a slice of such rows
    int shape[3];
    unsigned words;
    Divisor blocks, tiles_x, tiles_y;
    Weights weights;
};
