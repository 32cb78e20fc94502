// One step of one tile by half a warp. A lane has one column of four voxels.
#pragma once
#include "place.cuh"

// A warp's two tiles with their halos, in shared memory, as [y + 1] and then [x + 1]. Two things
// share each row, which puts the rows that are read together in different banks.
struct Cache {
    float4 columns[2][TILE + 2][2][TILE + 2];  // [tile][y][phi or D][x]
    float2 ends[TILE + 2][2][TILE + 2];        // [y][tile][x]: phi below and above the column
};

// What a thread has seen since the launch began.
struct Seen {
    int gained;
    unsigned last_change, last_fresh_flip;

    __device__ __forceinline__ void add_to(Tally* tally) {
        UNROLLED for (unsigned apart = 1; apart < WARP; apart *= 2) {
            gained += __shfl_xor_sync(ALL_LANES, gained, apart);
            last_fresh_flip = max(last_fresh_flip, __shfl_xor_sync(ALL_LANES, last_fresh_flip, apart));
        }
        if (threadIdx.x % WARP == 0 && last_change) {
            atomicAdd(reinterpret_cast<unsigned long long*>(&tally->gained), (long long)gained);
            atomicMax(&tally->last_change, last_change);
            atomicMax(&tally->last_fresh_flip, last_fresh_flip);
        }
    }
};

__device__ __forceinline__ void count_visits(const Job& job, unsigned tiles) {
    atomicAdd(&job.tally->visited, (unsigned long long)tiles * (COLUMNS * TILE));
}

// Keeps the compiler from taking a 64-bit address apart again, which triples the arithmetic for each access.
template <class T>
__device__ __forceinline__ T* settled(T* address) {
    asm("" : "+l"(address));
    return address;
}

// A lane's part of a tile and its halo, on its way from global memory.
struct Fetched {
    float4 phi[3], speed[2];
    float2 phi_ends[2], speed_ends;
    unsigned flips;

    // D never changes, and so can set out before the barrier.
    __device__ __forceinline__ void fetch_speed(const Job& job, const Place& place) {
        UNROLLED for (int which = OWN; which <= FACE; which++) speed[which] = __ldcg((const float4*)column(job.speed, place, which));
        speed_ends = ends(column(job.speed, place, OWN), place);
    }

    __device__ __forceinline__ void fetch_state(const Job& job, const float* from, const Place& place) {
        UNROLLED for (int which = OWN; which <= CORNER; which++) phi[which] = __ldcg((const float4*)column(from, place, which));
        UNROLLED for (int which = OWN; which <= FACE; which++) phi_ends[which] = ends(column(from, place, which), place);
        flips = job.flips[size_t(place.number) * COLUMNS + threadIdx.x % COLUMNS];
    }

    __device__ __forceinline__ void fetch(const Job& job, const float* from, const Place& place) {
        fetch_state(job, from, place);
        fetch_speed(job, place);
    }

    __device__ __forceinline__ static const float* column(const float* volume, const Place& place, int which) {
        return settled(settled(volume + place.start) + place.offsets[which]);
    }

    __device__ __forceinline__ static float2 ends(const float* column, const Place& place) {
        return {__ldcg(column + place.below), __ldcg(column + place.above)};
    }

    __device__ __forceinline__ void share(Cache& cache) const {
        int half = threadIdx.x / COLUMNS % 2;
        __syncwarp();
        UNROLLED for (int which = 0; which < 3; which++) {
            auto [x, y] = cell_of(which);
            if (which != CORNER || threadIdx.x % COLUMNS < 4) cache.columns[half][y + 1][0][x + 1] = phi[which];
            if (which == CORNER) continue;
            cache.columns[half][y + 1][1][x + 1] = speed[which];
            cache.ends[y + 1][half][x + 1] = phi_ends[which];
        }
        __syncwarp();
    }
};

// Wakes the tiles that hold a voxel within reach of one that `changed`, a bit for each layer.
__device__ __forceinline__ void wake_around(const Job& job, const Step& step, const Lane& lane, const Place& place, unsigned changed, unsigned any) {
    bool is_near = step.reach == 1;
    unsigned bottom = __ballot_sync(ALL_LANES, changed & (is_near ? 0b0001 : 0b0011));
    unsigned top = __ballot_sync(ALL_LANES, changed & (is_near ? 0b1000 : 0b1100));
    UNROLLED for (int turn = 0; turn < 2; turn++) {
        int z = direction_of(turn).z;
        unsigned lanes = (turn == 0 ? (z < 0 ? bottom : any) : (z > 0 ? top : any)) >> (threadIdx.x & COLUMNS);
        unsigned facing = __byte_perm(place.facing[turn], 0, is_near ? 0x4410 : 0x4432);  // its low or its high half
        wake_if(lanes & facing, job, step.next, lane.bits[turn] + place.index);
    }
}

template <bool EDGE>
__device__ __forceinline__ void step_tile(const Job& job, const Lane& lane, const Place& place, const Fetched& own,
                                          const Cache& cache, const Step& step, Seen& seen) {
    int half = threadIdx.x / COLUMNS % 2;
    Cell cell = cell_of(OWN);
    auto pick = [](float4 column, float2 ends, int z) {
        return z < 0 ? ends.x : z == 0 ? column.x : z == 1 ? column.y : z == 2 ? column.z : z == 3 ? column.w : ends.y;
    };
    float4 phi[3][3], speed[3][3];
    float2 ends[3][3];
    UNROLLED for (int y = 0; y < 3; y++) UNROLLED for (int x = 0; x < 3; x++) {
        bool is_own = x == 1 && y == 1;
        phi[y][x] = is_own ? own.phi[OWN] : cache.columns[half][cell.y + y][0][cell.x + x];
        speed[y][x] = is_own ? own.speed[OWN] : cache.columns[half][cell.y + y][1][cell.x + x];
        ends[y][x] = is_own ? own.phi_ends[OWN] : cache.ends[cell.y + y][half][cell.x + x];
    }

    float before[TILE], after[TILE];
    unsigned changed = 0;  // a bit for each layer
    int crossed = 0;       // phi is never -0, so its sign bit says which side a voxel is on
    UNROLLED for (int z = TILE - 1; z >= 0; z--) {
        auto phi_at = [&](int dx, int dy, int dz) { return pick(phi[dy + 1][dx + 1], ends[dy + 1][dx + 1], z + dz); };
        auto speed_at = [&](int dx, int dy, int dz) { return pick(speed[dy + 1][dx + 1], own.speed_ends, z + dz); };
        before[z] = phi_at(0, 0, 0), after[z] = step_voxel<EDGE>(phi_at, speed_at, job.weights);
        if (after[z] != before[z]) changed |= 1 << z;
        crossed |= __float_as_int(before[z]) ^ __float_as_int(after[z]);
    }
    // Above the last slice a column repeats its last voxel. No branch, so that this overlaps the arithmetic.
    float4 column = {after[0]};
    column.y = place.layers & 2 ? after[1] : column.x;
    column.z = place.layers & 4 ? after[2] : column.y;
    column.w = place.layers & 8 ? after[3] : column.z;
    float4* to = settled((float4*)(step.to + place.start + place.offsets[OWN]));
    if (place.layers) __stcg(to, column);
    changed &= place.layers;

    unsigned any = __ballot_sync(ALL_LANES, changed);
    if (any) seen.last_change = step.number;
    wake_around(job, step, lane, place, changed, any);

    if (crossed < 0) {
        unsigned was_inside = 0, is_inside = 0;
        UNROLLED for (int z = TILE - 1; z >= 0; z--) {
            was_inside = __funnelshift_l(__float_as_uint(before[z]), was_inside, 1);
            is_inside = __funnelshift_l(__float_as_uint(after[z]), is_inside, 1);
        }
        unsigned flipped = (was_inside ^ is_inside) & changed;
        seen.gained += __popc(flipped & is_inside) - __popc(flipped & was_inside);
        if (unsigned fresh = flipped & ~(own.flips & own.flips >> TILE)) {
            job.flips[size_t(place.number) * COLUMNS + threadIdx.x % COLUMNS] = own.flips ^ (fresh | (own.flips & fresh) << TILE);
            seen.last_fresh_flip = step.number;
        }
    }
}

// Steps this warp's share of a list of `count` tiles, from `rank` on. Its first two are at `place` and `coming`.
// The next two travel while two are worked on.
template <bool EDGE, int THREADS, class PlaceAt>
__device__ __forceinline__ void step_tiles(const Job& job, const Lane& lane, const Step& step, Cache& cache, unsigned rank,
                                           unsigned count, PlaceAt place_at, Place place, Fetched coming, Seen& seen) {
    do {
        Fetched fetched = coming;
        Place here = place;
        fetched.share(cache);
        rank += THREADS / COLUMNS;
        if (rank < count) place = place_at(rank), coming.fetch(job, step.from, place);
        step_tile<EDGE>(job, lane, here, fetched, cache, step, seen);
    } while (rank < count);
}
