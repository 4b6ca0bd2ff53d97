#pragma once

#include "run/run.h"

// The choice of ports as a step of a run, before the benchmark's halves start.
namespace rdmascope {

void agree_on_ports(const Benchmark& benchmark, Session& session);
void answer_about_ports(const Benchmark& benchmark, Session& session, ProbeFindings* findings);

/// Throws if a server that chose its port alone took another than --peer-device.
void require_peer_device(Session& session, const control::Channel& server, const Json& its_facts);

}  // namespace rdmascope
