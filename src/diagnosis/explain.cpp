#include "diagnosis/explain.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/capability.h>
#include <unistd.h>

#include <filesystem>

#include "base/units.h"
#include "host/facts.h"
#include "host/limits.h"

namespace rdmascope::diagnosis {
namespace {

struct Advice {
  std::string cause;
  std::string remedy;
};

// These fail with EPERM, too, when the process may lock nothing.
bool locks_given_pages(CallKind call) {
  return call == CallKind::registers_memory || call == CallKind::locks_memory;
}

bool may_pin(CallKind call) {
  return locks_given_pages(call) || call == CallKind::pins_memory || call == CallKind::creates_qp;
}

Advice out_of_files() {
  return {
      fmt::format("this process may open only {} files (RLIMIT_NOFILE)", host::open_file_limit()),
      "raise the hard limit (ulimit -n, or LimitNOFILE=), or use fewer threads or objects"};
}

Advice out_of_memory(const Fault& fault) {
  const auto limit = host::locked_memory_limit();
  if (may_pin(fault.call_kind) && limit && !host::has_capability(CAP_IPC_LOCK)) {
    return {
        fmt::format("this process may lock only {} (memlock, RLIMIT_MEMLOCK)", format_size(*limit)),
        "ulimit -l unlimited; for a service LimitMEMLOCK=infinity; for a container --ulimit "
        "memlock=-1"};
  }
  if (locks_given_pages(fault.call_kind) && limit && std::filesystem::exists("/sys/module/siw")) {
    return {fmt::format("on Soft-iWARP even root may lock only {} (memlock, RLIMIT_MEMLOCK); on "
                        "another device, no memory is left",
                        format_size(*limit)),
            "ulimit -l unlimited; if it still fails, ask for fewer or smaller objects"};
  }
  return {"the host or the device has no memory left for it",
          "ask for fewer or smaller objects; rdmascope devices shows the device's limits"};
}

Advice address_trouble(const Fault& fault) {
  if (fault.error_number == EADDRINUSE && fault.call_kind == CallKind::listens) {
    return {"another program listens on that port", "stop it, or choose another port"};
  }
  if (fault.call_kind == CallKind::listens) {
    return {"this host does not have that address", "give --bind one of those in: ip address"};
  }
  return {fmt::format("the address is gone, or its {} source ports are used up",
                      format_count(host::source_port_count())),
          "check it with ip address; hold fewer connections, or: sudo sysctl "
          "net.ipv4.ip_local_port_range='1024 65535'"};
}

// The device is not known here, so each one's limits are named.
std::optional<Advice> cgroup_limit() {
  std::vector<std::string> findings;
  const std::vector<host::RdmaLimit> limits = host::rdma_limits();
  findings.reserve(limits.size());
  for (const host::RdmaLimit& limit : limits) findings.push_back(limit.finding());
  if (limits.empty()) return {};
  return Advice{fmt::format("{}", fmt::join(findings, "; ")),
                "ask for fewer, or " + limits.front().remedy()};
}

// EAGAIN is how the rdma cgroup refuses a context or an object.
Advice try_again(const Fault& fault) {
  if (fault.call_kind == CallKind::starts_task) {
    return {"no more threads or processes may be started",
            "use fewer; see ulimit -u, and the cgroup's pids.max"};
  }
  if (fault.call_kind == CallKind::locks_memory) return out_of_memory(fault);
  if (fault.call_kind == CallKind::connects) return address_trouble(fault);
  return cgroup_limit().value_or(
      Advice{"a limit is reached: the device's, or the rdma.max of a cgroup above this container's",
             "ask for fewer; rdmascope devices shows the former, and on the host: grep -r . "
             "/sys/fs/cgroup --include rdma.max"});
}

Advice not_permitted(const Fault& fault) {
  if (fault.call_kind == CallKind::opens_device || fault.call_kind == CallKind::opens_cm) {
    if (fault.error_number == EPERM) {
      return {"the container's device cgroup forbids the nodes in /dev/infiniband",
              "give it --device /dev/infiniband: mounting that folder is not enough"};
    }
    return {"this user may not open the device's node in /dev/infiniband",
            "sudo chmod a+rw /dev/infiniband/{uverbs*,rdma_cm}; give a container --device "
            "/dev/infiniband"};
  }
  if (locks_given_pages(fault.call_kind)) return out_of_memory(fault);
  return {"this user lacks the privilege, or a firewall forbids it",
          "run as root; raw packets need CAP_NET_RAW, and ports below 1024 CAP_NET_BIND_SERVICE"};
}

// Both libraries hide why a node did not open: they fall back on /dev/char and say ENOENT, and
// librdmacm says ENODEV whenever it cannot list or open a device. Counting the free descriptors
// afterwards would prove nothing, since other threads close theirs as they fail.
Advice device_missing(const Fault& fault) {
  if (fault.call_kind == CallKind::opens_cm) {
    if (cm_node_error() == EPERM)
      return not_permitted({.call_kind = fault.call_kind, .error_number = EPERM});
    if (fault.error_number == ENXIO || cm_node_error() != 0) {
      return {"/dev/infiniband/rdma_cm is missing",
              "sudo modprobe rdma_ucm; give a container that node"};
    }
    Advice likely = out_of_files();
    if (const auto limit = cgroup_limit()) {
      likely = {limit->cause + ", or else " + likely.cause,
                limit->remedy + "; or else " + likely.remedy};
    }
    return {"the device is there, but librdmacm could not open it; most likely " + likely.cause,
            likely.remedy};
  }
  // A fault does not say which uverbs node it was, so that one cannot be checked.
  if (fault.call_kind == CallKind::opens_device && fault.error_number == ENOENT) {
    return {fmt::format("the device has gone, this user may not open its node, or this process may "
                        "open only {} files (RLIMIT_NOFILE)",
                        host::open_file_limit()),
            "rdmascope doctor checks the device and its node; ulimit -n raises the limit"};
  }
  return {"the device has gone, or none has this address in this network namespace",
          "see rdma link show, and rdmascope doctor"};
}

Advice advice_for(const Fault& fault) {
  if (fault.symptom == Symptom::no_answer) {
    return {"RDMA packets do not arrive, or the peer's device is down or stopped",
            "rdmascope doctor PEER finds where they stop"};
  }
  if (is_link_down(fault)) {
    return {"the link is down, or the peer's RDMA address does not answer",
            "ping that address from this one; rdmascope doctor PEER finds where it stops"};
  }
  switch (fault.error_number) {
    case ENOMEM: return out_of_memory(fault);
    case EMFILE:
    case ENFILE: return out_of_files();
    case EADDRINUSE:
    case EADDRNOTAVAIL: return address_trouble(fault);
    case EACCES:
    case EPERM: return not_permitted(fault);
    case ENOENT:
    case ENODEV:
    case ENXIO: return device_missing(fault);
    case EOPNOTSUPP:
    case EPROTONOSUPPORT:
    case ENOSYS:
      return {"this device, its driver or this kernel cannot do that",
              "leave it out, or use another device"};
    case ECONNREFUSED:
    case ECONNRESET:
      return {"the peer refused or dropped the connection",
              "read the server's output for its reason"};
    case EAGAIN: return try_again(fault);
    case ENOSPC:
    case EBUSY:
      return {"a limit of the host or the device is reached",
              "ask for fewer; see ulimit -a and rdmascope devices"};
    case EIO:
      return {"the device failed, was reset or was removed",
              "read dmesg, and check rdma link show"};
    case EINVAL:
      if (fault.call_kind == CallKind::creates_qp) {
        return {"the driver refused the queues' size; mlx5 holds fewer sends than its max_qp_wr",
                "ask for shorter queues, or fewer bytes inline; dmesg may say more"};
      }
      return {"the driver refused an argument, or a limit of the device is reached",
              "compare the options with the limits in rdmascope devices; dmesg may say more"};
    default: return {"the call gave no further reason", "read dmesg, and run rdmascope doctor"};
  }
}

}  // namespace

bool is_link_down(const Fault& fault) {
  const int error = fault.error_number;
  return error == ENETDOWN || error == ENETUNREACH || error == EHOSTUNREACH || error == ETIMEDOUT;
}

int cm_node_error() { return access("/dev/infiniband/rdma_cm", R_OK | W_OK) == 0 ? 0 : errno; }

Fault explain(Fault fault) {
  if (fault.host.empty()) fault.host = host::name();
  if (fault.kind == FaultKind::usage) return fault;
  if (fault.cause.empty() && fault.symptom == Symptom::none && is_link_down(fault))
    fault.symptom = Symptom::unresolved;
  if (fault.cause.empty() || fault.remedy.empty()) {
    Advice advice = advice_for(fault);
    if (fault.cause.empty()) fault.cause = std::move(advice.cause);
    if (fault.remedy.empty()) fault.remedy = std::move(advice.remedy);
  }
  return fault;
}

}  // namespace rdmascope::diagnosis
