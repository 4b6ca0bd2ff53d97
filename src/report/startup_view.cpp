#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "base/units.h"
#include "benchmarks/startup/metrics.h"
#include "catalog/schemas.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

using benchmarks::startup::kFillPool;
using benchmarks::startup::kFirstByte;
using result::WaterfallItem;
using Points = std::span<const result::Point>;

constexpr size_t kWaysAcross = 6;
constexpr size_t kWaterfallWidth = 60;

double total_of(const result::Point& point) { return point.merged(kFirstByte.name).mean(); }

// Every way's items, each after the one that it follows there.
std::vector<std::string> items_of_all(Points points) {
  std::vector<std::string> names;
  for (const result::Point& point : points) {
    std::vector<WaterfallItem> items = waterfall_of(point);
    std::ranges::reverse(items);
    auto place = names.end();
    for (const WaterfallItem& item : items) {
      const auto known = std::ranges::find(names, item.name);
      place = known != names.end() ? known : names.insert(place, item.name);
    }
  }
  return names;
}

// Against the first way of the same size in the same kind of process.
std::string saving_of(const result::Point& point, Points points) {
  const auto kind = [](const result::Point& way) {
    return std::pair(parameter_text(way.example(), "process"),
                     parameter_text(way.example(), "size"));
  };
  const result::Point& first = *std::ranges::find(points, kind(point), kind);
  return &first == &point ? "-"
                          : fmt::format("{:.0f}%", 100 * (1 - total_of(point) / total_of(first)));
}

uint64_t trials_of(const result::Point& point) { return point.merged(kFirstByte.name).count; }

// A way that failed or was interrupted has fewer.
bool differ_in_trials(Points points) {
  return std::ranges::adjacent_find(points, std::not_equal_to(), trials_of) != points.end();
}

TextTable ways_table(Points points, Points all, bool shows_size) {
  const auto row = [&](const std::string& name, const auto& cell) {
    Row cells{name};
    for (const result::Point& point : points) cells.push_back(cell(point));
    return cells;
  };
  const auto parameter = [&](const char* key) {
    return row(key, [&](const auto& point) { return parameter_text(point.example(), key); });
  };
  const auto mean = [&](std::string_view name) {
    return row(std::string(name), [&](const result::Point& point) {
      const stats::Distribution samples = point.merged(name);
      return samples.count == 0 ? "-" : format_time(samples.mean());
    });
  };
  TextTable table(parameter("process"));
  table.add_heading(parameter("join"));
  if (shows_size) table.add_heading(parameter("size"));
  if (differ_in_trials(all))
    table.add_heading(
        row("trials", [](const auto& point) { return format_count(trials_of(point)); }));
  for (const std::string& name : items_of_all(points)) table.add(mean(name));
  table.add(mean(kFirstByte.name), true);
  table.add(row("  in the items", [](const result::Point& point) {
    const WaterfallItem last = waterfall_of(point).back();
    return fmt::format("{:.1f}%", 100 * (last.start_ns + last.mean_ns) / total_of(point));
  }));
  for (const auto& [name, percent] : {std::pair{"  p50", 50.0}, {"  max", 100.0}}) {
    table.add(row(name, [percent = percent](const result::Point& point) {
      return format_time(point.merged(kFirstByte.name).percentile(percent));
    }));
  }
  if (all.size() > 1)
    table.add(row("  saved", [&](const auto& point) { return saving_of(point, all); }));
  if (std::ranges::any_of(points,
                          [](const auto& way) { return way.merged(kFillPool.name).count > 0; })) {
    table.add(mean(kFillPool.name));
  }
  return table;
}

TextTable waterfall_table(const result::Point& point) {
  const double total = total_of(point);
  const std::string way = fmt::format("{}, {}", parameter_text(point.example(), "process"),
                                      parameter_text(point.example(), "join"));
  TextTable table({way, "mean", "share", ""});
  table.ends_in_bars = true;
  for (const WaterfallItem& item : waterfall_of(point)) {
    const double start = std::clamp(item.start_ns / total, 0.0, 1.0);
    std::string bar(static_cast<size_t>(start * kWaterfallWidth), ' ');
    bar += text_bar(item.mean_ns / total, kWaterfallWidth);
    bar.append(kWaterfallWidth + 1 - std::min(display_width(bar), kWaterfallWidth + 1), ' ');
    table.add({item.name, format_time(item.mean_ns),
               fmt::format("{:.1f}%", 100 * item.mean_ns / total), bar});
  }
  return table;
}

Line unmeasured_line(const result::Point& point, const PointNames& names) {
  const Result& result = point.example();
  const std::string reason = result.errors.empty() ? "" : ": " + result.errors.front().message;
  return paragraph(fmt::format("{}: {}{}", names.full(result), name_of(result.status), reason), 2);
}

}  // namespace

std::vector<WaterfallItem> waterfall_of(const result::Point& point) {
  std::vector<WaterfallItem> items;
  double start = 0;
  for (const WaterfallItem& item : point.example().details.waterfall) {
    items.push_back({item.name, start, point.merged(item.name).mean()});
    start += items.back().mean_ns;
  }
  return items;
}

Blocks startup_view(Results results) {
  std::vector<result::Point> measured;
  Blocks unmeasured;
  const PointNames names(results);
  for (const result::Point& point : result::points_of(results, schema_of)) {
    if (total_of(point) > 0 && !waterfall_of(point).empty()) {
      measured.push_back(point);
    } else {
      unmeasured += unmeasured_line(point, names);
    }
  }
  if (measured.empty()) return {};
  const bool shows_size = std::ranges::count(varying_parameters(results), "size") > 0;
  const std::string size = parameter_text(measured.front().example(), "size");
  Blocks blocks =
      Line{.text = fmt::format(
               "startup: from listing the devices to a delivered SEND, means of {}{}",
               differ_in_trials(measured) ? "the trials"
                                          : format_count(trials_of(measured.front()), "trial"),
               shows_size ? "" : ", registering " + size),
           .tone = Tone::bold};
  for (size_t first = 0; first < measured.size(); first += kWaysAcross) {
    const size_t count = std::min(kWaysAcross, measured.size() - first);
    blocks += Line() + ways_table(Points(measured).subspan(first, count), measured, shows_size);
  }
  blocks +=
      Line() +
      Line{"The server is warm throughout, and its work on a QP is within cm_connect or exchange."};
  if (measured.size() > 1) {
    blocks += Line{
        "saved is against the first way in such a process. A pool is filled before the clock "
        "starts."};
  }
  return blocks + unmeasured + Line() +
         waterfall_table(*std::ranges::max_element(measured, {}, total_of));
}

}  // namespace rdmascope::report
