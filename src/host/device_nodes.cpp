#include "host/device_nodes.h"

#include <fcntl.h>
#include <unistd.h>

#include "host/sysfs.h"

namespace rdmascope::host {

std::optional<std::filesystem::path> uverbs_directory_of(const std::string& device) {
  for (const std::string& name : list_directory(kVerbsClass)) {
    std::filesystem::path directory = std::filesystem::path(kVerbsClass) / name;
    if (read_line(directory / "ibdev") == device) return directory;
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
