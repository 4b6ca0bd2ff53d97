#pragma once

#include "datapath/loops/waiter.h"
#include "flow/session.h"
#include "traffic/options.h"

namespace rdmascope::traffic {

/// Where one end's threads run, and how they wait.
struct WorkerPlacement {
  host::Placement placement;
  datapath::Waiter::Method method = datapath::Waiter::Method::spin;
};

/// Spinning threads yield, with a warning, where they outnumber the CPUs. Two spinning ends under
/// one kernel each keep to half of the CPUs, unless either has --cpus.
WorkerPlacement place_workers(Session& session, const Config& work, bool peer_is_pinned);

}  // namespace rdmascope::traffic
