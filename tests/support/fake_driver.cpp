// A stand-in for libcuda, to test the host's side of the CUDA engine, and its failures, with no GPU.
// It does not run the kernels: a plain sweep with their rule takes their place. It is strict where a
// real driver is lenient: fresh memory is rubbish, the pitch is odd, and a stray address aborts.
//
//   FAKE_VERSION, FAKE_DEVICES, FAKE_FREE   what it reports
//   FAKE_TAKEN                              another process takes the memory just before each allocation
//   FAKE_FAULT_AT                           the evolution, from 1, in which evolvephi faults
//   FAKE_LOG                                a file that gets a line for each context, allocation and launch
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "../../cuda/job.h"
#include "sweep.h"

namespace {
enum { OK = 0, OUT_OF_MEMORY = 2, NO_DEVICE = 100, ILLEGAL_ADDRESS = 700 };

std::recursive_mutex& lock = *new std::recursive_mutex;
std::map<uint64_t, std::vector<char>>& memory = *new std::map<uint64_t, std::vector<char>>;
uint64_t next_address = 0x4000000000000000, used = 0;
long evolutions = 0;
int state = OK;
thread_local void* current = nullptr;

long setting(const char* name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }

void note(const std::string& line) {
    if (FILE* file = getenv("FAKE_LOG") ? fopen(getenv("FAKE_LOG"), "a") : nullptr) {
        fprintf(file, "%s\n", line.c_str());
        fclose(file);
    }
}

template <class T = char, class Address>
T* on_device(Address address, size_t bytes) {
    auto after = memory.upper_bound(uint64_t(address));
    if (!current || after == memory.begin()) abort();
    auto& [start, block] = *--after;
    if (uint64_t(address) - start + bytes > block.size()) abort();
    return reinterpret_cast<T*>(block.data() + (uint64_t(address) - start));
}

int allocate(uint64_t* address, size_t bytes) {
    if (getenv("FAKE_TAKEN") || used + bytes > uint64_t(setting("FAKE_FREE", 1L << 32))) return OUT_OF_MEMORY;
    note("allocate");
    memory[*address = next_address].assign(bytes, char(0xbf));
    next_address += bytes + 4096, used += bytes;
    return OK;
}

size_t floats_of(const Job& job) { return size_t(job.row_floats) * job.shape[1] * job.shape[2]; }

void evolve(const Job& job, unsigned steps, bool edge) {
    size_t floats = floats_of(job);
    float *from = on_device<float>(job.from, floats * 4), *to = on_device<float>(job.to, floats * 4);
    auto flips = on_device<unsigned char>(job.flips, size_t(job.stride_z.value) * job.tiles[2] * COLUMNS);
    auto tally = on_device<Tally>(job.tally, sizeof(Tally));
    for (unsigned step = 1; step <= steps && step <= tally->last_change + 1; step++, std::swap(from, to)) {
        (edge ? sweep_volume<true> : sweep_volume<false>)(from, to, on_device<float>(job.speed, floats * 4), job.shape,
                                                          job.row_floats, job.weights);
        size_t voxel = 0;
        for (size_t row = 0; row < floats; row += job.row_floats)
            for (size_t at = row; at < row + job.shape[0]; at++, voxel++) {
                if (from[at] != to[at]) tally->last_change = step;
                if ((from[at] < 0) == (to[at] < 0)) continue;
                tally->gained += to[at] < 0 ? 1 : -1;
                if ((flips[voxel / 4] >> voxel % 4 * 2 & 3) == 3) continue;
                flips[voxel / 4] += 1 << voxel % 4 * 2;
                tally->last_fresh_flip = step;
            }
    }
}

void find_bounds(const Job& job) {
    Box& box = on_device<Tally>(job.tally, sizeof(Tally))->bounds;
    auto phi = on_device<float>(job.from, floats_of(job) * 4);
    for (int z = 0; z < job.shape[2]; z++)
        for (int y = 0; y < job.shape[1]; y++)
            for (int x = 0; x < job.shape[0]; x++)
                for (int a = 0, at[] = {x, y, z}; a < 3 && phi[(size_t(z) * job.shape[1] + y) * job.row_floats + x] != BAND; a++) {
                    box.start[a] = std::max(box.start[a], job.shape[a] - at[a]);
                    box.end[a] = std::max(box.end[a], at[a] + 1);
                }
}

int launch(const std::string* kernel, void** arguments) {
    if (*kernel == "check_rounding") return OK;
    const Job& job = *static_cast<Job*>(arguments[0]);
    evolutions += *kernel == "wake_box";
    if (*kernel == "tiles_to_rows") find_bounds(job);
    // Volumes stay as rows throughout.
    if (size_t bytes = floats_of(job) * 4; *kernel == "tiles_to_rows" || *kernel == "rows_to_tiles")
        memcpy(on_device(job.to, bytes), on_device(job.from, bytes), bytes);
    if (kernel->rfind("evolvephi", 0) != 0) return OK;
    note("launch on " + std::to_string(uintptr_t(current) - 1));
    if (evolutions >= setting("FAKE_FAULT_AT", 1L << 40)) state = ILLEGAL_ADDRESS;
    evolve(job, *static_cast<unsigned*>(arguments[1]), kernel->find("edge") != std::string::npos);
    return OK;
}

struct Side {
    size_t x, y, z, level;
    int type;
    char* host;
    uint64_t device;
    void *array, *reserved;
    size_t pitch, height;
};
struct Copy {
    Side from, to;
    size_t width, height, depth;
};

int copy(const Copy& box) {
    auto row = [&](const Side& side, size_t y, size_t z) {
        if (box.width > side.pitch || box.height > side.height) abort();
        size_t offset = ((side.z + z) * side.height + side.y + y) * side.pitch + side.x;
        return side.type == 1 ? side.host + offset : on_device(side.device + offset, box.width);
    };
    for (size_t z = 0; z < box.depth; z++)
        for (size_t y = 0; y < box.height; y++) memcpy(row(box.to, y, z), row(box.from, y, z), box.width);
    return OK;
}
}  // namespace

// After a fault, every call that needs a context fails, as on a real driver.
#define CALL(name, parameters, ...) \
    extern "C" int name parameters { std::lock_guard guard(lock); return state ? state : (__VA_ARGS__); }
#define ALWAYS(name, parameters, ...) \
    extern "C" int name parameters { return __VA_ARGS__; }
using U = unsigned;

ALWAYS(cuDriverGetVersion, (int* version), *version = setting("FAKE_VERSION", 12000), OK)
ALWAYS(cuInit, (U), setting("FAKE_DEVICES", 1) ? OK : NO_DEVICE)
ALWAYS(cuGetErrorString, (int code, const char** text), *text = code == ILLEGAL_ADDRESS ? "illegal address" : "failure", OK)
ALWAYS(cuDeviceGetCount, (int* count), *count = setting("FAKE_DEVICES", 1), OK)
ALWAYS(cuDeviceGet, (int* device, int ordinal), *device = ordinal, OK)
ALWAYS(cuDeviceGetName, (char* name, int length, int device), snprintf(name, length, "Fake GPU %d", device), OK)
// Multiprocessors, and the major compute capability.
ALWAYS(cuDeviceGetAttribute, (int* value, int which, int), *value = which == 16 ? 5 : which == 75 ? 9 : 0, OK)
ALWAYS(cuCtxGetCurrent, (void** context), *context = current, OK)
ALWAYS(cuCtxSetCurrent, (void* context), current = context, OK)
CALL(cuDevicePrimaryCtxRetain, (uintptr_t* context, int device), note("context"), *context = device + 1, OK)
CALL(cuDevicePrimaryCtxRelease_v2, (int), OK)
CALL(cuCtxSynchronize, (), OK)
CALL(cuModuleLoadData, (uintptr_t* module, const void*), *module = 1, OK)
CALL(cuModuleUnload, (void*), OK)
CALL(cuModuleGetFunction, (std::string** kernel, void*, const char* name), *kernel = new std::string(name), OK)
CALL(cuStreamCreate, (uintptr_t* stream, U), *stream = 16, OK)
CALL(cuStreamDestroy_v2, (void*), OK)
CALL(cuStreamSynchronize, (void*), OK)
CALL(cuEventCreate, (uintptr_t* event, U), *event = 1, OK)
CALL(cuEventDestroy_v2, (void*), OK)
CALL(cuEventRecord, (void*, void*), OK)
CALL(cuEventSynchronize, (void*), OK)
CALL(cuMemHostAlloc, (void** host, size_t bytes, U), *host = memset(malloc(bytes), 0xbf, bytes), OK)
CALL(cuMemFreeHost, (void* host), free(host), OK)
CALL(cuMemGetInfo_v2, (size_t* free, size_t* total), *total = 1L << 40, *free = setting("FAKE_FREE", 1L << 32) - used, OK)
CALL(cuMemAlloc_v2, (uint64_t* address, size_t bytes), allocate(address, bytes))
CALL(cuMemAllocPitch_v2, (uint64_t* address, size_t* pitch, size_t width, size_t rows, U),
     *pitch = width / 96 * 96 + 96, allocate(address, *pitch * rows))
CALL(cuMemFree_v2, (uint64_t address), used -= memory.at(address).size(), memory.erase(address), OK)
CALL(cuMemsetD8Async, (uint64_t address, unsigned char value, size_t bytes, void*), memset(on_device(address, bytes), value, bytes), OK)
CALL(cuMemsetD32Async, (uint64_t address, U value, size_t count, void*), std::fill_n(on_device<U>(address, count * 4), count, value), OK)
CALL(cuMemcpyDtoHAsync_v2, (void* host, uint64_t address, size_t bytes, void*), memcpy(host, on_device(address, bytes), bytes), OK)
CALL(cuMemcpy3DAsync_v2, (const Copy* box, void*), copy(*box))
CALL(cuLaunchKernel, (std::string* kernel, U, U, U, U, U, U, U, void*, void** arguments, void**), launch(kernel, arguments))
CALL(cuLaunchCooperativeKernel, (std::string* kernel, U, U, U, U, U, U, U, void*, void** arguments), launch(kernel, arguments))
