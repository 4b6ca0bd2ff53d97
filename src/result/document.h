#pragma once

#include "base/error.h"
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

enum class CheckOutcome { pass, fail, undecided, unsupported, skipped, not_run };
constexpr auto names_of(CheckOutcome /*outcome*/) {
  return std::array{"pass", "fail", "undecided", "unsupported", "skipped", "not run"};
}
constexpr CheckOutcome fallback_of(CheckOutcome /*outcome*/) { return CheckOutcome::fail; }

/// Whether a plan's run ran, or how it met one expectation.
struct PlanCheck {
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
struct PlanChecks {
  std::string name;
  Outcome verdict = Outcome::fail;
  std::vector<PlanCheck> checks;
  FIELDS(name, verdict, checks)
};

struct Tool {
  std::string name;
  std::string version = "unknown";
  std::vector<std::string> command;
  std::string started = "unknown";
  std::optional<PlanChecks> plan;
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

// Between results and the JSON of their file.

/// A step as a file has it. Without samples it has only the first four.
struct StepEntry {
  explicit StepEntry(const Step& step = {});

  std::string name;
  Side side;
  uint64_t count;
  uint64_t failed;
  std::optional<uint64_t> span_ns;
  std::optional<Json> sum_ns;  // past 64 bits it is a floating-point number
  std::optional<uint64_t> min_ns;
  std::optional<double> mean_ns;
  std::optional<double> stddev_ns;
  std::optional<uint64_t> p50_ns;
  std::optional<uint64_t> p90_ns;
  std::optional<uint64_t> p99_ns;
  std::optional<uint64_t> p999_ns;
  std::optional<uint64_t> max_ns;
  std::optional<bool> queued;
  std::vector<std::pair<uint64_t, uint64_t>> histogram;
  SPARSE_FIELDS(name, side, count, failed, span_ns, sum_ns, min_ns, mean_ns, stddev_ns, p50_ns,
                p90_ns, p99_ns, p999_ns, max_ns, queued, histogram)
};

Json to_json(const Result& result);
Json to_json(const Document& document);
/// Throws for what is malformed.
Document document_from_json(const Json& file);

/// Reads a file of this or an earlier format. Throws a usage error that names the file, also
/// for one past the limits in docs/results.md.
Document read_document(const std::string& path);

/// Indented, but with each list of numbers on one line, and a final newline.
std::string to_text(const Json& value);

}  // namespace rdmascope::result
