#include "host/sysfs.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>

#include "base/handle.h"
#include "base/text.h"

namespace rdmascope::host {

// Without a stream, whose set-up costs more than the read: a host's ports have hundreds of files.
std::string read_line(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> page;  // NOLINT(*-member-init): only what is read counts
  const ssize_t count = file ? read(file.get(), page.data(), page.size()) : 0;
  const std::string_view text(page.data(), static_cast<size_t>(std::max<ssize_t>(count, 0)));
  return std::string(trim(text.substr(0, text.find('\n'))));
}

std::optional<uint64_t> read_number(const std::filesystem::path& path) {
  const std::string line = read_line(path);
  uint64_t number = 0;
  if (std::from_chars(line.data(), line.data() + line.size(), number).ec != std::errc()) return {};
  return number;
}

std::string read_field(const std::filesystem::path& path, std::string_view name) {
  std::ifstream file(path);
  for (std::string text; std::getline(file, text);) {
    const std::string_view line = text;
    const size_t colon = line.find(':');
    if (colon != std::string_view::npos && trim(line.substr(0, colon)) == name) {
      return std::string(trim(line.substr(colon + 1)));
    }
  }
  return "";
}

std::vector<std::string> list_directory(const std::filesystem::path& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> interfaces_under(const std::string& interface) {
  constexpr std::string_view kLower = "lower_";
  std::vector<std::string> lowers;
  for (const std::string& entry : list_directory(interface_directory(interface))) {
    if (entry.starts_with(kLower)) lowers.push_back(entry.substr(kLower.size()));
  }
  return lowers;
}

std::optional<std::filesystem::path> uverbs_directory_of(const std::string& device) {
  for (const std::string& name : list_directory(kVerbsClass)) {
    std::filesystem::path directory = std::filesystem::path(kVerbsClass) / name;
    if (read_line(directory / "ibdev") == device) return directory;
  }
  return {};
}

// The list of nodes has no namespace, so a pod sees those of the other pods' functions too.
bool is_another_pods(const std::string& node) {
  namespace fs = std::filesystem;
  const std::string device = read_line(fs::path(kVerbsClass) / node / "ibdev");
  const fs::path port = port_directory(device, 1);
  const fs::path function = device_directory(device) / "device";
  if (!fs::exists(port)) return true;
  const std::string interface = read_line(port / "gid_attrs/ndevs/0");
  if (!list_directory(function / "net").empty() ||
      (!interface.empty() && fs::exists(interface_directory(interface))))
    return false;
  return read_line(port / "link_layer") == "Ethernet" || fs::exists(function / "physfn");
}

std::optional<Fault> trouble_of_own_nodes(const std::optional<std::string>& interface) {
  for (const std::string& node : list_directory(kVerbsClass)) {
    auto trouble = node.starts_with("uverbs") ? node_trouble(node) : std::nullopt;
    if (!trouble || is_another_pods(node)) continue;
    const std::string device = read_line(std::filesystem::path(kVerbsClass) / node / "ibdev");
    if (interface && *interface != read_line(port_directory(device, 1) / "gid_attrs/ndevs/0"))
      continue;
    trouble->message += ", the node of " + device;
    return trouble;
  }
  return {};
}

std::optional<Fault> node_trouble(const std::string& name) {
  const std::string path = "/dev/infiniband/" + name;
  if (faccessat(AT_FDCWD, path.c_str(), R_OK | W_OK, AT_EACCESS) == 0) return {};
  const int error_number = errno;
  Fault fault = call_fault("cannot open " + path, "access", error_number);
  if (error_number == ENOENT) {
    fault.cause = "the kernel has the device, but /dev lacks its node " + path;
    fault.remedy = "give a container --device /dev/infiniband; on a host: sudo udevadm trigger";
  } else if (error_number == EPERM) {
    fault.cause = "the container's device cgroup forbids " + path;
    fault.remedy = "give it --device /dev/infiniband: mounting that folder is not enough";
  } else {
    fault.cause = "this user lacks the permission for " + path;
    fault.remedy = "sudo chmod a+rw " + path + "; rdma-core's udev rules do that at boot";
  }
  return fault;
}

}  // namespace rdmascope::host
