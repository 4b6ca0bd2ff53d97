#include "host/facts.h"

#include <linux/capability.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/text.h"
#include "host/limits.h"
#include "host/sysfs.h"
#include "host/threads.h"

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

std::string name() {
  static const char* const kGiven = std::getenv("RDMASCOPE_HOST_NAME");
  return kGiven != nullptr && *kGiven != '\0' ? kGiven : system_names().nodename;
}

std::string boot_id() {
  static const std::string kId = read_line("/proc/sys/kernel/random/boot_id");
  return kId;
}

std::string network_id() {
  std::error_code ignored;
  return boot_id() + std::filesystem::read_symlink("/proc/self/ns/net", ignored).string();
}

Facts facts(std::optional<std::string_view> role) {
  static const std::string kCpu = cpu_model();
  const utsname names = system_names();
  const auto memlock = locked_memory_limit();
  return {.role = std::optional<std::string>(role),
          .name = name(),
          .version = std::string(kVersion),
          .kernel = names.release,
          .architecture = names.machine,
          .cpu = kCpu,
          .cpus = static_cast<uint32_t>(allowed_cpus().size()),
          .governor = cpu_governor(),
          .clock = {std::string(Clock::source()), Clock::ticks_per_second(), Clock::reading_cost()},
          .limits = {{"memlock_bytes", memlock ? Json(*memlock) : Json("unlimited")},
                     {"ipc_lock", has_capability(CAP_IPC_LOCK)},
                     {"open_files", open_file_limit()},
                     {"source_ports", source_port_count()}}};
}

}  // namespace rdmascope::host

CODEC(, rdmascope::host::PortFacts);
CODEC(, rdmascope::host::Facts);
