#pragma once

#include <span>

#include "verbs/port.h"

namespace rdmascope::verbs {

/// A table has hundreds of entries, fills from its start, and may take a call to the firmware for
/// each. So this many empty ones in a row are taken for its end.
constexpr size_t kLongestGap = 24;

/// The name of this namespace's interface of that number; empty if there is none.
std::string interface_named(uint32_t index);

/// The port's table, up to the first run of so many empty entries.
std::vector<Gid> gids_in_sysfs(const Port& port, uint32_t longest_gap);

/// Gives `port` those of its table's GIDs that this network namespace can use, with their addresses
/// and its interface. `locals` are the namespace's addresses.
void adopt_gids(Port& port, std::vector<Gid> table, ibv_device& device,
                std::span<const host::InterfaceAddress> locals);

}  // namespace rdmascope::verbs
