#pragma once

#include "fabric.h"
#include "result/mesh.h"

namespace fabrics {

/// What a mesh has made of a fabric.
struct Answer {
  std::vector<rdmascope::result::Finding> culprits;
  bool has_passed = false;
  uint64_t rounds = 0;
};

/// On the lab's hosts, the commands that build it. They leave the mesh's options in `options`.
std::string lab_script(const Fabric& fabric);
/// Screens it with the product's own planner and judge.
Answer simulate(const Fabric& fabric);

struct Score {
  /// Prints the fabric and its culprits unless they are just the planted parts.
  void add(const Fabric& fabric, const Answer& answer, bool prints_all);

  uint64_t fabrics = 0;
  uint64_t with_faults = 0;
  uint64_t faults_passed = 0;
  uint64_t sound_part_blamed = 0;
  uint64_t exact = 0;
  uint64_t most_rounds = 0;
  uint64_t most_ports = 0;
  FIELDS(fabrics, with_faults, faults_passed, sound_part_blamed, exact, most_rounds, most_ports)
};

}  // namespace fabrics
