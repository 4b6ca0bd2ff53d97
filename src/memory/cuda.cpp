// NVIDIA's driver API. Its calls return 0 or an error's number, and a device is its index.

#include <fmt/format.h>

#include <mutex>

#include "host/library.h"
#include "host/pci.h"
#include "memory/gpu.h"

namespace rdmascope::memory {
namespace {

class Cuda final : public GpuDriver {
 public:
  Cuda() {
    if (!library_) {
      throw unsupported_error("there is no CUDA driver", library_.failure(),
                              "install NVIDIA's driver; a container needs its GPUs passed in, as "
                              "with docker run --gpus all");
    }
    start();
    int count = 0;
    require("count the GPUs", "cuDeviceGetCount", &count);
    if (count == 0) throw no_gpu_error({.message = "CUDA has no GPU"});
    int version = 0;
    library_.call("cuDriverGetVersion", &version);
    version_ = fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
    for (int index = 0; index < count; ++index) add_gpu(index);
  }

  std::string_view kind() const override { return "cuda"; }
  std::vector<const char*> peer_memory_files() const override {
    return {"/sys/module/nvidia_peermem/version", "/sys/kernel/mm/memory_peers/nv_mem/version",
            "/sys/kernel/mm/memory_peers/nv_mem_nc/version"};
  }
  std::string_view peer_memory_remedy() const override {
    return "install NVIDIA's open kernel modules, 515 or later, for dma-buf; or with the "
           "vendor's OFED: sudo modprobe nvidia-peermem";
  }

  std::byte* allocate(const Gpu& gpu, uint64_t bytes) const override {
    constexpr int kOutOfMemory = 2;
    constexpr int kSyncMemops = 6;
    enter(gpu);
    Pointer start = 0;
    const auto code = library_.call("cuMemAlloc_v2", &start, size_t{bytes});
    if (code == kOutOfMemory) return nullptr;
    check("allocate GPU memory", "cuMemAlloc_v2", code);
    // Without it a copy may return before its bytes are where a port would read them.
    const unsigned is_on = 1;
    require("make copies synchronous", "cuPointerSetAttribute", &is_on, kSyncMemops, start);
    return reinterpret_cast<std::byte*>(start);
  }
  void release(const Gpu& gpu, void* start) const noexcept override {
    library_.call("cuCtxSetCurrent", devices_[static_cast<size_t>(gpu.index)].context);
    library_.call("cuMemFree_v2", pointer(start));
  }
  std::optional<uint64_t> free_bytes(const Gpu& gpu) const override {
    enter(gpu);
    size_t free = 0;
    size_t total = 0;
    return library_.call("cuMemGetInfo_v2", &free, &total) == 0 ? std::optional(free)
                                                                : std::nullopt;
  }
  void fill(const Gpu& gpu, std::span<std::byte> bytes, uint8_t value) const override {
    enter(gpu);
    require("fill GPU memory", "cuMemsetD8_v2", pointer(bytes.data()), value, bytes.size());
  }
  void copy(const Gpu& gpu, CopyDirection direction, void* to, const void* from,
            size_t bytes) const override {
    constexpr int kThisContext = 0;
    enter(gpu);
    if (direction == CopyDirection::into_buffer)
      return require("copy to the GPU", "cuMemcpyHtoD_v2", pointer(to), from, bytes);
    if (devices_[static_cast<size_t>(gpu.index)].needs_flush)
      require("flush a port's writes", "cuFlushGPUDirectRDMAWrites", kThisContext,
              kOrderedForOwner);
    require("copy from the GPU", "cuMemcpyDtoH_v2", to, pointer(from), bytes);
  }
  DmaBuf export_pages(const Gpu& gpu, std::span<std::byte> pages, bool over_pcie) const override {
    constexpr int kDmaBufHandle = 1;
    const uint64_t flags = over_pcie && gpu.is_coherent ? 1 : 0;
    enter(gpu);
    int descriptor = -1;
    require("export GPU memory as a dma-buf", "cuMemGetHandleForAddressRange", &descriptor,
            pointer(pages.data()), pages.size(), kDmaBufHandle, flags);
    return {Descriptor(descriptor), 0};
  }

 private:
  using Pointer = uint64_t;
  struct Device {
    int handle = 0;
    bool needs_flush = false;
    bool is_exclusive = false;
    void* context = nullptr;
  };
  static constexpr int kOrderedForOwner = 100;

  static Pointer pointer(const void* address) { return reinterpret_cast<uintptr_t>(address); }

  Fault fault(std::string action, const char* call, std::optional<int> code) const {
    const char* meaning = nullptr;
    if (code) library_.call("cuGetErrorString", *code, &meaning);
    return fault_of(std::move(action), call, code, meaning);
  }
  void check(const char* action, const char* call, std::optional<int> code) const {
    if (code != 0) throw Error(fault(action, call, code));
  }
  template <typename... Arguments>
  void require(const char* action, const char* call, Arguments... arguments) const {
    check(action, call, library_.call(call, arguments...));
  }

  static Error no_gpu_error(Fault fault) {
    fault.kind = FaultKind::unsupported;
    fault.cause = "the driver sees none, or CUDA_VISIBLE_DEVICES hides them";
    fault.remedy = "see nvidia-smi -L; under Slurm ask for them with --gpus";
    return Error(std::move(fault));
  }

  void start() const {
    constexpr int kStubLibrary = 34;
    constexpr int kNoDevice = 100;
    constexpr int kNotReady = 802;
    const auto code = library_.call("cuInit", 0U);
    if (code == 0) return;
    Fault failure = fault("start CUDA", "cuInit", code);
    if (code == kNoDevice) throw no_gpu_error(failure);
    failure.kind = FaultKind::unsupported;
    if (code == kStubLibrary) {
      failure.cause = "libcuda.so.1 is the toolkit's stub, which is only for linking";
      failure.remedy = "take its stubs directory out of LD_LIBRARY_PATH";
    } else if (code == kNotReady) {
      failure.cause =
          "the GPUs wait for a service, which with NVSwitch is usually the fabric manager";
      failure.remedy = "systemctl status nvidia-fabricmanager; its version must be the driver's";
    }
    throw Error(failure);
  }

  void add_gpu(int index) {
    enum {
      compute_mode = 20,
      uses_host_page_tables = 100,
      gpudirect = 116,
      flush_options = 117,
      write_ordering = 118,
      dmabuf = 124
    };
    Device& device = devices_.emplace_back();
    require("find a GPU", "cuDeviceGet", &device.handle, index);
    const auto text = [&](const char* call) {
      std::array<char, 256> letters{};
      library_.call(call, letters.data(), static_cast<int>(letters.size() - 1), device.handle);
      return std::string(letters.data());
    };
    const auto attribute = [&](int which) {
      int value = 0;
      library_.call("cuDeviceGetAttribute", &value, which, device.handle);
      return value;
    };
    constexpr int kExclusiveProcess = 3;
    device.is_exclusive = attribute(compute_mode) == kExclusiveProcess;
    device.needs_flush =
        attribute(write_ordering) < kOrderedForOwner && (attribute(flush_options) & 1) != 0;
    Gpu& gpu =
        gpus_.emplace_back(Gpu{this, index, text("cuDeviceGetName"),
                               host::parse_pci_address(text("cuDeviceGetPCIBusId")).value_or("")});
    gpu.is_coherent = attribute(uses_host_page_tables) != 0;
    if (attribute(dmabuf) != 0) return;
    gpu.dmabuf_obstacle = attribute(gpudirect) == 0
                              ? "the GPU has no GPUDirect RDMA, as GeForce cards have not"
                              : "the GPU's driver exports none, which takes CUDA 11.7 and the open "
                                "kernel modules";
  }

  // A context takes memory and time, so a GPU gets one only when it is used. It lasts to the end.
  void enter(const Gpu& gpu) const {
    const std::lock_guard lock(mutex_);
    Device& device = devices_[static_cast<size_t>(gpu.index)];
    if (device.context == nullptr) {
      const auto code = library_.call("cuDevicePrimaryCtxRetain", &device.context, device.handle);
      if (code != 0) {
        Fault failure = fault("use " + gpu.label(), "cuDevicePrimaryCtxRetain", code);
        failure.kind = FaultKind::unsupported;
        failure.cause = "its memory is full, or it has failed";
        if (device.is_exclusive) {
          failure.cause =
              "it is in exclusive mode, and takes one process; the two ends of a run on one host "
              "are two, and startup's fresh process is another";
          failure.remedy = fmt::format(
              "give each end a GPU of its own with --peer-memory, or startup --process warm; or: "
              "sudo nvidia-smi -i {} -c DEFAULT",
              gpu.address);
        }
        throw Error(failure);
      }
    }
    require("use a GPU", "cuCtxSetCurrent", device.context);
  }

  host::Library library_{"libcuda.so.1"};
  mutable std::mutex mutex_;
  mutable std::vector<Device> devices_;
};

}  // namespace

const GpuDriver& cuda_driver() {
  static const Cuda kDriver;
  return kDriver;
}

}  // namespace rdmascope::memory
