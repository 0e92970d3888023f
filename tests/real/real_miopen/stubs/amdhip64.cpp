// A HIP runtime with no GPU behind it. Device memory is host memory, and no kernel runs.
// docs/real-miopen.md lists the STUB_ variables that describe the device.

#include <hip/hip_runtime_api.h>
#include <malloc.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

std::string setting(const char* name, const char* otherwise) {
    const char* value = std::getenv(name);
    return value && *value ? value : otherwise;
}

std::string arch() { return setting("STUB_ARCH", "gfx942"); }
bool is_rdna() { return arch().rfind("gfx1", 0) == 0; }
size_t memory_bytes() { return std::stoull(setting("STUB_MEMORY_MIB", "196608")) << 20; }

hipError_t device_status() {
    const bool is_missing = arch() == "none" || setting("STUB_HIP_FINDS_DEVICE", "yes") == "no";
    return is_missing ? hipErrorNoDevice : hipSuccess;
}

// On RDNA, HIP counts pairs of CUs.
int multiprocessors() { return std::stoi(setting("STUB_CUS", "304")) / (is_rdna() ? 2 : 1); }

// migrator gives any log with this line the class `simulated`.
[[gnu::constructor]] void announce() {
    std::fputs("SIMULATED MIOpen build: no GPU was used\n", stderr);
}

}  // namespace

extern "C" {

hipError_t hipInit(unsigned) { return device_status(); }

const char* hipGetErrorString(hipError_t) { return "error from the stub HIP runtime"; }

hipError_t hipGetDevice(int* device) {
    *device = 0;
    return device_status();
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
    *properties = {};
    std::snprintf(properties->name, sizeof properties->name, "Stub device (no GPU)");
    std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", arch().c_str());
    properties->multiProcessorCount = multiprocessors();
    properties->totalGlobalMem = memory_bytes();
    properties->warpSize = is_rdna() ? 32 : 64;
    return device_status();
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int) {
    switch (attribute) {
        case hipDeviceAttributeMultiprocessorCount: *value = multiprocessors(); break;
        case hipDeviceAttributeMaxSharedMemoryPerBlock: *value = 65536; break;
        case hipDeviceAttributeMaxGridDimX: *value = 2147483647; break;
        case hipDeviceAttributeCooperativeLaunch: *value = 1; break;
        default: *value = 0;
    }
    return device_status();
}

hipError_t hipDeviceTotalMem(size_t* total, hipDevice_t) {
    *total = memory_bytes();
    return device_status();
}

hipError_t hipMemGetInfo(size_t* available, size_t* total) {
    *available = *total = memory_bytes();
    return device_status();
}

hipError_t hipMalloc(void** memory, size_t size) {
    *memory = std::calloc(size, 1);
    return *memory ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hipHostMalloc(void** memory, size_t size, unsigned) { return hipMalloc(memory, size); }

hipError_t hipFree(void* memory) {
    std::free(memory);
    return hipSuccess;
}

hipError_t hipMemPtrGetInfo(void* memory, size_t* size) {
    *size = malloc_usable_size(memory);
    return hipSuccess;
}

hipError_t hipMemcpy(void* to, const void* from, size_t size, hipMemcpyKind) {
    std::memmove(to, from, size);
    return hipSuccess;
}

hipError_t hipMemcpyWithStream(
    void* to, const void* from, size_t size, hipMemcpyKind kind, hipStream_t) {
    return hipMemcpy(to, from, size, kind);
}

hipError_t hipMemsetAsync(void* memory, int value, size_t size, hipStream_t) {
    std::memset(memory, value, size);
    return hipSuccess;
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t, hipEvent_t) {
    *milliseconds = 1;
    return hipSuccess;
}

// Where a real compiler is installed, a kernel must not seem to have run and given zeros.
hipError_t hipModuleGetFunction(hipFunction_t*, hipModule_t, const char*) {
    return hipErrorNotSupported;
}

}  // extern "C"
