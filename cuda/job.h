// What the host hands to the kernels and gets back. src/solver/cuda/job.rs mirrors these layouts.
//
// A volume comes and goes as pitched rows. While it evolves, the same allocation holds it as tiles of
// 4x4x4 voxels, each 256 bytes in one piece, so that a tile and its halo span few cache lines:
//
//   16 pitched rows:  | tile x = 0 | tile x = 1 | ... | padding |     one for each y and z of tiles
//   a tile:           | column 0,0 | column 1,0 | ... | column 3,3 |  a column is four floats along z
//
// Above the volume's last slice, a column repeats its last voxel.
#pragma once
#include "rule.h"

constexpr int TILE = 4, COLUMNS = TILE * TILE;
constexpr unsigned WORD_GAP = 28;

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
    // The barrier's counters, each in a cache line of its own: for even steps and odd ones, in two copies.
    alignas(128) unsigned arrivals[2][2][32];
};

struct Job {
    float *from, *to;
    const float* speed;
    unsigned* awake[3];    // a bit a tile, `words` for each owner: for the first step and the two after it
    unsigned char* flips;  // how often voxels changed side, up to 3: a byte a column, four ones then four twos
    Tally* tally;
    unsigned row_floats;  // the pitch of all three volumes
    int shape[3], tiles[3];
    Divisor stride_y, stride_z;  // a tile's number is x + y * stride_y + z * stride_z
    unsigned owners, words, words_per_thread;
    unsigned word_gap;  // unused words after each four of awake bits: 0 or WORD_GAP
    Weights weights;
};
