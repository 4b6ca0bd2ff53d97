#include <fmt/format.h>

#include <map>

#include "base/text.h"
#include "base/units.h"
#include "profile/recording.h"
#include "report/formats.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

// A step is slow if it took this share of all steps' time.
constexpr double kSlowShare = 0.02;
constexpr size_t kMostSlowSteps = 8;

std::string share_text(double part, double whole) {
  return whole > 0 ? fmt::format("{:.0f}%", 100 * part / whole) : "-";
}

void add_top_functions(TextTable& table, TextTable::Row first, const Json& entry) {
  const double samples = entry.value("samples", 0.0);
  first.push_back(format_count(entry.value("samples", uint64_t{0})));
  const Json top = entry.value("top", Json::array());
  for (size_t rank = 0; rank < std::max<size_t>(top.size(), 1); ++rank) {
    std::string function = top.empty() ? "-" : top[rank].value("function", "");
    if (function.ends_with(profile::kKernelMark))
      function.resize(function.size() - profile::kKernelMark.size());
    if (!top.empty())
      function =
          fmt::format("{:>4} {}", share_text(top[rank].value("samples", 0.0), samples), function);
    table.add(TextTable::Row{first[0], function} + TextTable::Row(first.begin() + 1, first.end()));
    first = TextTable::Row(first.size());
  }
}

std::string render_one_profile(const Json& profile, const Style& style) {
  std::vector<Json> steps = profile.value("steps", std::vector<Json>());
  const auto time_of = [](const Json& step) { return step.value("time_ns", 0.0); };
  std::ranges::stable_sort(steps, std::greater(), time_of);
  double all = 0;
  for (const Json& step : steps) all += time_of(step);
  steps.resize(std::min(steps.size(), kMostSlowSteps));
  TextTable table({"step", "where its samples fell", "time", "asleep", "preempted", "samples"}, 2);
  for (const Json& step : steps) {
    const double time = time_of(step);
    const auto share = [&](const char* key) {
      return step.contains(key) ? share_text(step.value(key, 0.0), time) : "-";
    };
    if (time >= kSlowShare * all)
      add_top_functions(
          table,
          {step.value("name", ""), format_time(time), share("asleep_ns"), share("preempted_ns")},
          step);
  }
  const Json workers = profile.value("workers", Json::object());
  if (const double samples = workers.value("samples", 0.0); samples > 0) {
    table.add_gap();
    add_top_functions(
        table, {"kernel workers", format_time(samples * profile.value("period_ns", 0.0)), "", ""},
        workers);
  }
  return table.render(style);
}

}  // namespace

std::string render_profiles(Results results, const Style& style) {
  const PointNames names(results);
  std::string text;
  for (const Result& result : results) {
    if (!result.details.contains("profile")) continue;
    text += '\n' +
            style.bold(
                paragraph(join_names({"profile of the slow steps", names.parameters(result)}), 0)) +
            render_one_profile(result.details["profile"], style);
  }
  return text;
}

std::map<std::string, uint64_t> folded_stacks_of(Results results, const std::string& path) {
  std::map<std::string, uint64_t> stacks;
  for (const Result& result : results) {
    if (!result.details.contains("profile") ||
        (!path.empty() && result.parameters.value("profile", "") != path))
      continue;
    for (const std::string line : result.details["profile"].value("stacks", Json::array())) {
      const size_t space = std::min(line.rfind(' '), line.size());
      stacks[line.substr(0, space)] += parse_plain<uint32_t>(trim(line.substr(space))).value_or(0);
    }
  }
  return stacks;
}

}  // namespace rdmascope::report
