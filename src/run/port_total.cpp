#include "run/port_total.h"

#include <fmt/format.h>

#include <algorithm>

#include "result/ports.h"

namespace rdmascope {
namespace {

using result::Result;
using result::Status;
using PortOutcomes = std::span<const PortOutcome>;

constexpr double kFullOverlap = 0.9;

bool is_rate_of_work(const result::Metric& metric) {
  using enum result::Unit;
  const bool is_rate = metric.unit == per_second || metric.unit == bytes_per_second;
  return metric.unit == bits_per_second || (is_rate && metric.better == result::Better::more);
}

void add_rates(const result::Declaration& declared, PortOutcomes ports, Result& total) {
  std::vector<const Result*> measured;
  uint64_t first = UINT64_MAX;
  uint64_t last = 0;
  uint64_t shortest = UINT64_MAX;
  for (const PortOutcome& port : ports) {
    if (port.result.status == Status::failed || port.result.elapsed_ns == 0) continue;
    measured.push_back(&port.result);
    first = std::min(first, port.start_ns);
    last = std::max(last, port.end_ns);
    shortest = std::min(shortest, port.result.elapsed_ns);
  }
  if (measured.empty()) return;
  total.elapsed_ns = last - first;
  const auto span = static_cast<double>(total.elapsed_ns);
  const double filled = static_cast<double>(shortest) / span;
  for (const result::Metric* metric : declared.metrics) {
    const auto has_it = [&](const Result* port) { return port->has(*metric); };
    if (!is_rate_of_work(*metric) || !std::ranges::all_of(measured, has_it)) continue;
    if (filled < kFullOverlap) {
      total.warn(
          fmt::format("one port's window filled only {:.0f}% of the time that all took, so {}; "
                      "give a longer --duration, and no --iterations",
                      100 * filled,
                      filled > 0.5 ? "the total is less than they can carry at once"
                                   : "there is no total rate"));
    }
    if (filled <= 0.5) return;
    double work = 0;
    for (const Result* port : measured)
      work += port->number(*metric) * static_cast<double>(port->elapsed_ns);
    total.set(*metric, work / span);
  }
}

void add_counts_and_steps(const result::Declaration& declared, const Result& port, Result& total) {
  for (const result::Metric* metric : declared.metrics) total.merge(*metric, port);
  for (result::Step step : port.steps) {
    // They ran side by side, so the longest span stands for all.
    const result::Step* known = total.find_step(step.name, step.side);
    if (known != nullptr) step.span_ns -= std::min(step.span_ns, known->span_ns);
    total.add_step(std::move(step));
  }
}

// What holds for only some of the ports goes under their names.
void add_problems(const PortOutcome& port, PortOutcomes all, Result& total) {
  for (const std::string& warning : port.result.warnings) {
    const bool is_general = std::ranges::all_of(all, [&](const PortOutcome& other) {
      return other.result.elapsed_ns == 0 || std::ranges::count(other.result.warnings, warning) > 0;
    });
    const bool is_named = warning.starts_with(port.device.substr(0, port.device.find(':')) + ' ');
    total.warn(is_general || is_named ? warning : port.device + ": " + warning);
  }
  for (Fault fault : port.result.errors) {
    if (fault.kind == FaultKind::interrupted && total.status == Status::interrupted) continue;
    if (fault.kind != FaultKind::interrupted) fault.message = port.device + ": " + fault.message;
    total.add_error(std::move(fault));
  }
}

Json parameters_of_all(const Json& point, PortOutcomes ports) {
  const auto good =
      std::ranges::find(ports, Status::ok, [](const auto& port) { return port.result.status; });
  Json parameters = (good == ports.end() ? ports.front() : *good).result.parameters;
  for (const char* own : {"device", "peer_device", "gid_index", "cpus"}) {
    parameters.erase(own);
    if (point.contains(own)) parameters[own] = point[own];
  }
  parameters["ports"] = ports.size();
  return parameters;
}

}  // namespace

Json client_device_of(const Outcome& outcome) {
  return outcome.hosts.empty() ? Json::object()
                               : outcome.hosts.front().value("device", Json::object());
}

Json describe_ports(std::span<const PortOutcome> ports) {
  Json list = Json::array();
  for (const PortOutcome& port : ports) {
    list.push_back(to_json(result::PortResult{
        port.device, port.peer_device, client_device_of(port).value("link_bits_per_second", 0.0),
        port.result}));
  }
  return list;
}

void name_port(result::Result& total, const std::string& device, std::string_view problem,
               const std::string& text) {
  total.details["culprits"].push_back(
      {{"kind", "port"}, {"problem", problem}, {"names", Json::array({device})}, {"text", text}});
}

Outcome total_of(const Benchmark& benchmark, const Json& point,
                 std::span<const PortOutcome> ports) {
  Outcome outcome{
      .result = {.benchmark = std::string(benchmark.name),
                 .parameters = parameters_of_all(point, ports),
                 .details = {{"ports", describe_ports(ports)}, {"culprits", Json::array()}}},
      .ends_job = std::ranges::all_of(ports, &PortOutcome::ends_job)};
  Result& total = outcome.result;
  const auto failed = std::ranges::count(ports, Status::failed,
                                         [](const auto& port) { return port.result.status; });
  for (const PortOutcome& port : ports) {
    std::ranges::copy(port.hosts, std::back_inserter(outcome.hosts));
    add_counts_and_steps(*benchmark.declared, port.result, total);
    add_problems(port, ports, total);
    // If all failed, nothing shows that a port is to blame.
    if (port.result.status != Status::failed || failed == std::ssize(ports)) continue;
    const std::string pair =
        port.device + (port.peer_device == port.device ? "" : " to " + port.peer_device);
    name_port(total, port.device, "failed",
              pair + " failed" +
                  (port.result.errors.empty() ? "" : ": " + port.result.errors.front().message));
  }
  add_rates(*benchmark.declared, ports, total);
  // One port that lacks something must not hide another's failure.
  if (failed > 0 && total.status != Status::interrupted) total.status = Status::failed;
  return outcome;
}

}  // namespace rdmascope
