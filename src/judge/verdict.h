#pragma once

#include <csignal>

#include "catalog/naming.h"
#include "judge/expectation.h"

namespace rdmascope::judge {

// The one verdict of a run, and the exit code that goes with it.

/// What one run of a plan, or a command, was to give.
struct RunTerms {
  std::string name;
  size_t results = 0;
  /// What the device lacks is skipped, and no failure.
  bool may_skip = false;
  bool has_two_ends = false;
  std::span<const Expectation> expectations;
};

/// Judges runs one by one, and then the whole.
class Checklist {
 public:
  /// `results` are all that the run gave: none if the plan ended before it.
  void add(const RunTerms& terms, Results results);
  /// Gives the document its verdict, and under a `plan_name` these checks too.
  void conclude(result::Document& document, bool is_interrupted,
                const std::string& plan_name = "") const;

 private:
  std::vector<result::PlanCheck> checks_;
  bool measured_any_ = false;
  bool wanted_two_ends_ = false;
  bool measured_two_ends_ = false;
};

/// For what has failed outside the results of a document that is judged.
void add_failure(result::Document& document, const std::string& reason);

/// For a document whose terms are not at hand: a stand-in's, one whose run has not ended, or a file
/// of release 0.1, where `may_skip` is the likelier.
void judge_as_it_stands(result::Document& document, bool is_interrupted, bool may_skip);

/// Too few repetitions, or a regression that was disturbed, leave it undecided. With `is_strict` so
/// does an open question about a main figure.
result::Verdict verdict_of(const result::Comparison& comparison, bool is_strict);

int exit_code_of(result::Outcome outcome, const Interrupt& interrupt);
/// That of its verdict, unless the command line turned out to be wrong.
int exit_code_of(const result::Document& document, const Interrupt& interrupt);
/// For a fault outside any result.
int exit_code_of(const Fault& fault, const Interrupt& interrupt);

}  // namespace rdmascope::judge
