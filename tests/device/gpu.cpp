#include "gpu.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <set>

#include "intercept.h"
#include "journal.h"

namespace rdmascope::test_device::gpu {
namespace {

constexpr size_t kHostPage = 4096;
/// HSA exports the block that an allocation is part of, which here starts this much before it.
constexpr size_t kLeadIn = 2 * kHostPage;

struct Allocation {
  int gpu;
  size_t bytes;
  int memfd;
  uint8_t* view;
  bool is_synchronous;
  std::set<const ibv_mr*> regions = {};
};

std::recursive_mutex allocations_mutex;

std::map<uint64_t, Allocation>& allocations() {
  static auto& all = *new std::map<uint64_t, Allocation>;
  return all;
}

std::pair<const uint64_t, Allocation>* holder_of(uint64_t pointer) {
  auto after = allocations().upper_bound(pointer);
  if (after == allocations().begin()) return nullptr;
  --after;
  return pointer - after->first < after->second.bytes ? &*after : nullptr;
}

ino_t inode_of(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

void note_region(Allocation& allocation, const ibv_mr& region) {
  if (!allocation.is_synchronous) violation(EINVAL, "GPU memory registered without SYNC_MEMOPS");
  allocation.regions.insert(&region);
}

// As amdgpu does, and counts it in the made-up sysfs.
void move_to_host(const Allocation& allocation) {
  const std::string file = "/sys/bus/pci/devices/" +
                           addresses().at(static_cast<size_t>(allocation.gpu)) +
                           "/mem_info_gtt_used";
  uint64_t used = 0;
  std::ifstream(file) >> used;
  std::fstream(file, std::ios::in | std::ios::out) << used + allocation.bytes << '\n';
}

}  // namespace

const std::vector<std::string>& addresses() {
  static const auto& all = *new std::vector<std::string>(words_of("TEST_DEVICE_GPUS"));
  return all;
}

uint64_t capacity() {
  const auto words = words_of("TEST_DEVICE_GPU_BYTES");
  return words.empty() ? uint64_t{1} << 30 : number_from(words.front());
}

uint64_t free_bytes(int gpu) {
  const std::lock_guard lock(allocations_mutex);
  uint64_t free = capacity();
  for (const auto& [pointer, allocation] : allocations())
    free -= allocation.gpu == gpu ? allocation.bytes : 0;
  return free;
}

int allocate(int gpu, size_t bytes, bool is_synchronous, uint64_t& pointer) {
  const std::lock_guard lock(allocations_mutex);
  if (bytes > free_bytes(gpu)) return kOutOfMemory;
  const int memfd = memfd_create("gpu", MFD_CLOEXEC);
  if (memfd < 0 || ftruncate(memfd, static_cast<off_t>(kLeadIn + bytes)) != 0) return kOutOfMemory;
  auto* view = static_cast<uint8_t*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, kLeadIn));
  // A GPU's pages have 64 KiB. The addresses are never used again, so a stale one faults too.
  constexpr uint64_t kGpuPage = 65'536;
  void* hole = mmap(nullptr, bytes + kGpuPage, PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  pointer = (reinterpret_cast<uintptr_t>(hole) + kGpuPage - 1) / kGpuPage * kGpuPage;
  std::memset(view, 0xa5, std::min(bytes, kGpuPage));
  allocations()[pointer] = {gpu, bytes, memfd, view, is_synchronous};
  record("gpu", "%s", addresses().at(static_cast<size_t>(gpu)).c_str());
  return 0;
}

int release(uint64_t pointer) {
  const std::lock_guard lock(allocations_mutex);
  const auto found = allocations().find(pointer);
  if (found == allocations().end())
    return violation(kInvalidValue, "freed what is no GPU allocation");
  if (!found->second.regions.empty()) violation(EBUSY, "freed GPU memory that is registered");
  munmap(found->second.view, found->second.bytes);
  close(found->second.memfd);
  allocations().erase(found);
  return 0;
}

int make_synchronous(uint64_t pointer) {
  const std::lock_guard lock(allocations_mutex);
  if (bytes_at(pointer, 1) == nullptr) return kInvalidValue;
  holder_of(pointer)->second.is_synchronous = true;
  return 0;
}

int export_range(uint64_t pointer, size_t bytes, bool starts_at_pointer, int& descriptor,
                 uint64_t& offset) {
  const std::lock_guard lock(allocations_mutex);
  if (bytes_at(pointer, bytes) == nullptr) return kInvalidValue;
  if (pointer % kHostPage != 0 || bytes % kHostPage != 0)
    return violation(kInvalidValue, "exported a range that is not whole pages");
  auto& [start, allocation] = *holder_of(pointer);
  const uint64_t in_file = kLeadIn + pointer - start;
  offset = starts_at_pointer ? 0 : in_file;
  descriptor =
      open(("/proc/self/fd/" + std::to_string(allocation.memfd)).c_str(), O_RDWR | O_CLOEXEC);
  lseek(descriptor, static_cast<off_t>(in_file - offset), SEEK_SET);
  return 0;
}

uint8_t* bytes_at(uint64_t pointer, size_t bytes) {
  const std::lock_guard lock(allocations_mutex);
  const auto* holder = holder_of(pointer);
  if (holder != nullptr && pointer + bytes <= holder->first + holder->second.bytes)
    return holder->second.view + (pointer - holder->first);
  violation(EFAULT, "%zu bytes that are not inside one GPU allocation", bytes);
  return nullptr;
}

bool holds(uint64_t pointer) {
  const std::lock_guard lock(allocations_mutex);
  return holder_of(pointer) != nullptr;
}

uint8_t* reach(uint64_t address) {
  return holds(address) ? bytes_at(address, 1) : reinterpret_cast<uint8_t*>(address);
}

bool& has_unflushed_writes() {
  static thread_local bool has_them = false;
  return has_them;
}

bool& last_export_is_over_pcie() {
  static thread_local bool is_so = false;
  return is_so;
}

ibv_mr* register_peer_memory(ibv_pd& pd, uint64_t pointer, size_t bytes, unsigned access) {
  const std::lock_guard lock(allocations_mutex);
  uint8_t* view = settings().has_peer_memory ? bytes_at(pointer, bytes) : nullptr;
  errno = EFAULT;
  ibv_mr* region = view ? REAL(ibv_reg_mr_iova2)(&pd, view, bytes, pointer, access) : nullptr;
  if (region != nullptr) note_region(holder_of(pointer)->second, *region);
  return region;
}

void note_dmabuf_region(const ibv_mr& region, int descriptor) {
  const std::lock_guard lock(allocations_mutex);
  for (auto& [pointer, allocation] : allocations()) {
    if (inode_of(allocation.memfd) != inode_of(descriptor)) continue;
    note_region(allocation, region);
    if (settings().lacks_p2p) move_to_host(allocation);
  }
}

void forget(const ibv_mr& region) {
  const std::lock_guard lock(allocations_mutex);
  for (auto& [pointer, allocation] : allocations()) allocation.regions.erase(&region);
}

}  // namespace rdmascope::test_device::gpu
