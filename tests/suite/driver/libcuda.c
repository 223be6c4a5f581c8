// A stand-in for the NVIDIA driver. Its memory is the host's, and its kernels do nothing.
// The function that FAILING_CALL names returns FAILING_CODE.

#include <stdlib.h>
#include <string.h>

static int result_of(const char *call) {
    return strcmp(call, getenv("FAILING_CALL")) == 0 ? atoi(getenv("FAILING_CODE")) : 0;
}

#define CALL(name, parameters, effect) \
    int name parameters {              \
        int code = result_of(#name);   \
        if (code == 0) { effect; }     \
        return code;                   \
    }
#define IDLE(name) CALL(name, (void), )
#define HANDLE(name) CALL(name, (void **handle), *handle = (void *)8)

// As a driver answers for a code that it does not know.
int cuGetErrorString(int code, const char **text) { *text = NULL; return 1; }

CALL(cuDriverGetVersion, (int *version), *version = 13000)
CALL(cuDeviceGet, (int *device), *device = 0)
CALL(cuDeviceGetName, (char *name), strcpy(name, "Mock"))
CALL(cuDeviceGetAttribute, (int *value), *value = 8)
CALL(cuCtxGetCurrent, (void **context), *context = NULL)
CALL(cuMemAlloc_v2, (void **address, size_t bytes), *address = malloc(bytes))
CALL(cuMemHostAlloc, (void **host, size_t bytes), *host = malloc(bytes))
CALL(cuMemHostGetDevicePointer_v2, (void **address, void *host), *address = host)
CALL(cuMemFree_v2, (void *address), free(address))
CALL(cuMemFreeHost, (void *host), free(host))
CALL(cuMemcpyHtoDAsync_v2, (void *to, void *from, size_t bytes), memcpy(to, from, bytes))
CALL(cuMemcpyDtoHAsync_v2, (void *to, void *from, size_t bytes), memcpy(to, from, bytes))
CALL(cuMemsetD8Async, (void *address, unsigned char byte, size_t bytes), memset(address, byte, bytes))
HANDLE(cuDevicePrimaryCtxRetain)
HANDLE(cuStreamCreate)
HANDLE(cuModuleLoadData)
HANDLE(cuModuleGetFunction)
HANDLE(cuArray3DCreate_v2)
HANDLE(cuTexObjectCreate)
IDLE(cuInit)
IDLE(cuCtxSetCurrent)
IDLE(cuStreamSynchronize)
IDLE(cuStreamDestroy_v2)
IDLE(cuLaunchKernel)
IDLE(cuLaunchCooperativeKernel)
IDLE(cuArrayDestroy)
IDLE(cuMemcpy3DAsync_v2)
IDLE(cuTexObjectDestroy)
