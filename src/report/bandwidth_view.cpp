#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/units.h"
#include "benchmarks/bandwidth/metrics.h"
#include "report/views.h"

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

std::string render_rates(Results results, const Style& style) {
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
  if (columns.empty())
    return fmt::format("{}: nothing was measured\n", name_of(results.front().status));
  TextTable::Row keys;
  if (std::ranges::count(varying_parameters(results), "batch") >
      std::ranges::count(point_keys(results), "batch"))
    keys.emplace_back("batch");
  TextTable::Row headings = keys;
  for (const RateColumn& column : columns) headings.push_back(column.heading);
  const auto cells = [&](const Result& result) {
    TextTable::Row row = parameter_cells(result, keys);
    for (const RateColumn& column : columns) {
      const auto value = result.find(column.metric);
      row.push_back(value ? column.format(*value) : "-");
    }
    return row;
  };
  return render_points(results, headings, 0, cells, style);
}

std::vector<double> numbers_of(const Json& list) {
  std::vector<double> numbers;
  for (const Json& entry : list) {
    if (entry.is_number() && entry >= 0) numbers.push_back(entry.get<double>());
  }
  return numbers;
}

std::string render_series(const Json& series) {
  constexpr std::array kBars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr size_t kWidest = 64;
  const auto interval = result::number_in(series, "interval_ns");
  if (!(interval > 0)) return "";
  const std::vector<double> counts = numbers_of(series.value("messages", Json::array()));
  if (counts.size() < 3) return "";
  // The last interval is shorter than the rest, and is left out.
  const size_t group = (counts.size() + kWidest - 2) / kWidest;
  std::vector<double> bars((counts.size() - 1) / group);
  for (size_t index = 0; index < bars.size() * group; ++index) bars[index / group] += counts[index];
  const auto [lowest, highest] = std::ranges::minmax(bars);
  if (highest == 0) return "";
  std::string line;
  for (const double bar : bars)
    line += bar == 0 ? " " : kBars.at(static_cast<size_t>(bar / highest * 7.99));
  const double step = interval.value_or(1) * static_cast<double>(group);
  return fmt::format("each {}: from {} to {} messages/s\n  {}\n", format_time(step),
                     format_number(lowest * 1e9 / step), format_number(highest * 1e9 / step), line);
}

std::string render_shares(const Json& qp_messages) {
  constexpr size_t kMostListed = 8;
  const std::vector<double> counts = numbers_of(qp_messages);
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  if (counts.size() < 2 || total == 0) return "";
  std::vector<std::string> shares;
  if (counts.size() > kMostListed) {
    const auto [least, most] = std::ranges::minmax(counts);
    return fmt::format("each QP's share: from {} to {}\n", percent_text(least / total),
                       percent_text(most / total));
  }
  shares.reserve(counts.size());
  for (const double count : counts) shares.push_back(percent_text(count / total));
  return fmt::format("each QP's share: {}\n", fmt::join(shares, ", "));
}

std::string render_mix(const Json& entries, const Style& style) {
  TextTable table({"in the mix", "size", "messages"});
  for (const Json& entry : entries) {
    table.add({entry.value("op", ""), format_size(entry.value("size", uint64_t{0})),
               format_count(entry.value("messages", uint64_t{0}))});
  }
  return entries.empty() ? "" : '\n' + table.render(style);
}

// A row for each peer, or for each QP with a flow label. Of many, the slowest.
std::string render_rates_of(std::vector<Json> parts, const Style& style) {
  constexpr size_t kMostListed = 32;
  if (parts.size() < 2) return "";
  const auto rate_of = [](const Json& part) { return part.value("bytes_per_second", 0.0); };
  const double highest = rate_of(std::ranges::max(parts, {}, rate_of));
  std::string text = "\n";
  if (parts.size() > kMostListed) {
    text += fmt::format("the {} slowest of {}\n", kMostListed, format_count(parts.size()));
    std::ranges::stable_sort(parts, {}, rate_of);
    parts.resize(kMostListed);
  }
  std::vector<std::pair<const char*, const char*>> keys{{"peer", "peer"},
                                                        {"qp", "QP"},
                                                        {"flow_label", "flow label"},
                                                        {"udp_source_port", "UDP source port"}};
  std::erase_if(keys, [&](const auto& key) { return !parts.front().contains(key.first); });
  TextTable::Row headings;
  for (const auto& key : keys) headings.emplace_back(key.second);
  TextTable table(headings + TextTable::Row{"bandwidth", "of the fastest"}, keys.size());
  for (const Json& part : parts) {
    TextTable::Row row;
    for (const auto& key : keys) {
      const Json value = part.value(key.first, Json());
      row.push_back(value.is_string() ? value.get<std::string>() : value.dump());
    }
    table.add(row + TextTable::Row{gigabits_text(rate_of(part)),
                                   highest > 0 ? percent_text(rate_of(part) / highest) : "-"});
  }
  return text + table.render(style);
}

std::string render_particulars(const Result& result, const Style& style) {
  if (!result.has(kMessages)) return "";
  const double bytes = std::clamp(result.find(bandwidth::kBytes).value_or(0), 0.0, 1e19);
  std::string text =
      fmt::format("\n{} messages, {}, in {}\n", count_text(result, kMessages),
                  format_size(static_cast<uint64_t>(bytes)), format_time(result.elapsed_ns));
  if (const auto ceiling = result.find(bandwidth::kPayloadCeiling)) {
    text += fmt::format("after headers, the link carries at most {} each way\n",
                        gigabits_text(*ceiling / 8));
  }
  const double pcie = result.find(bandwidth::kPcieCeiling).value_or(0);
  if (pcie > 0) text += fmt::format("PCIe carries about {} each way\n", gigabits_text(pcie / 8));
  return text + render_shares(result.details.value("qp_messages", Json::array())) +
         render_series(result.details.value("series", Json::object())) +
         render_mix(result.details.value("mix", Json::array()), style) +
         render_rates_of(result.details.value("peers", std::vector<Json>()), style) +
         render_rates_of(result.details.value("qps", std::vector<Json>()), style);
}

TextTable::Row churned_rate_cells(const Result& result) {
  if (!result.has(bandwidth::kChurnRateRatio)) return {};
  return {gigabits_text(result.find(bandwidth::kChurnedBytesPerSecond).value_or(0)),
          format_number(result.find(bandwidth::kChurnedMessagesPerSecond).value_or(0)),
          factor_text(result, bandwidth::kChurnRateRatio)};
}

}  // namespace

std::string render_bandwidth(Results results, const Style& style) {
  return traffic_title(results, /*shows_queue=*/true, style) + '\n' + render_rates(results, style) +
         (results.size() == 1 ? render_particulars(results.front(), style) : "") +
         render_churn(results, bandwidth::kChurnRateRatio, {"bandwidth", "messages/s", "of quiet"},
                      churned_rate_cells, style);
}

}  // namespace rdmascope::report
