#pragma once

#include "judge/judgement.h"

namespace rdmascope::judge {

/// What a run, or a case, shows of one symptom.
struct Sign {
  enum class State {
    none,
    clear,   // so good that nothing on its way can be bad
    good,    //
    unsure,  // bad, but other flows may be why
    bad,
  };
  State state = State::none;
  double value = 0;
  bool is_capped = false;
  /// It shared a link with enough others to be this slow, so it speaks against no link.
  bool has_collided = false;

  bool is_bad() const { return state >= State::unsure; }
  bool is_good() const { return state == State::clear || state == State::good; }
};
/// A suspect, with the cases that it is to explain.
struct Charge {
  uint32_t suspect = 0;
  /// All its flows are bad. Otherwise it only holds the fault somewhere.
  bool is_whole = false;
  std::vector<uint32_t> bad;
  size_t cases = 0;
  bool is_proven = false;
};

/// What all the cases show of the symptom at hand.
class Signs {
 public:
  Signs(const Evidence& its_evidence, std::span<const Reading> its_readings)
      : evidence(its_evidence),
        readings(its_readings),
        cases(evidence),
        is_explained(cases.all.size()) {}

  /// Opens all cases. Those that are explained show nothing.
  void turn_to(Symptom next);

  const Sign& operator[](uint32_t one) const { return signs_[one]; }
  Sign of_run(uint32_t run) const;
  /// Whether it is explained or not.
  Sign of_case(const Case& one) const;
  bool any(bool (Sign::*is)() const) const { return std::ranges::any_of(signs_, is); }

  const Suspect& suspect_of(const Charge& charge) const { return cases.suspects[charge.suspect]; }
  const Observation& last_run(uint32_t one) const {
    return evidence.runs[cases.all[one].runs.back()];
  }
  size_t tries_of(uint32_t one) const;
  size_t failures_of(uint32_t one) const;
  /// Of a suspect that holds ports.
  bool holds(const Suspect& suspect, uint32_t endpoint) const;

  const Evidence& evidence;
  const std::span<const Reading> readings;
  const Cases cases;
  Symptom symptom = Symptom::failure;
  /// By case: a culprit of any symptom has it, and no charge of this one has.
  std::vector<bool> is_explained;
  std::vector<bool> is_open;
  /// By role, the client first, and endpoint.
  std::array<std::vector<bool>, 2> has_good_flow;
  /// The share of bad flows between such ports.
  double bad_share = 0;

 private:
  std::vector<Sign> signs_;
};

/// The suspect that explains the most open cases, and then the same for those that are left.
std::vector<Charge> bring_charges(Signs& signs, bool are_whole);
/// Without the flows that may only have collided, if it has others.
Charge surest_of(const Signs& signs, Charge charge);
/// The links that a charge cannot be told from, its own included.
std::vector<fabric::Link> links_like(const Signs& signs, const Charge& charge);
/// Sets `is_proven` of those that noise does not explain.
void weigh(const Signs& signs, std::vector<Charge>& charges);

}  // namespace rdmascope::judge
