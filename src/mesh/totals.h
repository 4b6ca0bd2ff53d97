#pragma once

#include "result/result.h"

namespace rdmascope::mesh {

/// Adds a run that overlapped with those in `total`: samples and counts add up, while spans and
/// the elapsed time are the longest. Errors and rates are left out.
void add_concurrent(result::Result& total, const result::Result& part,
                    const result::Declaration& declared);
/// Adds one that followed them, so that spans and the elapsed time add up too.
void add_consecutive(result::Result& total, const result::Result& part,
                     const result::Declaration& declared);
/// Adds the rates, over the whole elapsed time, to the metrics.
void derive_rates(result::Result& total, const result::Declaration& declared);
/// Adds a warning unless one that differs only in its numbers is there, or there are many already.
void warn_once(result::Result& total, const std::string& warning);

}  // namespace rdmascope::mesh
