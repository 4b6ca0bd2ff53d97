#pragma once

#include "judge/culprits.h"

namespace rdmascope::judge {

// A screen finds the bad ports of any number of endpoints in a fixed number of rounds.

constexpr uint32_t kScreenRounds = 8;
/// It goes on up to this many while it is undecided, as when half of the ports are bad.
constexpr uint32_t kMostScreenRounds = 16;

/// Plans a screen's rounds, in none of which an endpoint has two flows. The first three give each
/// endpoint a flow in each role, in such a way that any half of a rail has one within itself. The
/// others put each suspect against endpoints that have done well, beside flows among those, which
/// show the noise.
class Screen {
 public:
  Screen(std::vector<std::vector<uint32_t>> rails, Layout layout, double slow_factor);

  /// Empty once the screen is over. `runs` are all that its rounds have given so far.
  std::vector<Flow> next_round(std::span<const Observation> runs);

 private:
  std::vector<Flow> round_of_the_rings() const;
  std::vector<Flow> round_of_the_fastest(std::vector<JudgedFlow> judged) const;
  std::vector<Flow> round_of_suspects(std::span<const JudgedFlow> judged) const;

  std::vector<std::vector<uint32_t>> rings_;
  Layout layout_;
  double slow_factor_;
  uint32_t round_ = 0;
};

/// Who is slow, from all the runs of a screen. It has too few flows of a link to blame one, so a
/// slow flow between two ports that did well with others counts as cleared.
Judgement judge_screen(std::span<const Observation> runs, const Layout& layout, double slow_factor);

}  // namespace rdmascope::judge
