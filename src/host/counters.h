#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/deadline.h"

namespace rdmascope::host {

/// By the driver's own names, with the CM's as "cm_tx_retries.req". The two counters of 4-byte
/// words are given as port_xmit_bytes and port_rcv_bytes.
using Counters = std::map<std::string, uint64_t>;

/// Those that sysfs shows of a port, which in a pod is none. They count for the whole port, other
/// programs included. `drivers` stand in for its hw_counters, if there are any.
Counters read_port_counters(const std::string& device, unsigned port, Counters drivers = {});
/// Those of the Ethernet interface under a port: "carrier_down_count", and its driver's as
/// "ethtool.rx_prio3_pause".
Counters read_interface_counters(const std::string& interface);
/// How long sysfs may go on giving a port's counters from its cache.
Duration counter_lifespan(const std::string& device, unsigned port);
/// TCP's counters of retransmissions and of listen queues that overflowed.
Counters read_tcp_counters();
/// How far each counter that grew has moved.
Counters moved(const Counters& before, const Counters& after);

}  // namespace rdmascope::host
