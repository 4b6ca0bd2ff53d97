#pragma once

#include <span>

#include "run/port_process.h"

namespace rdmascope {

/// Measures the port at this place again, while the others stand idle.
using MeasureAlone = std::function<PortOutcome(size_t place)>;

/// Names in `total` each port that is clearly slower than the best of its line rate, both beside
/// the others and alone. One that is slow only beside them gets a warning, as does an odd line
/// rate.
void name_slow_ports(const result::Declaration& declared, std::span<const PortOutcome> ports,
                     const MeasureAlone& measure_alone, result::Result& total);

}  // namespace rdmascope
