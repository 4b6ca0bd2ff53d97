#pragma once

#include "base/error.h"
#include "host/threads.h"
#include "verbs/fabric_options.h"

namespace rdmascope {

/// What every benchmark's options hold, and describe last.
struct CommonOptions {
  uint32_t threads = 1;
  std::string cpus;
  Duration timeout = 10s;
  verbs::PortOptions port;
  std::string peer_device;

  void describe(options::Table& table, bool has_peer = true) {
    table.count("threads", threads, "worker threads on each end")
        .range(1, 1024)
        .sweep()
        .for_measuring();
    table.text("cpus", "LIST", cpus, "pin this host's threads to these CPUs, such as 0,2,4-7")
        .local()
        .for_measuring();
    table.duration("timeout", timeout, "the longest silence from the peer or the device")
        .range(nanoseconds(10ms), nanoseconds(24h));
    port.describe(table);
    if (!has_peer) return;
    table.text("peer-device", "LIST", peer_device, "the server's RDMA device, as --device names it")
        .local();
  }

  /// --cpus, read. Throws a usage error.
  host::CpuList pinned_cpus() const {
    if (cpus.empty()) return {};
    const auto list = host::parse_cpu_list(cpus);
    if (!list) throw usage_error("--cpus cannot be '" + cpus + "'", "give a list such as 0,2,4-7");
    return *list;
  }
};

inline Duration timeout_of(const Json& parameters) {
  return options::from_json<CommonOptions>(parameters).timeout;
}

}  // namespace rdmascope
