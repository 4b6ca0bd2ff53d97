#pragma once

#include <array>

#include "doctor/check.h"
#include "doctor/doctor.h"

namespace rdmascope::doctor {

constexpr auto kStages = std::to_array<const char*>(
    {"control channel", "route", "GID match", "rdma_cm", "small message", "full-MTU message"});

/// Goes through the stages, adding a check for each, until one fails. If a check of either host
/// has failed, it stops after the first.
void check_path(Session& session, Checks& checks);
/// The server's half.
void answer_path_checks(Session& session);

}  // namespace rdmascope::doctor
