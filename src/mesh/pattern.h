#pragma once

#include <cstdint>
#include <vector>

namespace rdmascope::mesh {

enum class Pattern { all_to_all, incast, fan_out, ring, pairs };

/// One run of the benchmark, from the endpoint that is its client to the one that serves it.
struct Flow {
  uint32_t from = 0;
  uint32_t to = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): it misreads the comparison with 0 that this implies
  auto operator<=>(const Flow&) const = default;
};

/// A pattern as rounds of flows that run together. Rounds are computed when asked for, since
/// 10,000 endpoints have 10^8 pairs.
class PatternRounds {
 public:
  /// Needs two endpoints or more. In no round is an endpoint the client of more than `at_once`
  /// flows, or the server of more. Endpoint 0 is the hub of incast and fan-out.
  PatternRounds(Pattern pattern, uint32_t endpoints, uint32_t at_once)
      : pattern_(pattern), endpoints_(endpoints), at_once_(at_once) {}

  uint32_t rounds() const;
  std::vector<Flow> round(uint32_t number) const;

 private:
  /// The rounds in which every endpoint meets every other once.
  uint32_t tournament_rounds() const { return (endpoints_ - 1) | 1U; }
  std::vector<Flow> disjoint_pairs(uint32_t number) const;

  Pattern pattern_;
  uint32_t endpoints_;
  uint32_t at_once_;
};

}  // namespace rdmascope::mesh
