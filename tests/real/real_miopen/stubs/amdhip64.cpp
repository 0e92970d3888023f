// What MIOpenDriver needs beyond the stand-in device: host memory for its own, and no kernel.

#include <hip/hip_runtime_api.h>
#include <malloc.h>

#include <cstdlib>
#include <cstring>

extern "C" {

const char* hipGetErrorString(hipError_t) { return "error from the stub HIP runtime"; }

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
