#include "base/text.h"
#include "benchmarks/connect/connect.h"
#include "catalog/schemas.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

using benchmarks::connect::kConnectionsPerSecond;
using benchmarks::connect::kFullConnect;

std::string connect_title(const Result& result) {
  const auto text = [&](const char* key) { return parameter_text(result, key); };
  Row parts;
  const auto add = [&](const char* key, std::string_view before, std::string_view after) {
    if (!text(key).empty()) parts.push_back(fmt::format("{}{}{}", before, text(key), after));
  };
  add("connections", "", text("connections") == "1" ? " connection" : " connections");
  if (text("transport") == "tcp") {
    parts.emplace_back("TCP");
  } else if (text("qp") == "mimic") {
    parts.push_back("QPs mimicked by " + text("mimic_delay_ns"));
  } else {
    parts.emplace_back(text("qp") == "none" ? "no QPs" : "real QPs");
  }
  if (is_phased(result)) parts.emplace_back("phased");
  add("window", "", " in flight");
  add("rate", "", " a second (" + text("arrivals") + ")");
  add("duration_ns", "for ", "");
  if (text("standing") != "0") add("standing", "", " standing");
  add("threads", "", text("threads") == "1" ? " thread" : " threads");
  add("warmup", "", " to warm up");
  return "connect: " + join_names(parts);
}

bool is_paced(const Result& result) { return !parameter_text(result, "rate").empty(); }

std::string connect_outcome(const Result& result) {
  const auto completed = result.count(kCompleted);
  const auto failed = result.count(kFailed);
  std::string text = format_count(completed) + " established";
  if (failed > 0) text += " and " + format_count(failed) + " failed";
  if (completed > 0 && result.has(kConnectionsPerSecond)) {
    text += fmt::format(" in {}: {} connections/s", format_time(result.elapsed_ns),
                        format_number(per_second(completed, result.elapsed_ns)));
    if (!is_paced(result)) text += ", one every " + format_time(result.elapsed_ns / completed);
  }
  return result.status == Status::ok ? text : fmt::format("{} ({})", text, name_of(result.status));
}

// Phases follow each other, so their spans add up to the run. Otherwise the sums add up.
const Step* dominant_step(const Result& result, double& share) {
  const auto weight = [&](const Step& step) {
    return is_phased(result) ? static_cast<double>(step.span_ns)
                             : static_cast<double>(step.samples.sum);
  };
  const Step* whole = result.find_step(kFullConnect.name);
  const Step* heaviest = nullptr;
  for (const Step& step : result.steps) {
    const DeclaredStep role = benchmarks::connect::kDeclared.step(step.name, step.side);
    if (step.side != Side::client || &step == whole || role.is_enclosed || role.tears_down)
      continue;
    if (heaviest == nullptr || weight(step) > weight(*heaviest)) heaviest = &step;
  }
  if (whole == nullptr || heaviest == nullptr || weight(*whole) == 0 || whole->failed > 0 ||
      result.status != Status::ok)
    return nullptr;
  share = weight(*heaviest) / weight(*whole);
  return heaviest;
}

Blocks connect_steps_view(const Result& result) {
  double share = 0;
  const Step* dominant = dominant_step(result, share);
  const bool has_failures =
      std::ranges::any_of(result.steps, [](const Step& step) { return step.failed > 0; });
  const bool is_queued = std::ranges::any_of(result.steps, &Step::is_queued);
  const auto headings = [&](Side side) {
    return Row{std::string(name_of(side))} + distribution_headings() +
           Row{"span", has_failures ? "failed" : ""};
  };
  Side side = result.steps.front().side;
  TextTable table(headings(side));
  for (const Step& step : result.steps) {
    if (step.side != side) {
      table.add_gap();
      table.add_heading(headings(side = step.side));
    }
    const DeclaredStep role = benchmarks::connect::kDeclared.step(step.name, step.side);
    const std::string name = (role.is_enclosed ? "  " : "") + step_label(step);
    table.add(Row{name} + distribution_cells(step.samples) +
                  Row{step.samples.count > 0 ? format_time(step.span_ns) : "-",
                      step.failed > 0 ? format_count(step.failed) : ""},
              &step == dominant);
  }
  Blocks blocks = table + Line();
  if (dominant != nullptr)
    blocks +=
        Line{fmt::format("{} dominates: {:.0f}% of the set-up time.", dominant->name, share * 100)};
  if (is_queued) {
    blocks +=
        Line{
            "* Includes the wait behind the other connections, so it is not one connection's cost: "
            "for that, use"} +
        Line{"  --window 1."};
  }
  if (is_paced(result)) {
    blocks += Line{
        "full_connect counts from when a connection was due; start_delay is the part before "
        "its first call."};
  }
  if (result.steps.front().samples.count < 1000)
    blocks += Line{"A percentile shows - where there are too few samples for it."};
  return blocks;
}

Blocks rate_curve_view(const Result& result) {
  std::vector<result::RateTrial> curve = result.details.curve;
  std::ranges::sort(curve, {}, &result::RateTrial::rate);
  TextTable table(
      {"offered/s", "achieved/s", "p50", "p99", "max", "failed", parameter_text(result, "limit")},
      0);
  for (const result::RateTrial& trial : curve) {
    const char* breach = trial.backlog_growth_ns > 0U ? "breaks: a backlog grows" : "breaks";
    table.add({format_count(trial.rate),
               trial.connections_per_second ? format_number(*trial.connections_per_second) : "-",
               time_text(trial.p50_ns), time_text(trial.p99_ns), time_text(trial.max_ns),
               format_count(trial.failed), trial.holds ? "holds" : breach});
  }
  const auto highest = result.count(benchmarks::connect::kHighestRatePerSecond);
  if (highest == 0) return table;
  return table + Line() +
         Line{fmt::format("{} {} connections/s. At that rate:",
                          result.status == Status::ok
                              ? "The highest rate that holds is"
                              : "The search was cut short. The last rate that held is",
                          format_count(highest))};
}

Blocks one_connect_view(const Result& result) {
  if (result.steps.empty() && result.details.curve.empty()) return {};
  Blocks blocks = title(connect_title(result));
  if (!result.details.curve.empty()) blocks += Line() + rate_curve_view(result);
  if (!result.steps.empty())
    blocks += Line{connect_outcome(result)} + Line() + connect_steps_view(result);
  if (const auto& trace = result.details.trace) {
    blocks += Line{fmt::format("The trace has {}; the two clocks are aligned within {}.",
                               format_count(trace->connections, "connection"),
                               format_time(trace->clock_uncertainty_ns))};
  }
  return blocks;
}

Blocks connect_points_view(Results results) {
  std::vector<std::string> keys = varying_parameters(results);
  if (keys.size() > 1) std::erase(keys, "batch");
  TextTable table(
      keys + Row{"run", "established", "failed", "elapsed", "connections/s", "p50", "p99"}, 0);
  for (const Result& result : results) {
    const Step* whole = result.find_step(kFullConnect.name);
    const Step step = whole == nullptr ? Step() : *whole;
    const Row cells = distribution_cells(step.samples);
    const bool has_rate = step.samples.count > 0 && result.has(kConnectionsPerSecond);
    const std::string mark = step.samples.count > 0 && is_phased(result) ? " *" : "";
    table.add(parameter_cells(result, keys) +
              Row{format_count(result.repetition + 1), cells[0], format_count(step.failed),
                  has_rate ? format_time(result.elapsed_ns) : "-",
                  has_rate ? format_number(per_second(step.samples.count, result.elapsed_ns)) : "-",
                  cells[2] + mark, cells[4] + mark,
                  result.status == Status::ok ? "" : std::string(name_of(result.status))});
  }
  Blocks blocks = title("connect: every run, with the percentiles of full_connect") + table;
  if (std::ranges::any_of(results, is_phased))
    blocks += Line{"* Includes the wait behind the other connections."};
  return blocks;
}

}  // namespace

Blocks connect_view(Results results) {
  Blocks last = one_connect_view(results.back());
  if (results.size() == 1) return last;
  return connect_points_view(results) +
         (last.empty() ? last : Line() + Line{"The last run, step by step:"} + last);
}

}  // namespace rdmascope::report
