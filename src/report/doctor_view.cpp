#include <fmt/format.h>

#include <map>

#include "base/text.h"
#include "doctor/check.h"
#include "report/views.h"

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

}  // namespace rdmascope::report
