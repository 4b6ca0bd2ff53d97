#pragma once

#include <string>

#include "result/result.h"

// The lines that rdma_resource_lat prints, for the scripts that parse them.
namespace rdmascope::compat::resource_lat {

// Scaled to the largest unit that fits: no decimals if exact, one from ten up, else two.
std::string scaled_size(uint64_t bytes);
std::string scaled_count(uint64_t count);
std::string scaled_time(uint64_t time_ns);

/// The lines of one thread's figures, or of one interval's. `prefix` is "size: 4 KiB " or empty.
std::string thread_lines(const Json& figures, const std::string& prefix);
/// Those of every thread that measured anything, and after a crash the kernel's clean-up.
std::string result_lines(const result::Result& result, const std::string& prefix);

}  // namespace rdmascope::compat::resource_lat
