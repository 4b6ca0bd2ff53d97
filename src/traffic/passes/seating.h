#pragma once

#include "traffic/loops/waiter.h"
#include "traffic/plan.h"

namespace rdmascope::traffic {

/// Where one end's threads run, and how they wait.
struct Seating {
  host::Placement placement;
  Waiter::Manner manner = Waiter::Manner::spin;
};

/// Spinning threads yield, with a warning, where they outnumber the CPUs. Two spinning ends under
/// one kernel each keep to half of the CPUs, unless either has --cpus.
Seating choose_seating(Session& session, const Plan& plan, bool peer_is_pinned);

}  // namespace rdmascope::traffic
