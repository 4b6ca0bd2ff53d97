#pragma once

#include "hosts/membership.h"
#include "judge/judgement.h"
#include "ports/rails.h"
#include "result/figure.h"

namespace rdmascope::judge {

// Culprits in words.

using result::Finding;
using result::Part;
using result::Problem;

/// What is wrong without a flow having shown it: absent members, and ports that are idle, will not
/// open, are in the wrong switch or have trained slower than their rail. What is only odd becomes a
/// warning of `result`.
std::vector<Finding> find_faults_of_the_setup(const Membership& membership, const Rails& rails,
                                              result::Result& result);

/// Lists those and the judgement's culprits in a mesh's result. They also become errors, or if
/// their flows worked, warnings: one for many that are alike. `is_suspect`, unless it is empty,
/// says by endpoint whose flows are on trial.
void name_in_mesh(const Membership& membership, const Rails& rails, const Evidence& evidence,
                  const Judgement& judgement, const std::vector<bool>& is_suspect,
                  result::Result& result);

/// Adds to an examination the ports whose counters have moved while they were `watched`, and a loss
/// that is everywhere, and so has no culprit.
void name_by_probes_and_counters(const Membership& membership,
                                 const std::map<uint32_t, agent::EventCounts>& events,
                                 Duration watched, result::Result& result);

/// The same for a total of ports, each of which ran the flow from endpoint 2i to 2i + 1. A port
/// that is slow only beside the others gets a warning, as does an odd line rate.
void name_among_ports(const Judgement& judgement, const result::Figure& figure,
                      result::Result& total);

}  // namespace rdmascope::judge
