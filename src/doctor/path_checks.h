#pragma once

#include <array>

#include "doctor/check.h"
#include "doctor/doctor.h"

namespace rdmascope::doctor {

/// The client asks, and the server answers each question with "answer", or with its fault in it.
enum class Question {
  end,       // no answer
  checks,    // its host's checks
  port,      // given the client's port: its own, with its GID and address
  listen,    // given the MTU: the port of an rdma_cm listener
  accepted,  // nothing, once its side of the connection is established
  probe,     // given the MTU and the client's Probe: a new one, joined to that
};

constexpr auto kStages = std::to_array<const char*>(
    {"control channel", "route", "GID match", "rdma_cm", "small message", "full-MTU message"});

/// Goes through the stages, adding a check for each, until one fails. If a check of either host
/// has failed, it stops after the first.
void check_path(Session& session, Checks& checks);
/// The server's half.
void answer_path_checks(Session& session);

}  // namespace rdmascope::doctor
