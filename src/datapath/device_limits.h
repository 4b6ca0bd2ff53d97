#pragma once

#include "datapath/workload.h"
#include "verbs/port.h"

namespace rdmascope::datapath {

/// Throws, naming the option and the limit, unless this end's device can do its part of the
/// workload.
void require_abilities(const Workload& work, Side side, const verbs::Device& device,
                       const verbs::Port& port, uint32_t mtu_bytes);

/// The inline size for this end's QPs. Throws if --inline asks for more than the device has.
uint32_t settle_inline(const Workload& work, Side side, ibv_pd& pd);

/// The time that `bytes` take on a very slow link of this kind.
Duration slow_transfer_time(bool is_software_device, double bytes);
/// --timeout, or that time if it is longer.
Duration silence_limit(Duration timeout, bool is_software_device, double bytes);

/// Throws an unsupported error if `option` asks for more than `most`, the device's `limit`.
void require_within(std::string_view option, uint64_t asked, std::string_view limit, uint64_t most);

/// Has this end post through ibv_wr_* if that was asked for, or if its provider is made for it.
void settle_post(Workload& work, Side side, ibv_pd& pd, const verbs::Port& port);
/// Throws if the builder would send other bytes than are counted.
void require_even_ranges(const Workload& work, Side side, const verbs::Port& port,
                         uint32_t inline_bytes);

}  // namespace rdmascope::datapath
