#pragma once

#include "base/error.h"

namespace rdmascope::diagnosis {

/// Fills in what a fault lacks of cause, remedy and host, from its call's kind and errno and from
/// this host's limits. None of the three is empty afterwards, but the cause of a usage error.
Fault explain(Fault fault);

/// Whether the link is down or the peer is out of reach.
bool is_link_down(const Fault& fault);
/// 0 if this user may open rdma_cm's device node, or else the errno.
int cm_node_error();

}  // namespace rdmascope::diagnosis
