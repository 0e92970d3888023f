/* A stand-in for an AMD GPU, to preload over the real HIP runtime.
 *
 * It answers what MIOpen's StaticFDBSync asks of a device, and runs nothing. Its symbols have no
 * version, so they take the place of any release's. device.py sets its variables and reads what
 * it prints. */

#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, NO_DEVICE = 100 };

/* From hipDeviceAttribute_t. */
enum { COOPERATIVE_LAUNCH = 10, GRID_X = 29, MULTIPROCESSORS = 63, SHARED_MEMORY = 74, WAVE = 87 };

/* hipDeviceProp_tR0600, with the fields that MIOpen and CK read. */
struct properties {
    char name[256];
    char unread_1[32];
    size_t memory;
    size_t shared_memory;
    char unread_2[4];
    int wave;
    char unread_3[76];
    int multiprocessors;
    char unread_4[768];
    char arch[256];
    char unread_5[56];
};
_Static_assert(sizeof(struct properties) == 1472, "HIP has this layout only on 64-bit machines");

/* Any log with this line is of the class `simulated`. */
__attribute__((constructor)) static void announce(void) {
    fputs("SIMULATED MIOpen build: no GPU was used\n", stderr);
}

static const char *arch(void) {
    const char *value = getenv("MIGRATOR_DEVICE_ARCH");
    return value ? value : "";
}

static size_t number(const char *variable) {
    const char *value = getenv(variable);
    return value ? strtoull(value, NULL, 10) : 0;
}

static int status(void) { return *arch() ? SUCCESS : NO_DEVICE; }

int hipInit(unsigned flags) { return status(); }
int hipSetDevice(int device) { return status(); }
int hipGetLastError(void) { return SUCCESS; }
int hipExtGetLastError(void) { return SUCCESS; }

int hipGetDevice(int *device) {
    *device = 0;
    return status();
}

int hipGetDeviceCount(int *count) {
    *count = status() == SUCCESS;
    return status();
}

int hipGetDevicePropertiesR0600(struct properties *properties, int device) {
    static atomic_flag has_answered = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_answered))
        fprintf(stderr, "The stand-in device is a %s\n", arch());
    *properties = (struct properties){
        .name = "Stand-in (no GPU)",
        .memory = number("MIGRATOR_DEVICE_MEMORY"),
        .shared_memory = number("MIGRATOR_DEVICE_SHARED_MEMORY"),
        .wave = number("MIGRATOR_DEVICE_WAVE"),
        .multiprocessors = number("MIGRATOR_DEVICE_MULTIPROCESSORS"),
    };
    snprintf(properties->arch, sizeof properties->arch, "%s", arch());
    return status();
}

int hipDeviceGetAttribute(int *value, int attribute, int device) {
    switch (attribute) {
    case COOPERATIVE_LAUNCH: *value = 1; break;
    case GRID_X: *value = 2147483647; break;
    case MULTIPROCESSORS: *value = number("MIGRATOR_DEVICE_MULTIPROCESSORS"); break;
    case SHARED_MEMORY: *value = number("MIGRATOR_DEVICE_SHARED_MEMORY"); break;
    case WAVE: *value = number("MIGRATOR_DEVICE_WAVE"); break;
    default:
        /* In the words with which the real runtime logs a call that reaches it. */
        fprintf(stderr, "hipDeviceGetAttribute(%d): Returned hipErrorInvalidValue\n", attribute);
        return INVALID_VALUE;
    }
    return status();
}

int hipDeviceTotalMem(size_t *total, int device) {
    *total = number("MIGRATOR_DEVICE_MEMORY");
    return status();
}

int hipMemGetInfo(size_t *available, size_t *total) {
    hipDeviceTotalMem(available, 0);
    return hipDeviceTotalMem(total, 0);
}

/* CK's automatic split-K depends on this, so a forecast leaves those entries unknown. */
int hipOccupancyMaxActiveBlocksPerMultiprocessor(
    int *blocks, const void *kernel, int block_size, size_t shared_memory) {
    *blocks = 1;
    return status();
}

/* MIOpen makes these handles as it starts, and the test never uses them. */
static int no_handle(void **handle) {
    *handle = NULL;
    return SUCCESS;
}

int hipStreamCreate(void **stream) { return no_handle(stream); }
int hipStreamDestroy(void *stream) { return SUCCESS; }
int rocblas_create_handle(void **handle) { return no_handle(handle); }
int rocblas_destroy_handle(void *handle) { return SUCCESS; }
int rocblas_set_stream(void *handle, void *stream) { return SUCCESS; }
int hipblasLtCreate(void **handle) { return no_handle(handle); }
int hipblasLtDestroy(void *handle) { return SUCCESS; }
