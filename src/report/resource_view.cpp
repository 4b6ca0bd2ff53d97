#include "base/text.h"
#include "benchmarks/registration.h"
#include "benchmarks/resource/resource.h"
#include "report/views.h"

namespace rdmascope::report {

// The views of resource and of registration.
namespace {

namespace resource = benchmarks::resource;
using ResourceRows = std::vector<Row>;

std::vector<std::string> resource_label_keys(Results results) {
  std::vector<std::string> keys{"kind"};
  for (const std::string& key : varying_parameters(results)) result::add_once(keys, key);
  const auto has_size = [](const auto& result) { return !parameter_text(result, "size").empty(); };
  if (std::ranges::any_of(results, has_size)) result::add_once(keys, std::string("size"));
  return keys;
}

std::string resource_title(const Result& result, const std::vector<std::string>& keys) {
  std::string text = parameter_text(result, "kind");
  for (const std::string& key : keys) {
    const std::string value = parameter_text(result, key);
    if (key != "kind" && !value.empty()) text += fmt::format(", {} {}", key, value);
  }
  return text;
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
  for (Row& row : rows) row.erase(row.begin() + column);
}

// Leaves out the columns that say nothing, then the least wanted ones until the rest fit.
TextTable fitted_table(ResourceRows rows, size_t text_columns) {
  constexpr size_t kWidth = 100;
  for (size_t column = rows.front().size(); column-- > text_columns;) {
    const auto is_blank = [&](const auto& row) {
      return row[column].empty() || row[column] == "-";
    };
    if (std::all_of(rows.begin() + 1, rows.end(), is_blank)) {
      drop_resource_column(rows, std::string(rows.front()[column]));
    }
  }
  const auto whole = [&] {
    TextTable table(rows.front(), text_columns);
    std::for_each(rows.begin() + 1, rows.end(), [&](const auto& row) { table.add(row); });
    return table;
  };
  for (const char* spare : {"p90", "p99.9", "p99", "max"}) {
    // The gaps between the columns can shrink by one each.
    if (whole().width() - (rows.front().size() - 1) > kWidth) drop_resource_column(rows, spare);
  }
  return whole();
}

Blocks costs_view(Results results, const std::vector<std::string>& keys) {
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
  return rows.size() == 1 ? Blocks() : fitted_table(std::move(rows), keys.size() + 1);
}

Blocks population_view(const Result& result) {
  // Up to 100 objects make three bands, which show no trend yet.
  constexpr size_t kFewestBands = 4;
  if (result.details.population.size() < kFewestBands) return {};
  TextTable table({"objects alive", "create p50", "mean", "destroy p50", "mean"});
  for (const auto& [first, last, create, destroy] : result.details.population) {
    table.add({format_count(first) + " to " + format_count(last), time_text(create.p50_ns),
               time_text(create.mean_ns), time_text(destroy.p50_ns), time_text(destroy.mean_ns)});
  }
  return table;
}

Blocks ceiling_view(const Result& result) {
  Blocks blocks;
  if (const auto& limit = result.details.limit; limit && result.status == Status::ok) {
    blocks += Line{fmt::format("ceiling: {}, set by {}",
                               format_count(result.count(resource::kCeiling)), limit->name)} +
              Line{"  cause:  " + limit->cause} + Line{"  remedy: " + limit->remedy};
  }
  if (result.has(resource::kLeaked))
    blocks +=
        Line{"leaked after the crash: " + format_count(result.count(resource::kLeaked), "object")};
  return blocks;
}

Blocks unsupported_view(Results results) {
  Blocks blocks;
  std::set<std::string> said;
  for (const Result& result : results) {
    if (result.status != Status::unsupported || result.errors.empty()) continue;
    const Fault& fault = result.errors.front();
    const bool says_it_all = fault.error_number == EOPNOTSUPP;
    const std::string reason = fault.headline() + (says_it_all ? "" : ": " + fault.cause);
    const std::string kind = fmt::format("  {:8}", parameter_text(result, "kind"));
    if (said.insert(kind + reason).second) blocks += labelled(kind, Tone::plain, reason, 11);
  }
  return blocks.empty() ? blocks : Line() + Line{"unsupported here:"} + blocks;
}

Blocks copy_costs_view(const Result& result) {
  namespace registration = benchmarks::registration;
  if (result.details.sizes.empty()) return nothing_measured(result);
  TextTable table({"size", "copy", "register and deregister", "cheaper"}, 0);
  for (const auto& [size, copy, pin] : result.details.sizes)
    table.add(
        {format_size(size), format_time(copy), format_time(pin), pin < copy ? "register" : "copy"});
  if (const auto size = result.find(registration::kBreakEven)) {
    return table + Line() +
           Line{"Registering each message's buffer is cheaper than copying it from " +
                format_size(static_cast<uint64_t>(std::clamp(*size, 0.0, 1e18))) + " on."};
  }
  if (!result.has(registration::kCostRatio)) return table;
  return table + Line() +
         Line{fmt::format("Copying is still cheaper at {}, where registering costs {} as much.",
                          format_size(result.details.sizes.back().size),
                          factor_text(result, registration::kCostRatio))};
}

}  // namespace

Blocks resource_view(Results results) {
  const std::vector<std::string> keys = resource_label_keys(results);
  Blocks blocks = costs_view(results, keys);
  // With nothing measured, the errors say it all.
  if (blocks.empty()) return blocks;
  for (const Result& result : results) {
    const Blocks more = population_view(result) + ceiling_view(result);
    if (more.empty()) continue;
    blocks += Line() + (results.size() > 1 ? title(resource_title(result, keys)) : Blocks()) + more;
  }
  return blocks + unsupported_view(results);
}

Blocks registration_view(Results results) {
  const PointNames names(results);
  Blocks blocks;
  for (const Result& result : results) {
    if (!blocks.empty()) blocks += Line();
    blocks += title(join_names(
                  {"registration: the median cost for one message", names.parameters(result)})) +
              Line() + copy_costs_view(result);
  }
  return blocks;
}

}  // namespace rdmascope::report
