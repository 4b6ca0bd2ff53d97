#pragma once

#include "host/facts.h"
#include "result/result.h"

namespace rdmascope::result {

// A result file, as docs/result.schema.json describes it.

constexpr int kFormat = 1;

enum class Outcome { pass, fail, undecided, unsupported, interrupted };
constexpr auto names_of(Outcome /*outcome*/) {
  return std::array{"pass", "fail", "undecided", "unsupported", "interrupted"};
}
constexpr Outcome fallback_of(Outcome /*outcome*/) { return Outcome::fail; }

/// What a whole run comes to. The exit code and every output show it.
struct Verdict {
  Outcome outcome = Outcome::fail;
  std::vector<std::string> reasons;
  FIELDS(outcome, reasons)
};

enum class CheckOutcome { pass, fail, unsupported, skipped, not_run };
constexpr auto names_of(CheckOutcome /*outcome*/) {
  return std::array{"pass", "fail", "unsupported", "skipped", "not run"};
}
constexpr CheckOutcome fallback_of(CheckOutcome /*outcome*/) { return CheckOutcome::fail; }

/// Whether a plan's run ran, or how it met one expectation.
struct Check {
  std::string run;
  std::string check;
  CheckOutcome outcome = CheckOutcome::fail;
  std::optional<uint64_t> measured;
  std::optional<uint64_t> wanted;
  std::optional<std::string> metric;
  std::optional<double> worst;
  std::optional<std::string> at;
  std::optional<std::string> reason;
  std::optional<std::string> warning;
  FIELDS(run, check, outcome, measured, wanted, metric, worst, at, reason, warning)

  bool is_met() const { return outcome == CheckOutcome::pass || outcome == CheckOutcome::skipped; }
};

/// Those of a plan, or of --expect.
struct Checks {
  std::string name;
  Outcome verdict = Outcome::fail;
  std::vector<Check> checks;
  FIELDS(name, verdict, checks)
};

struct Tool {
  std::string name;
  std::string version = "unknown";
  std::vector<std::string> command;
  std::string started = "unknown";
  std::optional<Checks> plan;
  FIELDS(name, version, command, started, plan)
};

struct Document {
  Tool tool;
  /// Only a file of release 0.1 has none.
  std::optional<Verdict> verdict;
  std::vector<host::Facts> hosts;
  std::vector<Result> results;
  /// Its file was written while the run lasted.
  bool unfinished = false;
  FIELDS(tool, verdict, hosts, unfinished)

  /// Adds a host's facts, or updates those of the same role, name and device.
  void record_host(const host::Facts& host);
};

/// An empty one, stamped with this version and the time.
Document start_document(const std::vector<std::string>& command_line);

}  // namespace rdmascope::result
