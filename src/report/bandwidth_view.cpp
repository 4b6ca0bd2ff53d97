#include <numeric>

#include "base/text.h"
#include "benchmarks/bandwidth.h"
#include "report/views.h"
#include "traffic/metrics.h"

namespace rdmascope::report {
namespace {

namespace bandwidth = benchmarks::bandwidth;

std::string gigabits_text(double bytes_per_second) {
  return format_number(bytes_per_second * 8 / 1e9) + " Gb/s";
}

struct RateColumn {
  std::string heading;
  Metric metric;
  std::string (*format)(double);
};

Blocks rates_view(Results results) {
  const auto of_a_cpu = [](double fraction) { return fmt::format("{:.0f}%", 100 * fraction); };
  std::vector<RateColumn> columns{{"bandwidth", bandwidth::kBytesPerSecond, gigabits_text},
                                  {"from client", bandwidth::kClientBytesPerSecond, gigabits_text},
                                  {"from server", bandwidth::kServerBytesPerSecond, gigabits_text},
                                  {"messages/s", bandwidth::kMessagesPerSecond, format_number},
                                  {"within", traffic::kPrecision, precision_text},
                                  {"of link", bandwidth::kLinkFraction, percent_text},
                                  {"lost", bandwidth::kLostFraction, percent_text},
                                  {"client CPU", bandwidth::kClientCpuFraction, of_a_cpu},
                                  {"server CPU", bandwidth::kServerCpuFraction, of_a_cpu}};
  std::erase_if(columns, [&](const RateColumn& column) {
    return std::ranges::none_of(results, [&](const auto& one) { return one.has(column.metric); });
  });
  if (columns.empty()) return nothing_measured(results.front());
  Row keys;
  if (std::ranges::count(varying_parameters(results), "batch") >
      std::ranges::count(point_keys(results), "batch"))
    keys.emplace_back("batch");
  Row headings = keys;
  for (const RateColumn& column : columns) headings.push_back(column.heading);
  const auto cells = [&](const Result& result) {
    Row row = parameter_cells(result, keys);
    for (const RateColumn& column : columns) {
      const auto value = result.find(column.metric);
      row.push_back(value ? column.format(*value) : "-");
    }
    return row;
  };
  return points_table(results, headings, 0, cells);
}

Blocks series_view(const result::MessageSeries& series) {
  constexpr std::array kBars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr size_t kWidest = 64;
  const std::vector<uint64_t>& counts = series.messages;
  if (series.interval_ns == 0 || counts.size() < 3) return {};
  // The last interval is shorter than the rest, and is left out.
  const size_t group = (counts.size() + kWidest - 2) / kWidest;
  std::vector<double> bars((counts.size() - 1) / group);
  for (size_t index = 0; index < bars.size() * group; ++index)
    bars[index / group] += static_cast<double>(counts[index]);
  const auto [lowest, highest] = std::ranges::minmax(bars);
  if (highest == 0) return {};
  std::string line = "  ";
  for (const double bar : bars)
    line += bar == 0 ? " " : kBars.at(static_cast<size_t>(bar / highest * 7.99));
  const double step = static_cast<double>(series.interval_ns) * static_cast<double>(group);
  return Line{fmt::format("each {}: from {} to {} messages/s", format_time(step),
                          format_number(lowest * 1e9 / step),
                          format_number(highest * 1e9 / step))} +
         Line{line};
}

Blocks qp_shares_view(const std::vector<uint64_t>& counts) {
  constexpr size_t kMostListed = 8;
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  if (counts.size() < 2 || total == 0) return {};
  const auto share_of = [&](uint64_t count) {
    return percent_text(static_cast<double>(count) / total);
  };
  if (counts.size() > kMostListed) {
    const auto [least, most] = std::ranges::minmax(counts);
    return Line{fmt::format("each QP's share: from {} to {}", share_of(least), share_of(most))};
  }
  Row shares;
  std::ranges::transform(counts, std::back_inserter(shares), share_of);
  return Line{"each QP's share: " + join_names(shares)};
}

Blocks mix_view(const std::vector<result::MixShare>& entries) {
  if (entries.empty()) return {};
  TextTable table({"in the mix", "size", "messages"});
  for (const auto& [op, size, messages] : entries)
    table.add({op, format_size(size), format_count(messages)});
  return Line() + table;
}

// A row for each peer, or for each QP with a flow label. Of many, the slowest.
Blocks rate_shares_view(std::vector<result::RateShare> parts) {
  constexpr size_t kMostListed = 32;
  if (parts.size() < 2) return {};
  const auto rate_of = &result::RateShare::bytes_per_second;
  const double highest = std::ranges::max(parts, {}, rate_of).bytes_per_second;
  Blocks blocks = Line();
  if (parts.size() > kMostListed) {
    blocks += Line{fmt::format("the {} slowest of {}", kMostListed, format_count(parts.size()))};
    std::ranges::stable_sort(parts, {}, rate_of);
    parts.resize(kMostListed);
  }
  const auto labels_of = [](const result::RateShare& part, bool as_headings) {
    Row labels;
    if (part.peer) labels.push_back(as_headings ? "peer" : *part.peer);
    for (const auto& [heading, number] : {std::pair{"QP", part.qp},
                                          {"flow label", part.flow_label},
                                          {"UDP source port", part.udp_source_port}}) {
      if (number) labels.push_back(as_headings ? heading : std::to_string(*number));
    }
    return labels;
  };
  const Row headings = labels_of(parts.front(), true);
  TextTable table(headings + Row{"bandwidth", "of the fastest"}, headings.size());
  for (const result::RateShare& part : parts) {
    table.add(labels_of(part, false) +
              Row{gigabits_text(part.bytes_per_second),
                  highest > 0 ? percent_text(part.bytes_per_second / highest) : "-"});
  }
  return blocks + table;
}

Blocks particulars_view(const Result& result) {
  if (!result.has(kMessages)) return {};
  const double bytes = std::clamp(result.find(bandwidth::kBytes).value_or(0), 0.0, 1e19);
  Blocks blocks = Line() + Line{fmt::format("{} messages, {}, in {}", count_text(result, kMessages),
                                            format_size(static_cast<uint64_t>(bytes)),
                                            format_time(result.elapsed_ns))};
  if (const auto ceiling = result.find(bandwidth::kPayloadCeiling))
    blocks += Line{"after headers, the link carries at most " + gigabits_text(*ceiling / 8) +
                   " each way"};
  const double pcie = result.find(bandwidth::kPcieCeiling).value_or(0);
  if (pcie > 0) blocks += Line{"PCIe carries about " + gigabits_text(pcie / 8) + " each way"};
  const result::Details& details = result.details;
  return blocks + qp_shares_view(details.qp_messages) +
         series_view(details.series.value_or(result::MessageSeries())) + mix_view(details.mix) +
         rate_shares_view(details.peers) + rate_shares_view(details.qps);
}

Row churned_rate_cells(const Result& result) {
  if (!result.has(bandwidth::kChurnRateRatio)) return {};
  return {gigabits_text(result.find(bandwidth::kChurnedBytesPerSecond).value_or(0)),
          format_number(result.find(bandwidth::kChurnedMessagesPerSecond).value_or(0)),
          factor_text(result, bandwidth::kChurnRateRatio)};
}

}  // namespace

Blocks bandwidth_view(Results results) {
  return traffic_title(results, /*shows_queue=*/true) + Line() + rates_view(results) +
         (results.size() == 1 ? particulars_view(results.front()) : Blocks()) +
         churn_view(results, bandwidth::kChurnRateRatio, {"bandwidth", "messages/s", "of quiet"},
                    churned_rate_cells);
}

}  // namespace rdmascope::report
