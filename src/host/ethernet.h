#pragma once

#include <map>
#include <optional>
#include <string>

#include "host/counters.h"

// What the driver of an Ethernet port tells of its flow control and its error correction. Neither
// needs a privilege.

namespace rdmascope::host {

struct Qos {
  /// A bit for each priority that has PFC.
  uint8_t lossless = 0;
  /// By DSCP. It is empty where the port goes by the VLAN's priority instead.
  std::map<uint16_t, uint8_t> priorities;

  /// "3", "3, 4" or "none"
  std::string lossless_text() const;
};

/// Nothing where the driver has no DCB.
std::optional<Qos> qos_of(const std::string& interface);

/// fec_corrected_blocks and fec_uncorrectable_blocks, as far as the driver counts them.
Counters read_fec_counters(const std::string& interface);

}  // namespace rdmascope::host
