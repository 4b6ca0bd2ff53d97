#include "host/facts.h"

#include <linux/capability.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/version.h"
#include "host/cpus.h"
#include "host/limits.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

std::string cpu_model() {
  std::string model = read_field("/proc/cpuinfo", "model name");
  if (!model.empty()) return model;
  return "implementer " + read_field("/proc/cpuinfo", "CPU implementer") + ", part " +
         read_field("/proc/cpuinfo", "CPU part");
}

}  // namespace

std::string name() { return system_names().nodename; }

std::string boot_id() {
  static const std::string kId = read_line("/proc/sys/kernel/random/boot_id");
  return kId;
}

std::string network_id() {
  std::error_code ignored;
  return boot_id() + std::filesystem::read_symlink("/proc/self/ns/net", ignored).string();
}

Json facts() {
  static const std::string kCpu = cpu_model();
  const utsname names = system_names();
  const auto memlock = locked_memory_limit();
  return {{"name", names.nodename},
          {"version", kVersion},
          {"kernel", names.release},
          {"architecture", names.machine},
          {"cpu", kCpu},
          {"cpus", allowed_cpus().size()},
          {"governor", cpu_governor()},
          {"device", Json::object()},
          {"clock",
           {{"source", Clock::source()},
            {"ticks_per_second", Clock::ticks_per_second()},
            {"reading_ns", Clock::reading_cost()}}},
          {"limits",
           {{"memlock_bytes", memlock ? Json(*memlock) : Json("unlimited")},
            {"ipc_lock", has_capability(CAP_IPC_LOCK)},
            {"open_files", open_file_limit()},
            {"source_ports", source_port_count()}}}};
}

Json facts_as(std::string_view role) {
  Json entry{{"role", role}};
  entry.update(facts());
  return entry;
}

}  // namespace rdmascope::host
