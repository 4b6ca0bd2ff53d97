#include "host/limits.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/handle.h"
#include "base/text.h"
#include "base/units.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

// In "rxe0 hca_handle=2 hca_object=max".
std::optional<uint64_t> cgroup_setting(const std::vector<std::string>& words,
                                       std::string_view prefix) {
  for (const std::string_view word : words) {
    if (word.starts_with(prefix)) return parse_plain<uint64_t>(word.substr(prefix.size()));
  }
  return {};
}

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

std::vector<std::filesystem::path> own_cgroups(const std::string& controller,
                                               const std::filesystem::path& root) {
  std::filesystem::path mount = root / "sys/fs/cgroup";
  std::filesystem::path group = "/";
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {  // "4:rdma:/job", or "0::/job"
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3 || !(fields[1].empty() || fields[1] == controller)) continue;
    group = line.substr(fields[0].size() + fields[1].size() + 2);
    if (fields[1].empty()) continue;
    mount /= controller;
    break;
  }
  std::vector<std::filesystem::path> directories;
  for (; group.has_relative_path(); group = group.parent_path())
    directories.push_back(mount / group.relative_path());
  directories.push_back(mount);
  return directories;
}

std::string RdmaLimit::finding() const {
  std::vector<std::string> amounts;
  if (handles) amounts.push_back(format_count(*handles, "device handle"));
  if (objects) amounts.push_back(format_count(*objects, "verbs object"));
  return fmt::format("the cgroup allows {} only {} ({})", device, fmt::join(amounts, " and "),
                     file.string());
}

std::string RdmaLimit::remedy() const {
  return fmt::format("on the host: echo '{} hca_handle=max hca_object=max' | sudo tee {}", device,
                     file.string());
}

std::vector<RdmaLimit> rdma_limits(const std::filesystem::path& root) {
  std::vector<RdmaLimit> limits;
  for (const std::filesystem::path& directory : own_cgroups("rdma", root)) {
    std::ifstream file(directory / "rdma.max");
    for (std::string line; std::getline(file, line);) {
      const std::vector<std::string> words = split(line, ' ');
      RdmaLimit limit{directory / "rdma.max", words.front(), cgroup_setting(words, "hca_handle="),
                      cgroup_setting(words, "hca_object=")};
      if (limit.handles || limit.objects) limits.push_back(std::move(limit));
    }
  }
  return limits;
}

std::vector<std::pair<std::filesystem::path, double>> cpu_quotas() {
  std::vector<std::pair<std::filesystem::path, double>> quotas;
  for (const std::filesystem::path& group : own_cgroups("cpu")) {
    // "50000 100000"; without a quota the first is "max", or in version 1 it is -1.
    std::istringstream words(read_line(group / "cpu.max") + read_line(group / "cpu.cfs_quota_us") +
                             " " + read_line(group / "cpu.cfs_period_us"));
    double quota = 0;
    double period = 0;
    if (words >> quota >> period && quota > 0) quotas.emplace_back(group, quota / period);
  }
  return quotas;
}

uint64_t page_size() { return static_cast<uint64_t>(sysconf(_SC_PAGESIZE)); }

std::optional<uint64_t> available_memory() {
  const auto on_host = parse_size(read_field("/proc/meminfo", "MemAvailable"));
  if (!on_host) return {};
  return std::min(*on_host, cgroup_headroom().value_or(*on_host));
}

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
