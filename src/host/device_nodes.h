#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/error.h"

// The nodes in /dev/infiniband, through which a program reaches the kernel's devices.
namespace rdmascope::host {

inline constexpr const char* kVerbsClass = "/sys/class/infiniband_verbs";

/// The device's folder in kVerbsClass, which has the name of its node: "uverbs0".
std::optional<std::filesystem::path> uverbs_directory_of(const std::string& device);
/// Why this process cannot open the node of that name, if it cannot.
std::optional<Fault> node_trouble(const std::string& name);

}  // namespace rdmascope::host
