#pragma once

#include <cstdint>
#include <optional>

namespace rdmascope::host {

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
