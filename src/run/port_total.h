#pragma once

#include <span>

#include "run/port_process.h"

namespace rdmascope {

/// The device's facts on the client; empty if it never opened.
Json client_device_of(const Outcome& outcome);

/// What `details.ports` holds.
Json describe_ports(std::span<const PortOutcome> ports);

/// One result for ports that ran at once: their counts added, their samples merged, and their rates
/// over the time from the first start to the last end. It has no rate unless every window fills
/// over half of that time, since only then did they surely overlap.
Outcome total_of(const Benchmark& benchmark, const Json& point, std::span<const PortOutcome> ports);

/// Adds to `details.culprits`.
void name_port(result::Result& total, const std::string& device, std::string_view problem,
               const std::string& text);

}  // namespace rdmascope
