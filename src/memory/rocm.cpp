// AMD's HIP runtime, and for a dma-buf its HSA runtime. Their calls return 0 or an error's number.

#include <fmt/format.h>

#include <fstream>

#include "host/facts.h"
#include "host/library.h"
#include "host/pci.h"
#include "memory/gpu.h"

namespace rdmascope::memory {
namespace {

// Without either, amdgpu lends a port only the host's memory. A kernel may not say what it has.
std::string missing_kernel_option() {
  std::ifstream file("/boot/config-" + host::facts().kernel);
  const std::string configuration(std::istreambuf_iterator<char>(file), {});
  for (const std::string option : {"CONFIG_PCI_P2PDMA", "CONFIG_DMABUF_MOVE_NOTIFY"}) {
    if (!configuration.empty() && configuration.find(option + "=y") == std::string::npos)
      return "the kernel was built without " + option;
  }
  return "";
}

class Rocm final : public GpuDriver {
 public:
  Rocm() {
    if (!hip_) {
      throw unsupported_error("there is no ROCm runtime", hip_.failure(),
                              "install ROCm, or put its lib directory in LD_LIBRARY_PATH");
    }
    int count = 0;
    if (const auto code = hip_.call("hipGetDeviceCount", &count); code != 0 || count == 0) {
      Fault failure = code == 0 ? Fault{.message = "ROCm has no GPU"}
                                : fault("find a GPU", "hipGetDeviceCount", code);
      failure.kind = FaultKind::unsupported;
      failure.cause =
          "amdgpu sees none, HIP_VISIBLE_DEVICES hides them, or this user may not open /dev/kfd";
      failure.remedy = "see rocm-smi, and that this user is in the group render";
      throw Error(failure);
    }
    int version = 0;
    hip_.call("hipRuntimeGetVersion", &version);
    version_ = fmt::format("HIP {}.{}", version / 10'000'000, version / 100'000 % 100);
    const std::string obstacle =
        hsa_.has(kExport) ? missing_kernel_option() : "this ROCm exports none, which takes 5.6";
    for (int index = 0; index < count; ++index) {
      const auto text = [&](const char* call) {
        std::array<char, 256> letters{};
        hip_.call(call, letters.data(), static_cast<int>(letters.size() - 1), index);
        return std::string(letters.data());
      };
      gpus_.push_back({this, index, text("hipDeviceGetName"),
                       host::parse_pci_address(text("hipDeviceGetPCIBusId")).value_or(""),
                       obstacle});
    }
  }

  std::string_view kind() const override { return "rocm"; }
  std::vector<const char*> peer_memory_files() const override {
    return {"/sys/kernel/mm/memory_peers/amdkfd/version", "/sys/kernel/memory_peers/amdkfd/version",
            "/sys/memory_peers/amdkfd/version"};
  }
  std::string_view peer_memory_remedy() const override {
    return "for dma-buf boot a kernel with CONFIG_PCI_P2PDMA and CONFIG_DMABUF_MOVE_NOTIFY; or "
           "install the vendor's OFED before amdgpu-dkms";
  }
  std::string host_bytes_file(const Gpu& gpu) const override {
    return "/sys/bus/pci/devices/" + gpu.address + "/mem_info_gtt_used";
  }

  std::byte* allocate(const Gpu& gpu, uint64_t bytes) const override {
    constexpr int kOutOfMemory = 2;
    enter(gpu);
    std::byte* start = nullptr;
    const auto code = hip_.call("hipMalloc", &start, size_t{bytes});
    if (code == kOutOfMemory) return nullptr;
    if (code != 0) throw Error(fault("allocate GPU memory", "hipMalloc", code));
    return start;
  }
  void release(const Gpu& /*gpu*/, void* start) const noexcept override {
    hip_.call("hipFree", start);
  }
  std::optional<uint64_t> free_bytes(const Gpu& gpu) const override {
    enter(gpu);
    size_t free = 0;
    size_t total = 0;
    return hip_.call("hipMemGetInfo", &free, &total) == 0 ? std::optional(free) : std::nullopt;
  }
  void fill(const Gpu& gpu, std::span<std::byte> bytes, uint8_t value) const override {
    enter(gpu);
    require("fill GPU memory", "hipMemset", bytes.data(), int{value}, bytes.size());
    require("fill GPU memory", "hipDeviceSynchronize");
  }
  void copy(const Gpu& gpu, CopyDirection direction, void* to, const void* from,
            size_t bytes) const override {
    enum { host_to_device = 1, device_to_host = 2 };
    enter(gpu);
    if (direction == CopyDirection::out_of_buffer)
      return require("copy from the GPU", "hipMemcpy", to, from, bytes, int{device_to_host});
    require("copy to the GPU", "hipMemcpy", to, from, bytes, int{host_to_device});
    require("copy to the GPU", "hipDeviceSynchronize");
  }
  DmaBuf export_pages(const Gpu& gpu, std::span<std::byte> pages,
                      bool /*over_pcie*/) const override {
    enter(gpu);
    int descriptor = -1;
    uint64_t offset = 0;
    const auto code = hsa_.call(kExport, pages.data(), pages.size(), &descriptor, &offset);
    if (code == 0) return {Descriptor(descriptor), offset};
    const char* meaning = nullptr;
    if (code) hsa_.call("hsa_status_string", *code, &meaning);
    throw Error(fault_of("export GPU memory as a dma-buf", kExport, code, meaning));
  }

 private:
  static constexpr const char* kExport = "hsa_amd_portable_export_dmabuf";

  Fault fault(const char* action, const char* call, std::optional<int> code) const {
    const auto meaning = code ? hip_.call<const char*>("hipGetErrorString", *code) : std::nullopt;
    return fault_of(action, call, code, meaning.value_or(nullptr));
  }
  template <typename... Arguments>
  void require(const char* action, const char* call, Arguments... arguments) const {
    if (const auto code = hip_.call(call, arguments...); code != 0)
      throw Error(fault(action, call, code));
  }
  void enter(const Gpu& gpu) const { require("use a GPU", "hipSetDevice", gpu.index); }

  // ROCm's packages leave its directory off the loader's path. HIP loads the HSA runtime itself.
  host::Library hip_{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so",
                     "/opt/rocm/lib/libamdhip64.so"};
  host::Library hsa_{"libhsa-runtime64.so.1"};
};

}  // namespace

const GpuDriver& rocm_driver() {
  static const Rocm kDriver;
  return kDriver;
}

}  // namespace rdmascope::memory
