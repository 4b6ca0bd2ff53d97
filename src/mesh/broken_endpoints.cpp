#include "mesh/broken_endpoints.h"

#include <utility>

namespace rdmascope::mesh {
namespace {

// Fewer could be broken links, and are too little evidence to name the endpoint.
constexpr size_t kFailuresThatConvince = 3;

}  // namespace

void BrokenEndpoints::note(Flow flow, bool failed) {
  if (host_of_[flow.from] == host_of_[flow.to]) return;
  (failed ? round_has_failure_ : anything_worked_) = true;
  for (const auto& [own, other] : {std::pair(flow.from, flow.to), std::pair(flow.to, flow.from)}) {
    Record& record = endpoints_[own];
    if (!failed) record = {.has_worked = true};
    if (!record.has_worked) record.failed_with.insert(other);
  }
}

void BrokenEndpoints::end_round() {
  if (std::exchange(round_has_failure_, false)) ++failing_rounds_;
}

bool BrokenEndpoints::is_broken(uint32_t endpoint) const {
  std::set<uint32_t> sound_hosts;
  for (const uint32_t partner : endpoints_[endpoint].failed_with) {
    if (endpoints_[partner].has_worked) sound_hosts.insert(host_of_[partner]);
  }
  return sound_hosts.size() >= kFailuresThatConvince;
}

bool BrokenEndpoints::is_bound_to_fail(Flow flow) const {
  if (host_of_[flow.from] == host_of_[flow.to]) return false;
  if (!anything_worked_) return failing_rounds_ >= kFailuresThatConvince;
  return is_broken(flow.from) || is_broken(flow.to);
}

}  // namespace rdmascope::mesh
