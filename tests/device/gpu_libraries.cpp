// The fake libcuda, libamdhip64 and libhsa-runtime64, whose files are links to the test device.

#include <fcntl.h>
#include <sys/file.h>

#include <cstdio>
#include <cstring>

#include "gpu.h"
#include "intercept.h"
#include "journal.h"

// NOLINTBEGIN(readability-identifier-naming): the vendors' names
namespace rdmascope::test_device::gpu {
namespace {

constexpr int kNoDevice = 100;
constexpr int kInvalidDevice = 101;
constexpr int kInvalidContext = 201;
constexpr int kNotSupported = 801;

int count_of(bool is_rocm) {
  return settings().has_rocm == is_rocm ? static_cast<int>(addresses().size()) : 0;
}

/// A CUDA context is its GPU's number plus one, as is the GPU that HIP has been set to.
thread_local intptr_t current_gpu = 0;

template <class Body>
int on_gpu(const char* name, Body body) {
  return intercept(name, [&] {
    return current_gpu == 0 ? violation(kInvalidContext, "a GPU call on a thread without a context")
                            : body();
  });
}

int write_text(char* text, int room, int gpu, bool is_address) {
  if (gpu < 0 || gpu >= std::ssize(addresses())) return kInvalidDevice;
  std::snprintf(text, static_cast<size_t>(room), "%s",
                is_address ? addresses()[static_cast<size_t>(gpu)].c_str() : "Test GPU");
  return 0;
}

int copy_in(uint64_t to, const void* from, size_t bytes) {
  uint8_t* view = bytes_at(to, bytes);
  if (view != nullptr) std::memcpy(view, from, bytes);
  return view == nullptr ? kInvalidValue : 0;
}

int copy_out(void* to, uint64_t from, size_t bytes) {
  const uint8_t* view = bytes_at(from, bytes);
  if (view != nullptr) std::memcpy(to, view, bytes);
  return view == nullptr ? kInvalidValue : 0;
}

int set_bytes(uint64_t to, int value, size_t bytes) {
  uint8_t* view = bytes_at(to, bytes);
  if (view != nullptr) std::memset(view, value, bytes);
  return view == nullptr ? kInvalidValue : 0;
}

int tell_memory(size_t* free, size_t* total) {
  *free = free_bytes(static_cast<int>(current_gpu - 1));
  *total = capacity();
  return 0;
}

}  // namespace

INTERPOSE int cuInit(unsigned /*flags*/) {
  return intercept(__func__, [] { return count_of(false) > 0 ? 0 : kNoDevice; });
}
INTERPOSE int cuDriverGetVersion(int* version) { return *version = 12'040, 0; }
INTERPOSE int cuGetErrorString(int /*code*/, const char** text) {
  return *text = "a fake error", 0;
}
INTERPOSE int cuDeviceGetCount(int* count) { return *count = count_of(false), 0; }
INTERPOSE int cuDeviceGet(int* device, int index) {
  *device = index;
  return index < count_of(false) ? 0 : kInvalidDevice;
}
INTERPOSE int cuDeviceGetName(char* text, int room, int gpu) {
  return write_text(text, room, gpu, false);
}
INTERPOSE int cuDeviceGetPCIBusId(char* text, int room, int gpu) {
  return write_text(text, room, gpu, true);
}
INTERPOSE int cuDeviceGetAttribute(int* value, int attribute, int /*gpu*/) {
  enum {
    compute_mode = 20,
    uses_host_page_tables = 100,
    gpudirect = 116,
    flush_options = 117,
    write_ordering = 118,
    dmabuf = 124
  };
  const bool is_old = settings().has_old_gpus;
  switch (attribute) {
    case compute_mode: return *value = settings().has_exclusive_gpus ? 3 : 0, 0;
    case uses_host_page_tables: return *value = settings().has_grace ? 1 : 0, 0;
    case gpudirect:
    case flush_options: return *value = 1, 0;
    case write_ordering: return *value = is_old ? 0 : 100, 0;
    case dmabuf: return *value = is_old ? 0 : 1, 0;
    default: return kInvalidValue;
  }
}
INTERPOSE int cuDevicePrimaryCtxRetain(intptr_t* context, int gpu) {
  return intercept(__func__, [&] {
    // The lock stays with the process.
    const std::string lock = settings().log_path + ".gpu" + std::to_string(gpu);
    if (settings().has_exclusive_gpus &&
        flock(open(lock.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0666), LOCK_EX | LOCK_NB) != 0)
      return kInvalidDevice;
    return *context = gpu + 1, 0;
  });
}
INTERPOSE int cuCtxSetCurrent(intptr_t context) { return current_gpu = context, 0; }
INTERPOSE int cuMemGetInfo_v2(size_t* free, size_t* total) {
  return on_gpu("cuMemGetInfo", [&] { return tell_memory(free, total); });
}
INTERPOSE int cuMemAlloc_v2(uint64_t* pointer, size_t bytes) {
  return on_gpu("cuMemAlloc", [&] {
    return allocate(static_cast<int>(current_gpu - 1), bytes, false, *pointer);
  });
}
INTERPOSE int cuMemFree_v2(uint64_t pointer) {
  return on_gpu("cuMemFree", [&] { return release(pointer); });
}
INTERPOSE int cuPointerSetAttribute(const unsigned* value, int attribute, uint64_t pointer) {
  return attribute == 6 && *value == 1 ? make_synchronous(pointer) : kInvalidValue;
}
INTERPOSE int cuMemsetD8_v2(uint64_t to, uint8_t value, size_t bytes) {
  return on_gpu("cuMemsetD8", [&] { return set_bytes(to, value, bytes); });
}
INTERPOSE int cuMemcpyHtoD_v2(uint64_t to, const void* from, size_t bytes) {
  return on_gpu("cuMemcpyHtoD", [&] { return copy_in(to, from, bytes); });
}
INTERPOSE int cuMemcpyDtoH_v2(void* to, uint64_t from, size_t bytes) {
  return on_gpu("cuMemcpyDtoH", [&] {
    if (settings().has_old_gpus && has_unflushed_writes())
      violation(EINVAL, "read GPU memory without a flush");
    return copy_out(to, from, bytes);
  });
}
INTERPOSE int cuFlushGPUDirectRDMAWrites(int /*target*/, int /*scope*/) {
  return on_gpu(__func__, [] { return has_unflushed_writes() = false, 0; });
}
INTERPOSE int cuMemGetHandleForAddressRange(int* descriptor, uint64_t pointer, size_t bytes,
                                            int type, uint64_t flags) {
  return on_gpu(__func__, [&] {
    uint64_t offset = 0;
    if (settings().has_old_gpus) return kNotSupported;
    last_export_is_over_pcie() = flags == 1;
    return type == 1 && flags <= (settings().has_grace ? 1U : 0U)
               ? export_range(pointer, bytes, true, *descriptor, offset)
               : kInvalidValue;
  });
}

INTERPOSE int hipGetDeviceCount(int* count) {
  return (*count = count_of(true)) > 0 ? 0 : kNoDevice;
}
INTERPOSE int hipRuntimeGetVersion(int* version) { return *version = 60'241'134, 0; }
INTERPOSE const char* hipGetErrorString(int /*code*/) { return "a fake error"; }
INTERPOSE int hipDeviceGetName(char* text, int room, int gpu) {
  return write_text(text, room, gpu, false);
}
INTERPOSE int hipDeviceGetPCIBusId(char* text, int room, int gpu) {
  return write_text(text, room, gpu, true);
}
INTERPOSE int hipSetDevice(int gpu) {
  return gpu < count_of(true) ? cuCtxSetCurrent(gpu + 1) : kInvalidDevice;
}
INTERPOSE int hipDeviceSynchronize() { return 0; }
INTERPOSE int hipMemGetInfo(size_t* free, size_t* total) {
  return on_gpu(__func__, [&] { return tell_memory(free, total); });
}
INTERPOSE int hipMalloc(uint64_t* pointer, size_t bytes) {
  return on_gpu(__func__,
                [&] { return allocate(static_cast<int>(current_gpu - 1), bytes, true, *pointer); });
}
INTERPOSE int hipFree(uint64_t pointer) {
  return intercept(__func__, [&] { return release(pointer); });
}
INTERPOSE int hipMemset(uint64_t to, int value, size_t bytes) {
  return on_gpu(__func__, [&] { return set_bytes(to, value, bytes); });
}
INTERPOSE int hipMemcpy(void* to, const void* from, size_t bytes, int kind) {
  return on_gpu(__func__, [&] {
    return kind == 1 ? copy_in(reinterpret_cast<uintptr_t>(to), from, bytes)
                     : copy_out(to, reinterpret_cast<uintptr_t>(from), bytes);
  });
}
INTERPOSE int hsa_amd_portable_export_dmabuf(uint64_t pointer, size_t bytes, int* descriptor,
                                             uint64_t* offset) {
  return intercept(__func__,
                   [&] { return export_range(pointer, bytes, false, *descriptor, *offset); });
}

}  // namespace rdmascope::test_device::gpu
// NOLINTEND(readability-identifier-naming)
