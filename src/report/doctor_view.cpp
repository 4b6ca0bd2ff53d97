#include "report/doctor_view.h"

#include <fmt/format.h>

#include "base/text.h"

namespace rdmascope::report {
namespace {

constexpr size_t kFindingColumn = 30;

std::string render_doctor_check(const Json& check, const Style& style) {
  const std::string status = printable(check.value("status", ""));
  std::string label = fmt::format("{:<8}", status == "failed" ? "FAILED" : status);
  if (status == "failed") label = style.red(label);
  if (status == "warning") label = style.yellow(label);
  const std::string name =
      (check.value("side", "") == "server" ? "peer: " : "") + check.value("name", "");
  std::string text = fmt::format("{}{:<21} {}\n", label, printable(name),
                                 wrap(printable(check.value("finding", "")), kFindingColumn));
  if (const std::string remedy = check.value("remedy", ""); !remedy.empty() && status != "failed") {
    text += fmt::format("{:{}}{}: {}\n", "", kFindingColumn, status == "ok" ? "if so" : "remedy",
                        printable(remedy));
  }
  return text;
}

}  // namespace

std::string render_doctor(Results results, const Style& style) {
  std::string text;
  for (const result::Result& result : results) {
    for (const Json& check : result.details.value("checks", Json::array())) {
      text += render_doctor_check(check, style);
    }
  }
  return text;
}

}  // namespace rdmascope::report
