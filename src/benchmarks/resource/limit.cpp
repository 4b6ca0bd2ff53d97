#include "benchmarks/resource/limit.h"

#include <fmt/format.h>
#include <sys/capability.h>
#include <sys/resource.h>

#include <fstream>
#include <limits>
#include <new>

#include "base/units.h"
#include "diagnosis/explain.h"
#include "host/limits.h"
#include "host/sysfs.h"
#include "verbs/netlink.h"

namespace rdmascope::benchmarks::resource {
namespace {

ReachedLimit explained_as(std::string name, const Fault& refusal) {
  Fault explained = diagnosis::explain(refusal);
  return {std::move(name), std::move(explained.cause), std::move(explained.remedy)};
}

std::optional<ReachedLimit> locked_memory(const Fault& refusal, const Options& options) {
  // What a queue pins is the driver's secret; this is ample for its smallest.
  constexpr uint64_t kQueueBytes = 64 * kKiB;
  constexpr uint64_t kEntryBytes = 512;
  const Kind& kind = kind_of(options);
  const auto most = host::locked_memory_limit();
  if (!most || host::has_capability(CAP_IPC_LOCK) || !(kind.is_memory || kind.is_queue)) return {};
  const uint64_t held = refusal.call_kind == CallKind::locks_memory
                            ? parse_size(host::read_field("/proc/self/status", "VmLck")).value_or(0)
                            : host::pinned_memory();
  const uint64_t one_more = kind.is_memory ? options.size + 2 * host::page_size()
                                           : kQueueBytes + options.entries * kEntryBytes;
  if (held + one_more <= *most) return {};
  ReachedLimit limit{
      "RLIMIT_MEMLOCK",
      fmt::format("this process may lock only {} (memlock, RLIMIT_MEMLOCK), and holds {}",
                  format_size(*most), format_size(held)),
      "ulimit -l unlimited, or give the container IPC_LOCK"};
  if (kind.is_memory && !options.seeks_ceiling()) {
    // Regions count one by one, even when they share their pages.
    const auto need = std::min<Uint128>(Uint128{options.size} * options.count, options::kMax);
    limit.cause += "; the run needs " + format_size(static_cast<uint64_t>(need));
  }
  if (options.memlock) limit.remedy = "raise --memlock; without it: " + limit.remedy;
  return limit;
}

std::optional<ReachedLimit> declared_by_device(uint64_t held, const Options& options,
                                               const OpenedDevice& opened) {
  const Kind& kind = kind_of(options);
  const uint64_t most = kind.limit.read == nullptr ? 0 : kind.limit.read(opened.attributes);
  // The kernel and other programs hold some too.
  if (most == 0 || held < most - most / 10) return {};
  return ReachedLimit{
      std::string(kind.limit.name),
      fmt::format("{} allows {} ({}), over all programs", opened.endpoint.port.device,
                  format_count(most, kind.noun), kind.limit.name),
      "ask for fewer; rdma resource show lists what others hold"};
}

std::optional<ReachedLimit> memory_mappings() {
  constexpr uint64_t kMostForOneObject = 8;
  const auto most = host::read_number("/proc/sys/vm/max_map_count");
  std::ifstream maps("/proc/self/maps");
  const auto mappings = std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
  if (!most || static_cast<uint64_t>(mappings) + kMostForOneObject < *most) return {};
  return ReachedLimit{"vm.max_map_count",
                      fmt::format("a process may have only {} memory mappings (vm.max_map_count)",
                                  format_count(*most)),
                      fmt::format("sudo sysctl vm.max_map_count={}", *most * 4)};
}

// Only from the effective set, so that it can be taken up again.
bool set_ipc_lock(cap_flag_value_t value) {
  const Handle<std::remove_pointer_t<cap_t>, cap_free> capabilities(cap_get_proc());
  const cap_value_t capability = CAP_IPC_LOCK;
  return capabilities &&
         cap_set_flag(capabilities.get(), CAP_EFFECTIVE, 1, &capability, value) == 0 &&
         cap_set_proc(capabilities.get()) == 0;
}

rlimit set_lock_limit(uint64_t bytes) {
  rlimit previous{};
  getrlimit(RLIMIT_MEMLOCK, &previous);
  const rlim_t soft = bytes == options::kMax ? previous.rlim_max : bytes;
  const rlimit wanted{soft, std::max(soft, previous.rlim_max)};
  if (setrlimit(RLIMIT_MEMLOCK, &wanted) == 0) return previous;
  const int error_number = errno;
  Fault fault =
      call_fault("could not set --memlock " + format_size(bytes), "setrlimit", error_number);
  fault.cause = "the hard limit is " + format_size(previous.rlim_max) + " (RLIMIT_MEMLOCK)";
  fault.remedy = "raise memlock in /etc/security/limits.conf, or run as root";
  throw Error(fault);
}

}  // namespace

verbs::Context open_ordinary_context(ibv_device& device) {
  return verbs::own<verbs::Context>(ibv_open_device(&device), "open the device",
                                    calls::kOpenDevice);
}

OpenedDevice::OpenedDevice(const Options& options, const verbs::Endpoint& chosen)
    : endpoint(chosen),
      device(chosen.port.device),
      context(kind_of(options).open(device.get())),
      pd(verbs::allocate_pd(*context)) {
  verbs::require(ibv_query_device_ex(context.get(), nullptr, &attributes),
                 "read the device's limits", "ibv_query_device_ex");
  if (options.destroy == Destroy::ioctl) driver_id = verbs::driver_id_of(device.get());
}

void OpenedDevice::require_within(std::string_view option, uint64_t asked,
                                  std::string_view limit_name, uint64_t most) const {
  // A device that has none of the kind declares 0, and its refusal says more.
  if (asked <= most || most == 0) return;
  throw unsupported_error(
      fmt::format("--{} {} is more than {} allows", option, asked, endpoint.port.device),
      fmt::format("its {} is {}", limit_name, format_count(most)),
      fmt::format("give --{} {} or less", option, most));
}

std::vector<uint32_t> OpenedDevice::list_handles(uint16_t object) const {
  // An attribute's length has 16 bits.
  std::vector<uint32_t> handles(std::numeric_limits<uint16_t>::max() / sizeof(uint32_t));
  uint32_t total = 0;
  RawRequest request(*this, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INFO_HANDLES);
  request.add(UVERBS_ATTR_INFO_OBJECT_ID, object, sizeof(uint64_t));
  request.add(UVERBS_ATTR_INFO_TOTAL_HANDLES, reinterpret_cast<uintptr_t>(&total), sizeof total);
  request.add(UVERBS_ATTR_INFO_HANDLES_LIST, reinterpret_cast<uintptr_t>(handles.data()),
              static_cast<uint16_t>(handles.size() * sizeof(uint32_t)));
  verbs::require(request.send(), "list the context's objects", "ioctl");
  handles.resize(std::min<uint64_t>(total, handles.size()));
  return handles;
}

RawRequest::RawRequest(const OpenedDevice& opened, uint16_t object, uint16_t method)
    : descriptor_(opened.context->cmd_fd) {
  header().length = sizeof(ib_uverbs_ioctl_hdr);
  header().object_id = object;
  header().method_id = method;
  header().driver_id = opened.driver_id;
}

void RawRequest::add(uint16_t attribute, uint64_t data, uint16_t length) {
  auto* added = new (&bytes_.at(header().length)) ib_uverbs_attr{};
  added->attr_id = attribute;
  added->len = length;
  added->flags = UVERBS_ATTR_F_MANDATORY;
  added->data = data;
  header().length += sizeof(ib_uverbs_attr);
  ++header().num_attrs;
}

std::optional<ReachedLimit> find_limit(const Fault& refusal, uint64_t held, const Options& options,
                                       const OpenedDevice& opened) {
  const int error = refusal.error_number;
  if (error == EMFILE) return explained_as("RLIMIT_NOFILE", refusal);
  if (error == ENFILE) {
    return ReachedLimit{"fs.file-max", "the host has no more open files to give (fs.file-max)",
                        "raise it with sysctl, or ask for fewer"};
  }
  // Running out of memory or of huge pages comes with its own explanation.
  if (error == ENOMEM && !refusal.cause.empty()) {
    const bool wanted_huge_pages = refusal.kind == FaultKind::unsupported;
    return explained_as(wanted_huge_pages ? "nr_hugepages" : "MemAvailable", refusal);
  }
  if (error == ENOMEM || error == EPERM || error == EAGAIN) {
    if (auto limit = locked_memory(refusal, options)) return limit;
  }
  if (error == EAGAIN) {
    return ReachedLimit{"rdma.max", "the cgroup allows no more handles or objects (rdma.max)",
                        "raise hca_handle or hca_object in the cgroup's rdma.max"};
  }
  // The same arguments have just worked, so not even EINVAL is about them.
  const bool is_full =
      error == ENOMEM || error == ENOSPC || error == EBUSY || error == EINVAL || error == EREMOTEIO;
  if (held == 0 || !is_full) return {};
  if (auto limit = declared_by_device(held, options, opened)) return limit;
  if (auto limit = memory_mappings()) return limit;
  return ReachedLimit{
      "driver", "the driver has no room for more, though below the limits it declares",
      "ask for fewer; rdma resource show lists what others hold, and dmesg may say more"};
}

void require_region_memory(const Options& options, uint64_t regions) {
  const memory::Options& memory = options.memory;
  const bool stays_untouched = options.registration.odp != verbs::Odp::off &&
                               !options.registration.prefetch &&
                               memory.prefault != memory::Prefault::write && !memory.pattern &&
                               !memory.lock && !memory.uses_reserved_pages();
  if (stays_untouched) return;
  uint64_t buffers = options.pages == Pages::dedicated
                         ? regions
                         : std::min<uint64_t>(regions, options.common.threads);
  if (kind_of(options).changes_regions && options.change == Change::translation) buffers *= 2;
  memory::require_memory(options.size, buffers, memory);
}

uint64_t choose_memory_reserve() {
  return std::min(host::available_memory().value_or(0) / 8, 8 * kGiB);
}

void require_memory_reserve(uint64_t reserve) {
  const auto available = host::available_memory();
  if (!available || *available >= reserve) return;
  throw Error({.message = "stopped before the host ran out of memory",
               .error_number = ENOMEM,
               .cause = fmt::format("only {} of memory is left (MemAvailable, or the cgroup's "
                                    "memory.max)",
                                    format_size(*available)),
               .remedy = "ask for fewer, or use a host with more memory"});
}

ScopedLockLimit::ScopedLockLimit(const Options& options) {
  if (options.memlock) {
    const rlimit previous = set_lock_limit(*options.memlock);
    restore_limit_.emplace([previous] { setrlimit(RLIMIT_MEMLOCK, &previous); });
  }
  if (!options.drop_ipc_lock || !host::has_capability(CAP_IPC_LOCK)) return;
  verbs::require(set_ipc_lock(CAP_CLEAR) ? 0 : -1, "drop CAP_IPC_LOCK", "cap_set_proc");
  restore_capability_.emplace([] { set_ipc_lock(CAP_SET); });
}

}  // namespace rdmascope::benchmarks::resource
