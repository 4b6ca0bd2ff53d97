#include "host/memory.h"

#include <unistd.h>

#include <fstream>

#include "base/units.h"
#include "host/cgroup.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

std::optional<uint64_t> cgroup_headroom() {
  std::optional<uint64_t> least;
  for (const std::filesystem::path& directory : own_cgroups("memory")) {
    const auto most = read_number(directory / "memory.max");
    if (!most) continue;
    uint64_t used = read_number(directory / "memory.current").value_or(0);
    std::ifstream statistics(directory / "memory.stat");
    std::string name;
    for (uint64_t amount = 0; statistics >> name >> amount;) {
      if (name == "active_file" || name == "inactive_file") used -= std::min(used, amount);
    }
    least = std::min(least.value_or(*most), *most - std::min(*most, used));
  }
  return least;
}

}  // namespace

uint64_t page_size() { return static_cast<uint64_t>(sysconf(_SC_PAGESIZE)); }

std::optional<uint64_t> available_memory() {
  const auto on_host = parse_size(read_field("/proc/meminfo", "MemAvailable"));
  if (!on_host) return {};
  return std::min(*on_host, cgroup_headroom().value_or(*on_host));
}

}  // namespace rdmascope::host
