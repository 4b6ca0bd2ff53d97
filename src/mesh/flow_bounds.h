#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "mesh/pattern.h"
#include "result/figure.h"

namespace rdmascope::mesh {

/// What --expect asks of every flow.
struct FlowBound {
  std::string text;
  result::Figure figure;
  std::function<bool(double)> is_met_by;
  /// The one of two values that is further toward, or past, the bound.
  std::function<double(double, double)> worse_of;
};

/// The bounds' figures as the root names them to its members, and back. The second throws if
/// they are malformed.
Json figures_to_wire(const std::vector<FlowBound>& bounds);
std::vector<result::Figure> figures_from_wire(const Json& listed);

/// How the flows of one point fare against one bound.
class BoundTally {
 public:
  /// `bound` must outlive it.
  explicit BoundTally(const FlowBound& bound) : bound_(&bound) {}

  /// A flow that did not fail. One without the figure never meets the bound.
  void add(Flow flow, std::optional<double> value);
  /// An entry of `details.expectations`.
  Json to_json() const;

 private:
  const FlowBound* bound_;
  uint64_t flows_ = 0;
  uint64_t unknown_ = 0;
  Json unmet_ = Json::array();
  std::optional<double> worst_;
  Flow worst_flow_;
};

}  // namespace rdmascope::mesh
