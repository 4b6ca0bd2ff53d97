#pragma once

#include "mesh/culprits.h"
#include "mesh/membership.h"
#include "result/result.h"

namespace rdmascope::mesh {

enum class Problem { lost, broken, slow };

/// A culprit in words.
struct Finding {
  Culprit::Kind kind = Culprit::Kind::host;
  Problem problem = Problem::lost;
  std::vector<std::string> names;
  Fault fault;
};

/// The members that never took part, or stopped. Those with one reason stand together.
std::vector<Finding> find_absences(const Membership& membership);
Finding describe_culprit(const Membership& membership, const Culprit& culprit);

/// Lists them in the details. The first few also become errors, or if merely slow, warnings.
void record_findings(const std::vector<Finding>& findings, result::Result& result);

}  // namespace rdmascope::mesh
