#include "report/views.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "benchmarks/bandwidth.h"
#include "benchmarks/check.h"
#include "benchmarks/connect/connect.h"
#include "benchmarks/latency.h"
#include "benchmarks/registration.h"
#include "benchmarks/resource/resource.h"
#include "benchmarks/startup/metrics.h"
#include "catalog/schemas.h"
#include "doctor/doctor.h"

namespace rdmascope::report {
namespace {

using View = Blocks (*)(Results);

Blocks plain_view(Results results) {
  Blocks blocks;
  for (const Result& result : results) {
    blocks += Line{fmt::format("{}: {}", result.benchmark, name_of(result.status))} +
              steps_table(result, "step");
    for (const Metric* metric : schema_of(result).declared->metrics) {
      if (const auto value = result.find(*metric))
        blocks += Line{fmt::format("{}: {}", metric->name, figure_text(metric->unit, *value))};
    }
  }
  return blocks;
}

View view_of(const Result& result) {
  static const std::map<const result::Declaration*, View> kViews{
      {&benchmarks::connect::kDeclared, connect_view},
      {&benchmarks::resource::kDeclared, resource_view},
      {&benchmarks::registration::kDeclared, registration_view},
      {&benchmarks::latency::kDeclared, latency_view},
      {&benchmarks::bandwidth::kDeclared, bandwidth_view},
      {&benchmarks::check::kDeclared, check_view},
      {&benchmarks::startup::kDeclared, startup_view},
      {&result::kMeshDeclared, mesh_view},
      {&doctor::kDeclared, doctor_view}};
  if (result::has_ports(result)) return ports_view;
  const auto found = kViews.find(schema_of(result).declared);
  return found == kViews.end() ? plain_view : found->second;
}

Blocks gpus_view(Results results) {
  constexpr size_t kMostListed = 64;
  std::vector<Row> rows;
  for (const Result& result : result::with_ports(results)) {
    for (const host::GpuFacts& gpu : gpus_in(result)) {
      Row row{gpu.host,    gpu.port,   gpu.memory,       gpu.name,
              gpu.address, gpu.driver, gpu.registration, gpu.distance};
      std::ranges::replace(row, std::string(), std::string("-"));
      if (rows.size() <= kMostListed) result::add_once(rows, std::move(row));
    }
  }
  if (rows.empty()) return {};
  if (rows.size() > kMostListed) return Line{"The JSON result lists the GPUs."};
  TextTable table({"host", "port", "GPU", "name", "address", "driver", "registration", "distance"},
                  rows[0].size());
  for (Row& row : rows) table.add(std::move(row));
  return table;
}

// What a reader must know of the figures above: of them all, or of some of their points.
Blocks marks_view(Results results) {
  const PointNames names(results);
  Blocks blocks;
  const auto add = [&](const auto& applies, std::string_view mark, std::string_view meaning) {
    std::vector<std::string> points;
    for (const Result& result : results) {
      const std::string run =
          results.back().repetition > 0 ? fmt::format("run {}", result.repetition + 1) : "";
      if (applies(result)) points.push_back(join_names({names.parameters(result), run}));
    }
    if (points.empty()) return;
    blocks += paragraph(
        fmt::format("{}{}: {}", mark,
                    points.size() == results.size()
                        ? ""
                        : fmt::format(" at {:.400}", fmt::format("{}", fmt::join(points, "; "))),
                    meaning),
        2);
  };
  add([](const Result& result) { return result.parameters.value("loopback", Json()) == true; },
      "Over loopback", "both ends are on one host, and no data crossed a link.");
  add([](const Result& result) { return result.has(result::kDisturbed); }, "Disturbed",
      "the figures hold more than what was measured, as a warning says.");
  return blocks;
}

// Empty for a benchmark whose table has a column for the device.
std::string device_heading(const Result& result) {
  return view_of(result) == startup_view ? parameter_text(result, "device") : "";
}

std::string device_text(const std::optional<host::PortFacts>& port) {
  if (!port) return "";
  const host::GidFacts gid = port->gid.value_or(host::GidFacts());
  return fmt::format(", {}:{}, GID {} ({}, {}), MTU {} B", port->name, port->port, gid.index,
                     gid.address, gid.type, port->mtu_bytes);
}

}  // namespace

Blocks tables_of(Results results) {
  Blocks blocks;
  for (auto first = results.begin(); first != results.end();) {
    const auto last = std::find_if(first, results.end(), [&](const auto& result) {
      return result.benchmark != first->benchmark || view_of(result) != view_of(*first) ||
             device_heading(result) != device_heading(*first);
    });
    if (!blocks.empty()) blocks += Line();
    const auto is_beside_others = [&](const Result& other) {
      return other.benchmark == first->benchmark && device_heading(other) != device_heading(*first);
    };
    if ((last != results.end() && is_beside_others(*last)) ||
        (first != results.begin() && is_beside_others(*std::prev(first))))
      blocks += title("on " + device_heading(*first));
    const Results alike(first, last);
    blocks += view_of(*first)(alike) + marks_view(alike) + apart(gpus_view(alike)) +
              gaps_view(alike) + profiles_view(alike);
    first = last;
  }
  return blocks;
}

Blocks hosts_view(std::span<const host::Facts> hosts) {
  constexpr size_t kMostShown = 4;
  Blocks blocks;
  for (const host::Facts& host : hosts.first(std::min(hosts.size(), kMostShown))) {
    blocks += paragraph(fmt::format("{}: {}, Linux {}{}", host.role.value_or(""), host.name,
                                    host.kernel, device_text(host.device)),
                        2);
    if (!host.other_ports) continue;
    blocks += item(fmt::format("it also has {}; choose with {}", join_names(*host.other_ports),
                               host.role == name_of(Side::server) ? "--peer-device" : "--device"));
  }
  if (hosts.size() > kMostShown)
    blocks += Line{fmt::format("and {} more", hosts.size() - kMostShown)};
  return blocks;
}

Blocks origin_view(const result::Document& document) {
  const result::Tool& tool = document.tool;
  return Line{fmt::format("{}", fmt::join(tool.command, " "))} +
         Line{fmt::format("version {}, started {}", tool.version, tool.started)} +
         hosts_view(document.hosts);
}

Blocks fault_view(const Fault& fault) {
  std::string headline = fault.headline();
  if (fault.count > 1) headline += fmt::format(", {} times", format_count(fault.count));
  if (!fault.side.empty() && fault.side != "client") {
    headline = fmt::format("on the {} ({}): {}", fault.side, fault.host, headline);
  } else if (fault.error_number != 0 && !fault.is_relayed && !fault.side.empty()) {
    headline += " on " + fault.host;
  }
  // Not wrapped, so that a remedy can be pasted and a message searched for.
  Blocks blocks = labelled("error:", Tone::red, headline);
  if (!fault.cause.empty()) blocks += Line{"  cause:  " + fault.cause};
  if (!fault.remedy.empty()) blocks += Line{"  remedy: " + fault.remedy};
  return blocks;
}

Blocks problems_view(Results results) {
  Blocks blocks;
  std::set<std::string_view> warned;
  // Kept apart by message, since add_error goes through all that it has.
  std::map<std::pair<std::string_view, std::string_view>, size_t> places;
  std::vector<Result> alike;
  for (const Result& result : results) {
    for (const std::string& warning : result.warnings) {
      if (warned.insert(warning).second) blocks += labelled("warning:", Tone::yellow, warning, 9);
    }
    for (const Fault& fault : result.errors) {
      const size_t place =
          places.try_emplace({fault.message, fault.host}, places.size()).first->second;
      alike.resize(places.size());
      alike[place].add_error(fault);
    }
  }
  for (const Result& group : alike) {
    for (const Fault& fault : group.errors) blocks += fault_view(fault);
  }
  return blocks;
}

Blocks checks_view(const result::Document& document) {
  if (!document.tool.plan) return {};
  TextTable table({"run", "check", "outcome", "worst", "at"}, 5);
  Blocks reasons;
  for (const result::PlanCheck& check : document.tool.plan->checks) {
    const std::string word(name_of(check.outcome));
    const std::string at = check.at.value_or("");
    table.add({check.run, check.check, check.is_met() ? word : upper_case(word),
               what_was_found(check), check.reason ? "" : at},
              !check.is_met());
    if (check.warning)
      reasons += labelled("warning:", Tone::yellow, check.run + ": " + *check.warning, 9);
    if (check.reason) reasons += paragraph(join_names({check.run, at}) + ": " + *check.reason, 2);
  }
  return table + reasons;
}

std::string subject_of(const result::Document& document) {
  if (const auto& plan = document.tool.plan) {
    std::map<std::string_view, size_t> counts;
    for (const result::PlanCheck& check : plan->checks) ++counts[name_of(check.outcome)];
    Row totals;
    for (const auto& [outcome, count] : counts)
      totals.push_back(fmt::format("{} {}", count, outcome));
    return fmt::format("{} ({})", plan->name, join_names(totals));
  }
  if (Results all = document.results; all.size() == 1 && view_of(all[0]) == check_view)
    return check_text(all[0]);
  const auto count_of = [&](Status status) {
    return static_cast<uint64_t>(std::ranges::count(document.results, status, &Result::status));
  };
  const uint64_t skipped = count_of(Status::unsupported);
  size_t culprits = 0;
  for (const Result& result : document.results)
    culprits += result.status == Status::unsupported ? 0 : result.details.culprits.size();
  return fmt::format("{} of {} measured{}{}", format_count(count_of(Status::ok)),
                     format_count(document.results.size(), "result"),
                     skipped == 0 ? "" : " and " + format_count(skipped) + " unsupported",
                     culprits == 0 ? "" : ", with " + format_count(culprits, "culprit"));
}

std::string headline_of(const result::Verdict& verdict, const std::string& subject) {
  return fmt::format("{}: {}", upper_case(name_of(verdict.outcome)), subject);
}

Blocks verdict_view(const result::Verdict& verdict, const std::string& subject) {
  constexpr size_t kMostShown = 10;
  const bool has_passed = verdict.outcome == result::Outcome::pass;
  Blocks blocks;
  for (const std::string& reason :
       std::span(verdict.reasons).first(std::min(verdict.reasons.size(), kMostShown)))
    blocks += labelled(blocks.empty() ? "Verdict:" : "        ", Tone::bold, reason, 9);
  if (verdict.reasons.size() > kMostShown)
    blocks +=
        Line{fmt::format("         and {} more, in --json", verdict.reasons.size() - kMostShown)};
  return blocks +
         Line{.text = headline_of(verdict, subject), .tone = has_passed ? Tone::bold : Tone::red};
}

TextTable steps_table(const Result& result, std::string heading) {
  TextTable table(Row{std::move(heading), "side"} + distribution_headings(), 2);
  for (const Step& step : result.steps)
    table.add(Row{step_label(step), std::string(name_of(step.side))} +
              distribution_cells(step.samples));
  return table;
}

Line nothing_measured(const Result& result) {
  return {fmt::format("{}: nothing was measured", name_of(result.status))};
}

Row distribution_headings() { return {"count", "mean", "p50", "p90", "p99", "p99.9", "max"}; }

Row distribution_cells(const stats::Distribution& samples,
                       const std::function<std::string(double)>& format) {
  using enum result::Statistic;
  Row cells{format_count(samples.count)};
  for (const result::Statistic statistic : {mean, p50, p90, p99, p999, max}) {
    const double time = statistic_of(samples, statistic);
    const bool has_enough = samples.count >= fewest_samples(statistic, 1);
    cells.push_back(!has_enough ? "-" : format ? format(time) : format_time(time));
  }
  return cells;
}

std::string count_text(const Result& result, const Metric& metric) {
  const Json value = result.metrics.value(std::string(metric.name), Json());
  return value.is_number_integer() && value >= 0 ? format_count(value.get<uint64_t>()) : "-";
}

std::string factor_text(const Result& result, const Metric& metric) {
  const auto ratio = result.find(metric);
  return ratio ? format_number(*ratio) + "×" : "-";
}

}  // namespace rdmascope::report
