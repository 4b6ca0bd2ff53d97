#pragma once

#include "ports/rails.h"
#include "result/mesh.h"

namespace rdmascope {

using result::Pattern;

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

/// Finds the flows that are bound to fail, since each would cost its round a whole timeout.
/// Only flows between hosts count: those inside one never touch the fabric.
class BrokenEndpoints {
 public:
  /// `host_of` must outlive it.
  explicit BrokenEndpoints(std::span<const uint32_t> host_of)
      : host_of_(host_of), endpoints_(host_of_.size()) {}

  void note(Flow flow, bool failed) {
    if (host_of_[flow.from] == host_of_[flow.to]) return;
    (failed ? round_has_failure_ : anything_worked_) = true;
    for (const auto& [own, other] :
         {std::pair(flow.from, flow.to), std::pair(flow.to, flow.from)}) {
      Record& record = endpoints_[own];
      if (!failed) record = {.has_worked = true};
      if (!record.has_worked) record.failed_with.insert(other);
    }
  }

  void end_round() {
    if (std::exchange(round_has_failure_, false)) ++failing_rounds_;
  }

  /// One of its ends has only ever failed, and with several hosts that work; or nothing has worked
  /// for several rounds.
  bool is_bound_to_fail(Flow flow) const {
    if (host_of_[flow.from] == host_of_[flow.to]) return false;
    if (!anything_worked_) return failing_rounds_ >= kFailuresThatConvince;
    return is_broken(flow.from) || is_broken(flow.to);
  }

 private:
  // Fewer could be broken links, and are too little evidence to name the endpoint.
  static constexpr size_t kFailuresThatConvince = 3;

  struct Record {
    bool has_worked = false;
    std::set<uint32_t> failed_with;
  };

  bool is_broken(uint32_t endpoint) const {
    std::set<uint32_t> sound_hosts;
    for (const uint32_t partner : endpoints_[endpoint].failed_with) {
      if (endpoints_[partner].has_worked) sound_hosts.insert(host_of_[partner]);
    }
    return sound_hosts.size() >= kFailuresThatConvince;
  }

  std::span<const uint32_t> host_of_;
  std::vector<Record> endpoints_;
  bool anything_worked_ = false;
  bool round_has_failure_ = false;
  uint32_t failing_rounds_ = 0;
};

}  // namespace rdmascope
