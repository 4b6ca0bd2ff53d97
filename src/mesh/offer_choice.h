#pragma once

#include <span>

#include "mesh/member.h"

namespace rdmascope::mesh {

/// Leaves each member one offer for each port that is to take part: the address that the other
/// hosts' ports go with. Unless `are_named`, that leaves out a management port beside faster ones,
/// and a port without a routable address beside those that have one.
void choose_offers(std::span<Member> members, bool are_named);

/// Throws if a name in --device matched nothing on any member.
void require_names_matched(std::span<const Member> members);

}  // namespace rdmascope::mesh
