#include "benchmarks/bandwidth/warnings.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "benchmarks/bandwidth/metrics.h"

namespace rdmascope::benchmarks::bandwidth {

void warn_about_window(result::Result& result, const datapath::Workload& work,
                       const datapath::Totals& totals) {
  if (!totals.is_complete) {
    if (!work.has_flow_control) return;
    result.warn(
        "on iWARP a completion may come before the data has left, so a run that is cut off can "
        "read too high");
    return;
  }
  if (totals.uncertainty_ns > totals.elapsed_ns / 20) {
    result.warn(
        fmt::format("the last arrival is timed only to within {} of the run's {}, so the figure "
                    "may be too low; "
                    "run for longer, or use --qp-type rc",
                    format_time(totals.uncertainty_ns), format_time(totals.elapsed_ns)));
  }
  if (!work.asked.bidirectional) return;
  const uint64_t outward = direction_of(work, totals.own, totals.peers).window_ns;
  const uint64_t inward = direction_of(work, totals.peers, totals.own).window_ns;
  if (5 * std::min(outward, inward) >= 4 * std::max(outward, inward)) return;
  result.warn(fmt::format(
      "the client's messages took {} and the server's {}, so one direction ran alone for a time, "
      "and the total is over the longer; --duration keeps both busy",
      format_time(outward), format_time(inward)));
}

void warn_about_line_rate(result::Result& result, double measured, double line_rate,
                          bool is_one_host) {
  if (measured <= line_rate) return;
  result.warn(fmt::format(
      "{} Gb/s is above the port's line rate of {} Gb/s: {}", format_number(measured / 1e9),
      format_number(line_rate / 1e9),
      is_one_host ? "between two ends on one host the data need not cross the link, so run between "
                    "two hosts to measure that"
                  : "either the driver reports too low a rate, which ethtool or ibstat shows, or "
                    "the data did not all cross this link, which --verify shows"));
}

void warn_about_pcie(result::Result& result, double measured, double ceiling, Side side,
                     const std::string& link) {
  // The ceiling is an estimate: a smaller payload size lowers it, and a larger one raises it.
  const bool is_near = measured >= 0.8 * ceiling && measured <= 1.15 * ceiling;
  if (!is_near || ceiling >= result.find(kPayloadCeiling).value_or(INFINITY)) return;
  result.warn(fmt::format(
      "{} Gb/s is near the {} Gb/s that PCIe carries on the {}, so that may be the limit and not "
      "the network: {:.200}; run rdmascope doctor there",
      format_number(measured / 1e9), format_number(ceiling / 1e9), name_of(side), printable(link)));
}

}  // namespace rdmascope::benchmarks::bandwidth
