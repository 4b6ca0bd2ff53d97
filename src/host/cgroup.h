#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace rdmascope::host {

/// The folders of this process's control group and of those above it, as far as they can be seen:
/// under `controller` if that has a hierarchy of version 1, and else those of version 2.
std::vector<std::filesystem::path> own_cgroups(const std::string& controller,
                                               const std::filesystem::path& root = "/");

/// A line of a control group's rdma.max.
struct RdmaLimit {
  std::filesystem::path file;
  std::string device;
  std::optional<uint64_t> handles;  // open contexts; none for no limit
  std::optional<uint64_t> objects;

  /// "the cgroup allows rxe0 only 8 verbs objects (/sys/fs/cgroup/job/rdma.max)"
  std::string finding() const;
  std::string remedy() const;
};

/// Those that bind this process. A container cannot see the groups above its own.
std::vector<RdmaLimit> rdma_limits(const std::filesystem::path& root = "/");

}  // namespace rdmascope::host
