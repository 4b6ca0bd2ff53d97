#include "serve/limits.h"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "host/sysfs.h"

namespace rdmascope::serve {
namespace {

uint64_t usable_memory() {
  auto bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && line.find(":memory:") == std::string::npos) continue;
    std::filesystem::path group = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    const char* file = is_unified ? "memory.max" : "memory.limit_in_bytes";
    for (const auto& part : std::filesystem::path(line.substr(line.rfind(':') + 1))) {
      group /= part.relative_path();
      bytes = std::min(bytes, host::read_number(group / file).value_or(bytes));
    }
  }
  return bytes;
}

}  // namespace

uint64_t Limits::memory_bytes() const { return memory ? *memory : usable_memory() / 4 * 3; }

Fault over_limit(std::string message, std::string cause, std::string_view option) {
  return {.message = std::move(message),
          .cause = std::move(cause),
          .remedy = fmt::format("ask for less, or start rdmascope serve with a higher {}", option),
          .step = "control"};
}

}  // namespace rdmascope::serve
