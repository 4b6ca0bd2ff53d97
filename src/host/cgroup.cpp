#include "host/cgroup.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>

#include "base/text.h"
#include "base/units.h"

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

}  // namespace rdmascope::host
