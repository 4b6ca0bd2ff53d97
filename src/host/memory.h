#pragma once

#include <cstdint>
#include <optional>

namespace rdmascope::host {

uint64_t page_size();

/// What can still be taken without swapping, within this process's cgroup. Nothing if unknown.
std::optional<uint64_t> available_memory();

}  // namespace rdmascope::host
