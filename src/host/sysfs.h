#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace rdmascope::host {

/// A file's first line, trimmed; empty if it cannot be read.
std::string read_line(const std::filesystem::path& path);
/// The whole number that a file starts with.
std::optional<uint64_t> read_number(const std::filesystem::path& path);
/// The value on a file's first "name: value" line of that name, as in /proc/meminfo.
std::string read_field(const std::filesystem::path& path, std::string_view name);
/// The names in a directory, sorted; none if it cannot be read.
std::vector<std::string> list_directory(const std::filesystem::path& path);

inline std::filesystem::path device_directory(const std::string& device) {
  return std::filesystem::path("/sys/class/infiniband") / device;
}

inline std::filesystem::path interface_directory(const std::string& interface) {
  return std::filesystem::path("/sys/class/net") / interface;
}

inline std::filesystem::path port_directory(const std::string& device, unsigned port) {
  return device_directory(device) / "ports" / std::to_string(port);
}

/// A bond's members, or a VLAN's parent.
std::vector<std::string> interfaces_under(const std::string& interface);

inline constexpr const char* kVerbsClass = "/sys/class/infiniband_verbs";

/// The device's folder in kVerbsClass, which has the name of its node: "uverbs0".
std::optional<std::filesystem::path> uverbs_directory_of(const std::string& device);
/// Why this process cannot open the node of that name, if it cannot.
std::optional<Fault> node_trouble(const std::string& name);
/// Whether its device has no interface in this network namespace, though it should have one.
bool is_another_pods(const std::string& node);
/// That of the first device which is this namespace's, and which libibverbs leaves out for it.
/// With an interface, only its device counts.
std::optional<Fault> trouble_of_own_nodes(const std::optional<std::string>& interface = {});

}  // namespace rdmascope::host
