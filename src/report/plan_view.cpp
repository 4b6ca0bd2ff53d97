#include "report/plan_view.h"

#include <fmt/format.h>

#include <cctype>

#include "base/text.h"
#include "base/units.h"
#include "report/naming.h"

namespace rdmascope::report {
namespace {

std::string what_was_found(const Json& check) {
  if (check.contains("worst")) return figure_text(check.value("metric", ""), check["worst"]);
  if (!check.contains("wanted")) return "";
  return fmt::format("{} of {}", check.value("measured", 0), check.value("wanted", 0));
}

std::string shouted(std::string word) {
  for (char& letter : word) {
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  }
  return word;
}

}  // namespace

std::string render_plan(const result::Document& document, const Style& style) {
  const Json plan = document.tool.value("plan", Json::object());
  if (plan.empty()) return "";
  TextTable table({"run", "check", "outcome", "worst", "at"}, 5);
  std::string reasons;
  std::map<std::string, size_t> counts;
  for (const Json& check : plan.value("checks", Json::array())) {
    const std::string run = check.value("run", "");
    const std::string outcome = check.value("outcome", "");
    const bool is_bad = outcome != "pass" && outcome != "skipped";
    const bool has_reason = check.contains("reason");
    ++counts[outcome];
    table.add({run, check.value("check", ""), is_bad ? shouted(outcome) : outcome,
               what_was_found(check), has_reason ? "" : check.value("at", "")},
              is_bad);
    if (!has_reason) continue;
    const std::string where = join_names({run, check.value("at", "")});
    reasons += wrap(printable(fmt::format("{}: {}", where, check.value("reason", ""))), 2) + '\n';
  }
  std::vector<std::string> tally;
  tally.reserve(counts.size());
  for (const auto& [outcome, count] : counts) tally.push_back(fmt::format("{} {}", count, outcome));
  const std::string verdict = shouted(plan.value("verdict", ""));
  const std::string line =
      printable(fmt::format("{}: {} ({})", verdict, plan.value("name", ""), join_names(tally)));
  return table.render(style) + reasons + '\n' +
         (verdict == "PASS" ? style.bold(line) : style.red(line)) + '\n';
}

}  // namespace rdmascope::report
