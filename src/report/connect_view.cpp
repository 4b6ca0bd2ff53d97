#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "benchmarks/connect/metrics.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

using benchmarks::connect::kConnectionsPerSecond;
using benchmarks::connect::kFullConnect;

std::string connect_title(const Result& result) {
  const Json& parameters = result.parameters;
  const auto text = [&](const char* key) { return parameter_text(result, key); };
  std::vector<std::string> parts;
  if (parameters.contains("connections"))
    parts.push_back(format_count(parameters.at("connections"), "connection"));
  if (text("transport") == "tcp") {
    parts.emplace_back("TCP");
  } else if (text("qp") == "mimic") {
    parts.push_back("QPs mimicked by " + text("mimic_delay_ns"));
  } else {
    parts.emplace_back(text("qp") == "none" ? "no QPs" : "real QPs");
  }
  if (is_phased(result)) parts.emplace_back("phased");
  if (parameters.contains("window")) parts.push_back(text("window") + " in flight");
  if (parameters.contains("rate"))
    parts.push_back(fmt::format("{} a second ({})", text("rate"), text("arrivals")));
  if (parameters.contains("duration_ns")) parts.push_back("for " + text("duration_ns"));
  if (parameters.value("standing", 0) > 0) parts.push_back(text("standing") + " standing");
  parts.push_back(format_count(parameters.value("threads", 1U), "thread"));
  parts.push_back(text("warmup") + " to warm up");
  return printable(fmt::format("connect: {}", fmt::join(parts, ", ")));
}

std::string connect_outcome(const Result& result) {
  const auto completed = result.count(kCompleted);
  const auto failed = result.count(kFailed);
  std::string text = format_count(completed) + " established";
  if (failed > 0) text += " and " + format_count(failed) + " failed";
  if (completed > 0 && result.has(kConnectionsPerSecond)) {
    text += fmt::format(" in {}: {} connections/s", format_time(result.elapsed_ns),
                        format_number(per_second(completed, result.elapsed_ns)));
    if (!result.parameters.contains("rate"))
      text += ", one every " + format_time(result.elapsed_ns / completed);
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

std::string render_connect_steps(const Result& result, const Style& style) {
  double share = 0;
  const Step* dominant = dominant_step(result, share);
  const bool has_failures =
      std::ranges::any_of(result.steps, [](const Step& step) { return step.failed > 0; });
  const bool is_queued = is_phased(result) && result.parameters.value("connections", 0) > 1;
  const auto headings = [&](Side side) {
    return TextTable::Row{std::string(name_of(side))} + distribution_headings() +
           TextTable::Row{"span", has_failures ? "failed" : ""};
  };
  Side side = result.steps.front().side;
  TextTable table(headings(side));
  for (const Step& step : result.steps) {
    if (step.side != side) {
      table.add_gap();
      table.add_heading(headings(side = step.side));
    }
    const DeclaredStep role = benchmarks::connect::kDeclared.step(step.name, step.side);
    const std::string name =
        (role.is_enclosed ? "  " : "") + step.name + (is_queued && role.awaits_event ? " *" : "");
    table.add(TextTable::Row{name} + distribution_cells(step.samples) +
                  TextTable::Row{step.samples.count > 0 ? format_time(step.span_ns) : "-",
                                 step.failed > 0 ? format_count(step.failed) : ""},
              &step == dominant);
  }
  std::string text = table.render(style) + '\n';
  if (dominant != nullptr)
    text += fmt::format("{} dominates: {:.0f}% of the set-up time.\n", printable(dominant->name),
                        share * 100);
  if (is_queued) {
    text +=
        "* Includes the wait behind the other connections, so it is not one connection's cost: for "
        "that, use\n  --window 1.\n";
  }
  if (result.parameters.contains("rate"))
    text +=
        "full_connect counts from when a connection was due; start_delay is the part before its "
        "first call.\n";
  if (result.steps.front().samples.count < 1000)
    text += "A percentile shows - where there are too few samples for it.\n";
  return text;
}

std::string render_rate_curve(const Result& result, const Style& style) {
  std::vector<Json> curve = result.details.at("curve");
  std::ranges::sort(curve, {}, [](const Json& point) { return point.value("rate", uint64_t{0}); });
  TextTable table(
      {"offered/s", "achieved/s", "p50", "p99", "max", "failed", parameter_text(result, "limit")},
      0);
  for (const Json& point : curve) {
    const auto time = [&](const char* key) {
      return point.contains(key) ? format_time(point.value(key, 0.0)) : "-";
    };
    const char* breach =
        point.value("backlog_growth_ns", 0.0) > 0 ? "breaks: a backlog grows" : "breaks";
    table.add({format_count(point.value("rate", uint64_t{0})),
               point.contains("connections_per_second")
                   ? format_number(point.value("connections_per_second", 0.0))
                   : "-",
               time("p50_ns"), time("p99_ns"), time("max_ns"),
               format_count(point.value("failed", uint64_t{0})),
               point.value("holds", false) ? "holds" : breach});
  }
  const auto highest = result.count(benchmarks::connect::kHighestRatePerSecond);
  if (highest == 0) return table.render(style);
  return fmt::format("{}\n{} {} connections/s. At that rate:\n", table.render(style),
                     result.status == Status::ok
                         ? "The highest rate that holds is"
                         : "The search was cut short. The last rate that held is",
                     format_count(highest));
}

std::string render_one_connect(const Result& result, const Style& style) {
  if (result.steps.empty() && !result.details.contains("curve")) return "";
  std::string text = style.bold(wrap(connect_title(result), 0)) + '\n';
  if (result.details.contains("curve")) text += '\n' + render_rate_curve(result, style);
  if (!result.steps.empty())
    text += connect_outcome(result) + "\n\n" + render_connect_steps(result, style);
  if (const Json trace = result.details.value("trace", Json::object()); !trace.empty()) {
    text += fmt::format("The trace has {}; the two clocks are aligned within {}.\n",
                        format_count(trace.value("connections", 0U), "connection"),
                        format_time(trace.value("clock_uncertainty_ns", 0.0)));
  }
  return text;
}

std::string render_connect_points(Results results, const Style& style) {
  std::vector<std::string> keys = varying_parameters(results);
  if (keys.size() > 1) std::erase(keys, "batch");
  TextTable table(keys + TextTable::Row{"run", "established", "failed", "elapsed", "connections/s",
                                        "p50", "p99"},
                  0);
  for (const Result& result : results) {
    const Step* whole = result.find_step(kFullConnect.name);
    const Step step = whole == nullptr ? Step() : *whole;
    const TextTable::Row cells = distribution_cells(step.samples);
    const bool has_rate = step.samples.count > 0 && result.has(kConnectionsPerSecond);
    const std::string mark = step.samples.count > 0 && is_phased(result) ? " *" : "";
    table.add(parameter_cells(result, keys) +
              TextTable::Row{
                  format_count(result.repetition + 1), cells[0], format_count(step.failed),
                  has_rate ? format_time(result.elapsed_ns) : "-",
                  has_rate ? format_number(per_second(step.samples.count, result.elapsed_ns)) : "-",
                  cells[2] + mark, cells[4] + mark,
                  result.status == Status::ok ? "" : std::string(name_of(result.status))});
  }
  std::string text = style.bold("connect: every run, with the percentiles of full_connect") + '\n' +
                     table.render(style);
  if (std::ranges::any_of(results, is_phased))
    text += "* Includes the wait behind the other connections.\n";
  return text;
}

}  // namespace

bool is_phased(const Result& result) {
  const Json& parameters = result.parameters;
  return !parameters.contains("window") && !parameters.contains("rate") &&
         !parameters.contains("duration_ns");
}

std::string render_connect(Results results, const Style& style) {
  std::string last = render_one_connect(results.back(), style);
  if (results.size() == 1) return last;
  return render_connect_points(results, style) +
         (last.empty() ? "" : "\nThe last run, step by step:\n" + last);
}

}  // namespace rdmascope::report
