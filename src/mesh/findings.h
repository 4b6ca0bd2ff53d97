#pragma once

#include <vector>

#include "mesh/culprits.h"
#include "mesh/membership.h"
#include "mesh/rails.h"
#include "result/result.h"

namespace rdmascope::mesh {

enum class Problem { lost, broken, slow, down, miscabled };

/// A culprit in words.
struct Finding {
  Culprit::Kind kind = Culprit::Kind::host;
  Problem problem = Problem::lost;
  std::vector<std::string> names;
  Fault fault;
  /// A link that is bad only for data from the first name to the second.
  bool is_one_way = false;
};

/// What is wrong without a flow having shown it: absent members, and ports that are down, will not
/// open, are in the wrong switch or have trained slower than their rail. What is only odd becomes a
/// warning of `result`.
std::vector<Finding> find_faults_of_the_setup(const Membership& membership, const Rails& rails,
                                              result::Result& result);

/// Lists those and the culprits in the details. They also become errors, or if merely slow,
/// warnings: one for many that are alike. The result's parameters say which way the data moved.
void record_findings(const Membership& membership, const Rails& rails,
                     const std::vector<Culprit>& culprits, result::Result& result);

}  // namespace rdmascope::mesh
