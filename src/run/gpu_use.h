#pragma once

#include "memory/source.h"
#include "run/session.h"

namespace rdmascope {

/// If `memory` is a GPU's: chooses that GPU for the session's port, and a way of registering that
/// works there. Both go into `memory` and into the result, with a warning if the GPU is far.
void use_gpu(Session& session, memory::Options& memory);

/// The most that PCIe lets through between the session's port and that memory, as
/// {bits_per_second, text}, or null if that is unknown.
Json pcie_limit_of(Session& session, const memory::Options& memory);

}  // namespace rdmascope
