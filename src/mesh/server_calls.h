#pragma once

#include "mesh/host_list.h"
#include "mesh/member.h"
#include "run/progress.h"

namespace rdmascope::mesh {

/// Connects to all the servers at once, without a thread for each. One that does not answer becomes
/// a member with an absence.
std::vector<Member> connect_to_servers(const std::vector<ListedHost>& servers,
                                       const RootSettings& settings, Progress& progress,
                                       const Interrupt& interrupt);

}  // namespace rdmascope::mesh
