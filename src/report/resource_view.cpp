#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "benchmarks/resource/metrics.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

namespace resource = benchmarks::resource;
using ResourceRows = std::vector<TextTable::Row>;

std::vector<std::string> resource_label_keys(Results results) {
  std::vector<std::string> keys{"kind"};
  for (const std::string& key : varying_parameters(results)) result::add_once(keys, key);
  const auto has_size = [](const auto& result) { return result.parameters.contains("size"); };
  if (std::ranges::any_of(results, has_size)) result::add_once(keys, std::string("size"));
  return keys;
}

std::string resource_title(const Result& result, const std::vector<std::string>& keys) {
  std::string title = printable(parameter_text(result, "kind"));
  for (const std::string& key : keys) {
    const std::string value = printable(parameter_text(result, key));
    if (key != "kind" && !value.empty()) title += fmt::format(", {} {}", key, value);
  }
  return title;
}

/// Finds for a result the like one with the fewest threads.
class FewestThreads {
 public:
  explicit FewestThreads(Results all) {
    for (const Result& result : all) {
      const Result*& known = by_point_[key_of(result)];
      if (known == nullptr || threads_of(result) < threads_of(*known)) known = &result;
    }
  }

  std::string speed_up(const Result& result, const Metric& rate) const {
    const double base_rate = by_point_.at(key_of(result))->number(rate);
    return base_rate == 0 ? "" : fmt::format("{:.2f}", result.number(rate) / base_rate);
  }

 private:
  static int threads_of(const Result& result) { return result.parameters.value("threads", 1); }
  static std::pair<std::string, uint64_t> key_of(const Result& result) {
    Json others = result.parameters;
    others.erase("threads");
    return {others.dump(), result.repetition};
  }

  std::map<std::pair<std::string, uint64_t>, const Result*> by_point_;
};

void drop_resource_column(ResourceRows& rows, const std::string& heading) {
  const auto column = std::ranges::find(rows.front(), heading) - rows.front().begin();
  if (column == std::ssize(rows.front())) return;
  for (TextTable::Row& row : rows) row.erase(row.begin() + column);
}

// Leaves out the columns that say nothing, then the least wanted ones until the rest fit.
std::string render_fitted(ResourceRows rows, size_t text_columns, const Style& style) {
  constexpr size_t kWidth = 100;
  for (size_t column = rows.front().size(); column-- > text_columns;) {
    const auto is_blank = [&](const auto& row) {
      return row[column].empty() || row[column] == "-";
    };
    if (std::all_of(rows.begin() + 1, rows.end(), is_blank)) {
      drop_resource_column(rows, std::string(rows.front()[column]));
    }
  }
  const auto render = [&](const Style& chosen) {
    TextTable table(rows.front(), text_columns);
    std::for_each(rows.begin() + 1, rows.end(), [&](const auto& row) { table.add(row); });
    return table.render(chosen);
  };
  for (const char* spare : {"p90", "p99.9", "p99", "max"}) {
    const std::string text = render({});
    if (display_width(text.substr(0, text.find('\n'))) > kWidth) drop_resource_column(rows, spare);
  }
  return render(style);
}

std::string render_costs(Results results, const std::vector<std::string>& keys,
                         const Style& style) {
  using Row = TextTable::Row;
  const bool sweeps_threads = std::ranges::count(keys, "threads") > 0;
  const FewestThreads fewest(results);
  Row headings = keys;
  std::ranges::replace(headings, std::string("count"), std::string("objects"));
  ResourceRows rows{headings + Row{"step"} + distribution_headings() +
                    Row{"per second", "speed-up", "per GiB"}};
  for (const Result& result : results) {
    Row labels = parameter_cells(result, keys);
    for (const Step& step : result.steps) {
      const DeclaredStep role = resource::kDeclared.step(step.name, step.side);
      const auto has = [&](const Metric* metric) {
        return metric != nullptr && result.has(*metric);
      };
      rows.push_back(
          labels + Row{step.name} + distribution_cells(step.samples) +
          Row{has(role.rate) ? format_number(result.number(*role.rate)) : "",
              has(role.rate) && sweeps_threads ? fewest.speed_up(result, *role.rate) : "",
              has(role.time_per_gib) ? format_time(result.number(*role.time_per_gib)) : ""});
      labels = Row(keys.size());
    }
  }
  return rows.size() == 1 ? "" : render_fitted(std::move(rows), keys.size() + 1, style);
}

std::string render_population(const Result& result, const Style& style) {
  // Up to 100 objects make three bands, which show no trend yet.
  constexpr size_t kFewestBands = 4;
  const Json bands = result.details.value("population", Json::array());
  if (bands.size() < kFewestBands) return "";
  TextTable table({"objects alive", "create p50", "mean", "destroy p50", "mean"});
  for (const Json& band : bands) {
    TextTable::Row row{format_count(band.value("first", uint64_t{0})) + " to " +
                       format_count(band.value("last", uint64_t{0}))};
    for (const char* step : {"create", "destroy"}) {
      const Json summary = band.value(step, Json::object());
      for (const char* figure : {"p50_ns", "mean_ns"}) {
        row.push_back(summary.contains(figure) ? format_time(summary.value(figure, 0.0)) : "-");
      }
    }
    table.add(std::move(row));
  }
  return table.render(style);
}

std::string render_findings(const Result& result) {
  std::string text;
  if (result.status == Status::ok && result.details.contains("limit")) {
    const Json& limit = result.details["limit"];
    text += fmt::format("ceiling: {}, set by {}\n  cause:  {}\n  remedy: {}\n",
                        format_count(result.count(resource::kCeiling)),
                        printable(limit.value("name", "")), printable(limit.value("cause", "")),
                        printable(limit.value("remedy", "")));
  }
  if (result.has(resource::kLeaked)) {
    text += fmt::format("leaked after the crash: {}\n",
                        format_count(result.count(resource::kLeaked), "object"));
  }
  return text;
}

std::string render_unsupported(Results results) {
  std::string text;
  std::set<std::string> said;
  for (const Result& result : results) {
    if (result.status != Status::unsupported || result.errors.empty()) continue;
    const Fault& fault = result.errors.front();
    const bool says_it_all = fault.error_number == EOPNOTSUPP;
    const std::string reason = fault.headline() + (says_it_all ? "" : ": " + fault.cause);
    const std::string line = fmt::format("  {:8} {}\n", printable(parameter_text(result, "kind")),
                                         wrap(printable(reason), 11));
    if (said.insert(line).second) text += line;
  }
  return text.empty() ? "" : "\nunsupported here:\n" + text;
}

}  // namespace

std::string render_resource(Results results, const Style& style) {
  const std::vector<std::string> keys = resource_label_keys(results);
  std::string text = render_costs(results, keys, style);
  // With nothing measured, the errors say it all.
  if (text.empty()) return text;
  for (const Result& result : results) {
    const std::string more = render_population(result, style) + render_findings(result);
    if (more.empty()) continue;
    text +=
        '\n' + (results.size() > 1 ? style.bold(resource_title(result, keys)) + '\n' : "") + more;
  }
  return text + render_unsupported(results);
}

}  // namespace rdmascope::report
