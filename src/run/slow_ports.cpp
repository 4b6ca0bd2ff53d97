#include "run/slow_ports.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/units.h"
#include "result/figure.h"
#include "run/port_total.h"

namespace rdmascope {
namespace {

using result::Figure;

// None for a benchmark that only passes or fails.
std::optional<Figure> figure_to_rank_by(const result::Declaration& declared) {
  const result::Metric* metric = declared.mesh ? declared.mesh->metric : nullptr;
  if (metric != nullptr && metric->unit == result::Unit::bytes_per_second)
    return Figure::of(*metric);
  if (declared.principal_step.empty()) return {};
  return Figure::of(declared.principal_step, Side::client, result::Statistic::p50);
}

// More is faster; 0 if it was not measured.
double speed_in(const Figure& figure, const PortOutcome& port) {
  const double value =
      port.result.status == result::Status::ok ? figure.in(port.result).value_or(0) : 0;
  return figure.is_time() && value > 0 ? 1 / value : value;
}

std::string speed_text(const Figure& figure, double speed) {
  return figure.is_time() ? "p50 " + format_time(1 / speed) : format_number(speed * 8e-9) + " Gb/s";
}

// Sound adapters agree closely in bandwidth, and less so in latency. Software varies with its CPU.
double slow_factor_for(const Figure& figure, const PortOutcome& port) {
  if (client_device_of(port).value("software", false)) return 2;
  return figure.is_time() ? 1.5 : 1.25;
}

double line_rate_of(const PortOutcome& port) {
  return client_device_of(port).value("link_bits_per_second", 0.0);
}

// A cable or a setting can bring a link up at half its width or speed.
void warn_of_odd_line_rates(std::span<const PortOutcome> ports, result::Result& total) {
  for (const PortOutcome& port : ports) {
    const double own = line_rate_of(port);
    const auto faster =
        std::ranges::count_if(ports, [&](const auto& other) { return line_rate_of(other) > own; });
    if (own == 0 || 2 * faster < std::ssize(ports)) continue;
    total.warn(
        fmt::format("{} has a line rate of {:g} Gb/s, and {} of the {} ports have more; if it "
                    "should be as fast, check its cable and its switch port",
                    port.device, own / 1e9, faster, ports.size()));
  }
}

}  // namespace

void name_slow_ports(const result::Declaration& declared, std::span<const PortOutcome> ports,
                     const MeasureAlone& measure_alone, result::Result& total) {
  warn_of_odd_line_rates(ports, total);
  const std::optional<Figure> figure = figure_to_rank_by(declared);
  if (!figure) return;
  std::map<size_t, double> second_looks;
  const auto speed_alone = [&](size_t place) {
    if (!second_looks.contains(place))
      second_looks[place] = speed_in(*figure, measure_alone(place));
    return second_looks[place];
  };
  for (size_t place = 0; place < ports.size(); ++place) {
    const PortOutcome& port = ports[place];
    const auto best = std::ranges::max_element(ports, {}, [&](const PortOutcome& other) {
      return line_rate_of(other) == line_rate_of(port) ? speed_in(*figure, other) : 0;
    });
    const double factor = slow_factor_for(*figure, port);
    const double speed = speed_in(*figure, port);
    if (speed == 0 || speed * factor > speed_in(*figure, *best)) continue;
    const std::string beside =
        fmt::format("{} against {} on {}", speed_text(*figure, speed),
                    speed_text(*figure, speed_in(*figure, *best)), best->device);
    const double own = speed_alone(place);
    const double other = speed_alone(static_cast<size_t>(best - ports.begin()));
    if (own == 0 || other == 0) {
      total.warn(
          fmt::format("{} had {}, and could not be measured again alone", port.device, beside));
    } else if (own * factor > other) {
      total.warn(
          fmt::format("{} had {}, but kept up when each ran alone; it may share a PCIe link, "
                      "memory or CPUs with another port",
                      port.device, beside));
    } else {
      name_port(total, port.device, "slow",
                fmt::format("{} is slow: {}, and when each ran alone {} against {}", port.device,
                            beside, speed_text(*figure, own), speed_text(*figure, other)));
    }
  }
}

}  // namespace rdmascope
