#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace rdmascope::mesh {

enum class Pattern { all_to_all, incast, fan_out, ring, pairs, screen };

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

  uint32_t rounds() const {
    if (pattern_ == Pattern::ring) return 1;
    if (pattern_ == Pattern::pairs) return 2 * tournament_rounds();
    return (endpoints_ - 2) / at_once_ + 1;
  }

  std::vector<Flow> round(uint32_t number) const {
    if (pattern_ == Pattern::pairs) return disjoint_pairs(number);

    const uint64_t first = uint64_t{number} * at_once_ + 1;
    const uint64_t end =
        pattern_ == Pattern::ring ? 2 : std::min<uint64_t>(first + at_once_, endpoints_);
    std::vector<Flow> flows;
    for (auto distance = static_cast<uint32_t>(first); distance < end; ++distance) {
      if (pattern_ == Pattern::incast) {
        flows.push_back({distance, 0});
      } else if (pattern_ == Pattern::fan_out) {
        flows.push_back({0, distance});
      } else {
        for (uint32_t from = 0; from < endpoints_; ++from) {
          flows.push_back({from, (from + distance) % endpoints_});
        }
      }
    }
    return flows;
  }

 private:
  /// The rounds in which every endpoint meets every other once.
  uint32_t tournament_rounds() const { return (endpoints_ - 1) | 1U; }

  // A round-robin tournament, played twice with the roles swapped. The last position is fixed and
  // the others rotate; with an odd number of endpoints it is empty, and its partner has no flow.
  std::vector<Flow> disjoint_pairs(uint32_t number) const {
    const uint32_t turning = tournament_rounds();
    const uint32_t turn = number % turning;
    std::vector<Flow> flows;
    if (turning < endpoints_) flows.push_back({turn, turning});
    for (uint32_t step = 1; step <= turning / 2; ++step) {
      flows.push_back({(turn + step) % turning, (turn + turning - step) % turning});
    }
    if (number >= turning) {
      for (Flow& flow : flows) std::swap(flow.from, flow.to);
    }
    return flows;
  }

  Pattern pattern_;
  uint32_t endpoints_;
  uint32_t at_once_;
};

/// The same pattern within each rail, with all rails at once.
class RailRounds {
 public:
  /// Each rail lists two endpoints or more. The pattern is not the screen, which has no fixed plan.
  RailRounds(Pattern pattern, std::vector<std::vector<uint32_t>> rails, uint32_t at_once)
      : pattern_(pattern), rails_(std::move(rails)), at_once_(at_once) {}

  uint32_t rounds() const {
    uint32_t most = 0;
    for (const auto& rail : rails_) most = std::max(most, within(rail).rounds());
    return most;
  }

  bool flows_share_ends() const { return pattern_ != Pattern::pairs; }

  std::vector<Flow> round(uint32_t number) const {
    std::vector<Flow> flows;
    for (const auto& rail : rails_) {
      if (number >= within(rail).rounds()) continue;
      for (const auto [from, to] : within(rail).round(number))
        flows.push_back({rail[from], rail[to]});
    }
    return flows;
  }

 private:
  PatternRounds within(std::span<const uint32_t> rail) const {
    return {pattern_, static_cast<uint32_t>(rail.size()), at_once_};
  }

  Pattern pattern_;
  std::vector<std::vector<uint32_t>> rails_;
  uint32_t at_once_;
};

}  // namespace rdmascope::mesh
