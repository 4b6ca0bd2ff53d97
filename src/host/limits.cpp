#include "host/limits.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cstdlib>
#include <sstream>

#include "base/handle.h"
#include "base/units.h"
#include "host/sysfs.h"

namespace rdmascope::host {

std::optional<uint64_t> locked_memory_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return {};
  return limit.rlim_cur;
}

bool has_capability(int capability) {
  // The kernel gives the first user namespace a fixed inode.
  constexpr ino_t kFirstUserNamespace = 0xeffffffd;
  struct stat own {};
  if (stat("/proc/self/ns/user", &own) == 0 && own.st_ino != kFirstUserNamespace) return false;
  const std::string effective = read_field("/proc/self/status", "CapEff");
  return (std::strtoull(effective.c_str(), nullptr, 16) >> capability & 1) != 0;
}

uint64_t pinned_memory() {
  return parse_size(read_field("/proc/self/status", "VmPin")).value_or(0);
}

uint64_t open_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

void raise_open_file_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

bool can_open_two_files() {
  const Descriptor first(eventfd(0, EFD_CLOEXEC));
  return first && Descriptor(eventfd(0, EFD_CLOEXEC));
}

void reserve_descriptors(uint64_t more) {
  constexpr uint64_t kMost = 1 << 20;
  constexpr uint64_t kSpare = 256;
  const Descriptor lowest_free(eventfd(0, EFD_CLOEXEC));
  if (!lowest_free) return;
  const uint64_t highest =
      std::min(lowest_free.get() + std::min(more, kMost) + kSpare, open_file_limit() - 1);
  const Descriptor placed(fcntl(lowest_free.get(), F_DUPFD_CLOEXEC, static_cast<int>(highest)));
}

uint64_t source_port_count() {
  constexpr uint64_t kLinuxDefault = 28'232;
  std::istringstream range(read_line("/proc/sys/net/ipv4/ip_local_port_range"));
  uint64_t first = 0;
  uint64_t last = 0;
  return range >> first >> last ? last - first + 1 : kLinuxDefault;
}

}  // namespace rdmascope::host
