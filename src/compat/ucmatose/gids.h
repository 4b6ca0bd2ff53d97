#pragma once

#include "compat/common.h"

// For `-f gid`, where -s and -b are GIDs and rdma_cm needs no IPoIB.
namespace rdmascope::compat::ucmatose {

/// In the default partition, as the original has it. Throws a usage error.
host::Address parse_gid(const std::string& text);

/// The GID `bind`, or without one the wildcard. Throws if no InfiniBand port would listen there.
host::Address listening_gid(const std::string& bind);

/// From `bind`, or else from the port that the kernel would take: the server's own if it is on
/// this host, or the first active one with its subnet prefix.
Route route_to_gid(const host::HostAndPort& server, const std::string& bind);

}  // namespace rdmascope::compat::ucmatose
