#pragma once

#include <array>

#include "doctor/check.h"
#include "doctor/doctor.h"

// The client asks, and the server answers each question with "answer", or with its fault in it:
//
//     checks                  its host's checks
//     port                    its port, GID and address
//     listen {mtu}            the port of an rdma_cm listener
//     accepted                nothing, once its side of the connection is established
//     probe {end, mtu}        its end of a new Probe, joined to the client's
//     end                     (no answer)
namespace rdmascope::doctor {

constexpr auto kRungs = std::to_array<const char*>(
    {"control channel", "route", "GID match", "rdma_cm", "small message", "full-MTU message"});

/// Climbs from rung to rung, adding a check for each, until one fails. If a check of either host
/// has failed, it stops after the first.
void climb(Session& session, Checks& checks);
/// The server's half.
void hold_ladder(Session& session);

}  // namespace rdmascope::doctor
