#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "mesh/pmix.h"

namespace rdmascope::mesh {

/// This process's place in a job. Rank 0 is the root.
struct Place {
  std::string launcher;
  uint32_t rank = 0;
  uint32_t ranks = 0;
  std::string root;  // HOST[:PORT]; may be empty on rank 0
};

/// What the command line says, which comes before the launcher.
struct GivenPlace {
  std::optional<uint32_t> rank;
  std::optional<uint32_t> ranks;
  std::string root;
};

/// What a launcher tells its processes.
struct LauncherSources {
  /// An environment variable's value, or nothing.
  std::function<std::string(const char*)> variable;
  /// Called at most once, and only if the variables leave something open.
  std::function<PmixJob()> pmix;
};

/// Throws a usage error if there is no launcher, or if it does not say enough.
Place find_place(const GivenPlace& given, const LauncherSources& sources);

}  // namespace rdmascope::mesh
