/* A mock HIP library with one gfx90a. Like ROCm 6's library, it exports the device's properties in two layouts. */
#include <string.h>

enum { WARP_SIZE_ATTRIBUTE = 87 };

int hipInit(unsigned flags) { return 0; }
int hipRuntimeGetVersion(int *version) { return *version = 60342134, 0; }
int hipGetDeviceCount(int *count) { return *count = 1, 0; }

int hipDeviceGetAttribute(int *value, int attribute, int device) {
    return *value = attribute == WARP_SIZE_ATTRIBUTE ? WAVE_SIZE : 0, 0;
}

static int describe(char *properties, size_t size, size_t memory_at, size_t wave_size_at, size_t processor_at) {
    const size_t memory = (size_t)64 << 30;
    const int wave_size = WAVE_SIZE;
    memset(properties, 0, size);
    strcpy(properties, "Mock");
    memcpy(properties + memory_at, &memory, sizeof memory);
    memcpy(properties + wave_size_at, &wave_size, sizeof wave_size);
    strcpy(properties + processor_at, "gfx90a:sramecc+:xnack-");
    return 0;
}

/* The unversioned symbol keeps ROCm 5's layout, and the `R0600` symbol has ROCm 6's. */
int hipGetDeviceProperties(char *properties, int device) { return describe(properties, 792, 256, 276, 396); }
int hipGetDevicePropertiesR0600(char *properties, int device) { return describe(properties, 1472, 288, 308, 1160); }
