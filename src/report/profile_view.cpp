#include "base/text.h"
#include "profile/recording.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

// A step is slow if it took this share of all steps' time.
constexpr double kSlowShare = 0.02;
constexpr size_t kMostSlowSteps = 8;

std::string share_text(std::optional<uint64_t> part, uint64_t whole) {
  if (!part || whole == 0) return "-";
  return fmt::format("{:.0f}%", 100 * static_cast<double>(*part) / static_cast<double>(whole));
}

void add_top_functions(TextTable& table, Row first, const result::ProfiledStep& step) {
  first.push_back(format_count(step.samples));
  if (step.top.empty()) table.add(Row{first[0], "-"} + Row(first.begin() + 1, first.end()));
  for (auto [function, samples] : step.top) {
    if (function.ends_with(profile::kKernelMark))
      function.resize(function.size() - profile::kKernelMark.size());
    table.add(Row{first[0], fmt::format("{:>4} {}", share_text(samples, step.samples), function)} +
              Row(first.begin() + 1, first.end()));
    first = Row(first.size());
  }
}

TextTable profile_table(result::Profile profile) {
  std::ranges::stable_sort(profile.steps, std::greater(), &result::ProfiledStep::time_ns);
  double all = 0;
  for (const result::ProfiledStep& step : profile.steps)
    all += static_cast<double>(step.time_ns.value_or(0));
  profile.steps.resize(std::min(profile.steps.size(), kMostSlowSteps));
  TextTable table({"step", "where its samples fell", "time", "asleep", "preempted", "samples"}, 2);
  for (const result::ProfiledStep& step : profile.steps) {
    const uint64_t time = step.time_ns.value_or(0);
    if (static_cast<double>(time) < kSlowShare * all) continue;
    add_top_functions(table,
                      {step.name, format_time(time), share_text(step.asleep_ns, time),
                       share_text(step.preempted_ns, time)},
                      step);
  }
  if (const auto& workers = profile.workers; workers && workers->samples > 0) {
    table.add_gap();
    add_top_functions(table,
                      {"kernel workers", format_time(workers->samples * profile.period_ns), "", ""},
                      *workers);
  }
  return table;
}

}  // namespace

Blocks profiles_view(Results results) {
  const PointNames names(results);
  Blocks blocks;
  for (const Result& result : results) {
    if (!result.details.profile) continue;
    blocks += Line() + title(join_names({"profile of the slow steps", names.parameters(result)})) +
              profile_table(*result.details.profile);
  }
  return blocks;
}

std::map<std::string, uint64_t> folded_stacks_of(Results results, const std::string& path) {
  std::map<std::string, uint64_t> stacks;
  for (const Result& result : results) {
    if (!result.details.profile || (!path.empty() && parameter_text(result, "profile") != path))
      continue;
    for (const std::string& line : result.details.profile->stacks) {
      const size_t space = std::min(line.rfind(' '), line.size());
      stacks[line.substr(0, space)] += parse_plain<uint32_t>(trim(line.substr(space))).value_or(0);
    }
  }
  return stacks;
}

}  // namespace rdmascope::report
