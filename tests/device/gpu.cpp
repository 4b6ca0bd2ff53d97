#include "gpu.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <set>

#include "intercept.h"
#include "journal.h"

namespace rdmascope::test_device::gpu {
namespace {

constexpr size_t kHostPage = 4096;

struct Allocation {
  int gpu;
  size_t bytes;
  int memfd;
  uint8_t* view;
  bool is_synchronous;
  /// Where the last dma-buf of it starts.
  uint64_t exported_from = 0;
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

ibv_mr* refuse(int error) {
  errno = error;
  return nullptr;
}

ibv_mr* register_view(ibv_pd& pd, uint64_t pointer, size_t bytes, uint64_t iova, unsigned access) {
  uint8_t* view = bytes_at(pointer, bytes);
  if (view == nullptr) return nullptr;
  Allocation& allocation = holder_of(pointer)->second;
  if (!allocation.is_synchronous) violation(EINVAL, "GPU memory registered without SYNC_MEMOPS");
  ibv_mr* region = REAL(ibv_reg_mr_iova2)(&pd, view, bytes, iova, access);
  if (region != nullptr) allocation.regions.insert(region);
  return region;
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
  if (memfd < 0 || ftruncate(memfd, static_cast<off_t>(bytes)) != 0) return kOutOfMemory;
  auto* view =
      static_cast<uint8_t*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0));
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
  // HSA exports the block that an allocation is part of, so its offsets are not 0.
  allocation.exported_from = starts_at_pointer ? pointer : start - 2 * kHostPage;
  offset = pointer - allocation.exported_from;
  descriptor = dup(allocation.memfd);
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

ibv_mr* register_peer_memory(ibv_pd& pd, uint64_t pointer, size_t bytes, unsigned access) {
  const std::lock_guard lock(allocations_mutex);
  return settings().has_peer_memory ? register_view(pd, pointer, bytes, pointer, access)
                                    : refuse(EFAULT);
}

ibv_mr* register_dmabuf(ibv_pd& pd, uint64_t offset, size_t bytes, uint64_t iova, int descriptor,
                        unsigned access) {
  const std::lock_guard lock(allocations_mutex);
  if (!settings().has_dmabuf) return refuse(EOPNOTSUPP);
  const auto found = std::ranges::find(allocations(), inode_of(descriptor), [](const auto& entry) {
    return inode_of(entry.second.memfd);
  });
  if (found == allocations().end()) return refuse(EBADF);
  if (offset % kHostPage != iova % kHostPage)
    return refuse(violation(EINVAL, "a dma-buf's offset and its iova differ within a page"));
  ibv_mr* region = register_view(pd, found->second.exported_from + offset, bytes, iova, access);
  if (region != nullptr) region->addr = reinterpret_cast<void*>(offset);
  return region;
}

void forget(const ibv_mr& region) {
  const std::lock_guard lock(allocations_mutex);
  for (auto& [pointer, allocation] : allocations()) allocation.regions.erase(&region);
}

}  // namespace rdmascope::test_device::gpu
