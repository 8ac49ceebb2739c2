// The calls of a mock libcuda.so.1 that must do more than succeed. Its GPU runs nothing, so every pick is token 0.
// Once the file in MOCK_FAULT exists, waiting for the GPU fails as it does after a kernel's fault.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MINOR = 76, ILLEGAL_ADDRESS = 700 };

int cuDriverGetVersion(int *version) { *version = 12080; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGetName(char *name) { strcpy(name, "Mock"); return 0; }
int cuDeviceGetAttribute(int *value, int which) { *value = which == MINOR ? 0 : 8; return 0; }
int cuGetErrorName(int code, const char **name) { *name = "CUDA_ERROR_ILLEGAL_ADDRESS"; return 0; }
int cuMemGetInfo_v2(size_t *spare, size_t *total) { *spare = *total = (size_t)16 << 30; return 0; }
int cuMemAlloc_v2(void **address, size_t bytes) { return posix_memalign(address, 256, bytes); }
int cuMemAllocHost_v2(void **address, size_t bytes) { return posix_memalign(address, 256, bytes); }
int cuMemcpyDtoHAsync_v2(void *host, void *device, size_t bytes) { memset(host, 0, bytes); return 0; }

int cuEventSynchronize(void) {
    usleep(100);
    return access(getenv("MOCK_FAULT"), F_OK) == 0 ? ILLEGAL_ADDRESS : 0;
}
