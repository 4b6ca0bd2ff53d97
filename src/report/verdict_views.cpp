#include <fmt/format.h>

#include <map>

#include "base/text.h"
#include "base/units.h"
#include "benchmarks/check/metrics.h"
#include "doctor/check.h"
#include "report/views.h"

// The views of `doctor` and `check`, which pass or fail and measure nothing.
namespace rdmascope::report {
namespace {

constexpr size_t kFindingColumn = 30;

std::string render_doctor_check(const Json& check, const Style& style) {
  using doctor::Verdict;
  static const std::map<std::string, Verdict> kVerdicts{
      {"ok", Verdict::ok}, {"warning", Verdict::warning}, {"failed", Verdict::failed}};
  const std::string status = printable(check.value("status", ""));
  const Verdict verdict = kVerdicts.contains(status) ? kVerdicts.at(status) : Verdict::skipped;
  std::string label = fmt::format("{:<8}", verdict == Verdict::failed ? "FAILED" : status);
  if (verdict == Verdict::failed) label = style.red(label);
  if (verdict == Verdict::warning) label = style.yellow(label);
  const std::string name =
      (check.value("side", "") == "server" ? "peer: " : "") + check.value("name", "");
  std::string text = fmt::format("{}{:<21} {}\n", label, printable(name),
                                 wrap(printable(check.value("finding", "")), kFindingColumn));
  if (const std::string remedy = check.value("remedy", "");
      !remedy.empty() && verdict != Verdict::failed) {
    text += fmt::format("{:{}}{}: {}\n", "", kFindingColumn,
                        verdict == Verdict::ok ? "if so" : "remedy", printable(remedy));
  }
  return text;
}

}  // namespace

std::string render_doctor(Results results, const Style& style) {
  std::string text;
  for (const Result& result : results) {
    for (const Json& check : result.details.value("checks", Json::array())) {
      text += render_doctor_check(check, style);
    }
  }
  return text;
}

std::string render_check(Results results, const Style& style) {
  std::string text;
  for (const Result& result : results) {
    const bool has_passed = result.status == Status::ok;
    text += has_passed ? style.bold("PASS") : style.red("FAIL");
    if (!result.has(kCompleted)) {
      text += ": nothing was checked\n";
      continue;
    }
    text += printable(fmt::format(
        ": {} of {} connections, {} messages of {}, {} corrupt, in {}",
        count_text(result, kCompleted), parameter_text(result, "connections"),
        count_text(result, kMessages), parameter_text(result, "size"),
        count_text(result, benchmarks::check::kCorrupt), format_time(result.elapsed_ns)));
    text += '\n';
  }
  return text;
}

}  // namespace rdmascope::report
