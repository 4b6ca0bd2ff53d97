#include "diagnosis/explain.h"

#include <fmt/format.h>
#include <linux/capability.h>

#include <algorithm>
#include <initializer_list>

#include "base/units.h"
#include "host/facts.h"
#include "host/limits.h"

namespace rdmascope::diagnosis {
namespace {

struct Advice {
  std::string cause;
  std::string remedy;
};

bool is_one_of(const Fault& fault, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return fault.call.starts_with(prefix); });
}

bool pins_memory(const Fault& fault) {
  return is_one_of(fault, {"ibv_reg_mr", "ibv_rereg_mr", "ibv_create_cq", "ibv_create_qp",
                           "ibv_create_srq", "ibv_create_wq", "mlx5dv_devx_umem_reg", "mlock"});
}

Advice out_of_memory(const Fault& fault) {
  const auto limit = host::locked_memory_limit();
  if (pins_memory(fault) && limit && !host::has_capability(CAP_IPC_LOCK)) {
    return {
        fmt::format("this process may lock only {} (memlock, RLIMIT_MEMLOCK)", format_size(*limit)),
        "ulimit -l unlimited, or give the container IPC_LOCK"};
  }
  return {"the host or the device has no memory left for it",
          "ask for fewer or smaller objects; rdmascope devices shows the device's limits"};
}

Advice address_trouble(const Fault& fault) {
  if (fault.error_number == EADDRINUSE && fault.message.starts_with("could not listen")) {
    return {"another program listens on that port", "stop it, or choose another port"};
  }
  if (fault.message.starts_with("could not listen")) {
    return {"this host does not have that address", "give --bind one of those in: ip address"};
  }
  return {fmt::format("the address is gone, or its {} source ports are used up",
                      format_count(host::source_port_count())),
          "check it with ip address; hold fewer connections, or: sudo sysctl "
          "net.ipv4.ip_local_port_range='1024 65535'"};
}

Advice not_permitted(const Fault& fault) {
  if (is_one_of(fault, {"ibv_open_device", "rdma_create_event_channel"})) {
    return {"this user may not open the device's node in /dev/infiniband",
            "sudo chmod a+rw /dev/infiniband/{uverbs*,rdma_cm}; give a container --device "
            "/dev/infiniband"};
  }
  if (is_one_of(fault, {"ibv_reg_mr", "mlock"})) return out_of_memory(fault);
  return {"this user lacks the privilege, or a firewall forbids it",
          "run as root; raw packets need CAP_NET_RAW, and ports below 1024 CAP_NET_BIND_SERVICE"};
}

Advice device_missing(const Fault& fault) {
  if (fault.call == "rdma_create_event_channel") {
    return {"/dev/infiniband/rdma_cm is missing",
            "sudo modprobe rdma_ucm; give a container that node"};
  }
  // libibverbs falls back on /dev/char, which hides why the node itself did not open.
  if (fault.call == "ibv_open_device" && fault.error_number == ENOENT) {
    return {fmt::format("the device has gone, this user may not open its node, or this process may "
                        "open only {} files (RLIMIT_NOFILE)",
                        host::open_file_limit()),
            "rdmascope doctor checks the device and its node; ulimit -n raises the limit"};
  }
  return {"the device has gone, or none has this address in this network namespace",
          "see rdma link show, and rdmascope doctor"};
}

Advice advice_for(const Fault& fault) {
  switch (fault.error_number) {
    case ENOMEM: return out_of_memory(fault);
    case EMFILE:
    case ENFILE:
      return {fmt::format("this process may open only {} files (RLIMIT_NOFILE)",
                          host::open_file_limit()),
              "raise the hard limit (ulimit -n, or LimitNOFILE=), or use fewer threads or objects"};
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
    case ENETDOWN:
    case ENETUNREACH:
    case EHOSTUNREACH:
    case ETIMEDOUT:
      return {"the link is down, or the peer's RDMA address does not answer",
              "ping that address from this one; rdmascope doctor PEER finds where it stops"};
    case ECONNREFUSED:
    case ECONNRESET:
      return {"the peer refused or dropped the connection",
              "read the server's output for its reason"};
    case EAGAIN:
    case ENOSPC:
    case EBUSY:
      return {"a limit of the host or the device is reached",
              "ask for fewer; see ulimit -a, rdmascope devices and the cgroup's rdma.max"};
    case EIO:
      return {"the device failed, was reset or was removed",
              "read dmesg, and check rdma link show"};
    case EINVAL:
      if (fault.call == "ibv_create_qp") {
        return {"the driver refused the queues' size; mlx5 holds fewer sends than its max_qp_wr",
                "ask for shorter queues, or fewer bytes inline; dmesg may say more"};
      }
      return {"the driver refused an argument, or a limit of the device is reached",
              "compare the options with the limits in rdmascope devices; dmesg may say more"};
    default: return {"the call gave no further reason", "read dmesg, and run rdmascope doctor"};
  }
}

}  // namespace

Fault explain(Fault fault) {
  if (fault.host.empty()) fault.host = host::name();
  if (fault.kind == FaultKind::usage) return fault;
  if (fault.cause.empty() || fault.remedy.empty()) {
    Advice advice = advice_for(fault);
    if (fault.cause.empty()) fault.cause = std::move(advice.cause);
    if (fault.remedy.empty()) fault.remedy = std::move(advice.remedy);
  }
  return fault;
}

}  // namespace rdmascope::diagnosis
