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

/// The control groups of this process that have a CPU quota, each with the CPUs that it allows.
std::vector<std::pair<std::filesystem::path, double>> cpu_quotas();

uint64_t page_size();

/// What can still be taken without swapping, within this process's cgroup. Nothing if unknown.
std::optional<uint64_t> available_memory();

/// How many bytes this process may lock; nothing if there is no limit.
std::optional<uint64_t> locked_memory_limit();
/// Whether this process has a capability of <linux/capability.h>, such as CAP_IPC_LOCK. One that
/// it has only within a rootless container does not count, since RDMA does not heed it.
bool has_capability(int capability);
/// The bytes that devices hold pinned for this process.
uint64_t pinned_memory();

uint64_t open_file_limit();
/// Raises this process's soft limit to its hard one.
void raise_open_file_limit();
bool can_open_two_files();
/// Makes room for `more` descriptors, as far as the limit allows. Whenever the kernel grows the
/// table of a process with threads, it sleeps for milliseconds, which must not fall in a timed
/// call.
void reserve_descriptors(uint64_t more);

/// How many source ports the kernel picks from, for TCP and for rdma_cm alike.
uint64_t source_port_count();

}  // namespace rdmascope::host
