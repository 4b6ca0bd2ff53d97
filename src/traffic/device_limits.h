#pragma once

#include "traffic/plan.h"

namespace rdmascope::traffic {

/// Throws, naming the option and the limit, unless this end's device can do its part of the plan.
void require_abilities(const Plan& plan, Side side, const verbs::Device& device,
                       const verbs::Port& port, uint32_t mtu_bytes);

/// The inline size for this end's QPs. Throws if --inline asks for more than the device has.
uint32_t settle_inline(const Plan& plan, Side side, ibv_pd& pd);

/// --timeout, or the time that `bytes` take on a very slow link of this kind, if that is longer.
Duration patience_for(Session& session, double bytes);

/// Throws an unsupported error if `option` asks for more than `most`, the device's `limit`.
void require_within(std::string_view option, uint64_t asked, std::string_view limit, uint64_t most);

}  // namespace rdmascope::traffic
