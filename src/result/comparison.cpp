#include "result/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "base/text.h"
#include "base/units.h"

namespace rdmascope::result {
namespace {

/// Which figures of a point a comparison judges.
class FigureChoice {
 public:
  /// `statistics` are those to compare of each step. With `patterns`, only the figures that one of
  /// them names count: "bytes_per_second", "create_qp", "p99", "round_trip.max", "server.*".
  FigureChoice(std::vector<Statistic> statistics, std::vector<std::string> patterns)
      : statistics_(std::move(statistics)), patterns_(std::move(patterns)) {}

  std::vector<Figure> figures_of(const Point& point, const Schema& schema);
  bool has_patterns() const { return !patterns_.empty(); }

  /// Throws a usage error for a pattern that has named no figure of any point.
  void require_all_found() const {
    for (const std::string& pattern : patterns_) {
      // With nothing measured in OLD, the pattern is not to blame.
      if (found_.contains(pattern) || offered_.empty()) continue;
      const auto meant = nearest(pattern, {offered_.begin(), offered_.end()});
      throw usage_error(
          fmt::format("--figures names '{:.60}', and OLD has no such rate or time", pattern),
          meant ? "did you mean " + *meant + "?" : "see the names that compare --all prints");
    }
  }

 private:
  bool is_chosen(const Figure& figure, bool is_usual, const Schema& schema);

  std::vector<Statistic> statistics_;
  std::vector<std::string> patterns_;
  std::set<std::string> found_;
  std::set<std::string> offered_;
};

// With fewer samples beyond it, a percentile is not steady.
constexpr uint64_t kFewestBeyond = 10;

Figure passed_figure(const Schema& schema) {
  Figure figure = Figure::of(*schema.passed_count);
  figure.better = Better::more;
  return figure;
}

std::vector<Figure> usual_figures(const Point& point, const Schema& schema,
                                  const std::vector<Statistic>& statistics) {
  const Metric* found = schema.declared->search_result;
  if (found != nullptr && point.example().find(*found)) return {Figure::of(*found)};
  if (schema.passed_count != nullptr) return {passed_figure(schema), Figure::of(kElapsed)};
  std::vector<Figure> figures;
  for (const Result* result : point.measured()) {
    for (const Figure& figure : schema.judged_metrics(*result)) add_once(figures, figure);
    for (const Step& step : result->steps) {
      for (const Statistic statistic : statistics) {
        if (step.samples.count < fewest_samples(statistic, kFewestBeyond)) continue;
        add_once(figures, Figure::of(step.name, step.side, statistic));
      }
    }
  }
  return figures;
}

// Those that count only when they are named. Of some, only the unit says which way is better.
std::vector<Figure> other_figures(const Result& result, const Schema& schema) {
  std::vector<Figure> figures = schema.judged_metrics(result);
  figures.push_back(Figure::of(kElapsed));
  for (const Metric* metric : schema.measured->metrics) {
    Figure figure = Figure::of(*metric);
    if (!result.has(*metric) || figure.better != Better::neither) continue;
    figure.better = figure.is_time() ? Better::less : Better::more;
    if (figure.is_time() || figure.unit == Unit::bits_per_second) figures.push_back(figure);
  }
  for (const Step& step : result.steps) {
    for (const Statistic statistic : kComparableStatistics)
      figures.push_back(Figure::of(step.name, step.side, statistic));
  }
  return figures;
}

// Its key, and what an expectation may call it.
std::vector<std::string> spellings_of(const Figure& figure, const Schema& schema) {
  if (!figure.statistic) return {figure.name};
  std::vector<std::string> steps{(figure.side == Side::server ? "server." : "") + figure.name +
                                 '.'};
  if (figure.side == Side::client && figure.name == schema.measured->principal_step)
    steps.emplace_back();
  std::vector<std::string> spellings;
  for (const std::string& step : steps) {
    spellings.push_back(fmt::format("{}{}", step, label_of(*figure.statistic)));
    spellings.push_back(fmt::format("{}{}", step, name_of(*figure.statistic)));
    spellings.push_back(spellings.back() + "_ns");
  }
  return spellings;
}

constexpr double kSignificance = 0.05;
// The rounding error of a histogram's bucket: 2^-7 / sqrt(12).
constexpr double kLeastSpread = 0.00226;
// An interval that leaves room for this much change does not show that nothing changed.
constexpr double kLargeChange = 0.2;
constexpr double kGrossChange = 2;
constexpr double kNearlySignificant = 0.01;

bool is_disturbed(const Result* result) { return result->has(kDisturbed); }

/// The measured ones, without the disturbed if the rest are enough for a test.
std::vector<const Result*> repetitions_that_count(const Point& point) {
  std::vector<const Result*> quiet = point.measured();
  std::erase_if(quiet, is_disturbed);
  return quiet.size() >= kFewestRepetitions ? quiet : point.measured();
}

std::vector<double> values_of(const Figure& figure, const Point& point) {
  // Logarithms need positive values, and a call can take less than a tick of the clock.
  const double least = figure.is_time() ? 1 : 1e-9;
  std::vector<double> values;
  for (const Result* result : repetitions_that_count(point)) {
    if (const auto value = figure.in(*result)) values.push_back(std::max(*value, least));
  }
  return values;
}

bool began_to_measure(const Result* result) {
  return result->status == Status::ok ||
         (result->status == Status::failed && result->elapsed_ns > 0);
}

// Each side's worst repetition stands for it, a failed one too.
std::optional<FigureComparison> compare_counts(const Figure& figure, const Point& old_point,
                                               const Point& new_point) {
  const auto counts_of = [&](const Point& point) {
    std::vector<double> counts;
    for (const Result* result : point.repetitions) {
      if (began_to_measure(result)) counts.push_back(figure.in(*result).value_or(0));
    }
    return counts;
  };
  FigureComparison entry{figure, counts_of(old_point), counts_of(new_point)};
  if (entry.old_values.empty() || entry.new_values.empty()) return {};
  entry.old_value = std::ranges::min(entry.old_values);
  entry.new_value = std::ranges::min(entry.new_values);
  if (entry.old_value <= 0) return {};
  entry.ratio = entry.new_value / entry.old_value;
  entry.is_exact = true;
  entry.change = entry.ratio < 1 ? Change::worse : Change::better;
  if (entry.ratio == 1) entry.change = Change::same;
  return entry;
}

void compare_figures(const Point& old_point, const Point& new_point, const Schema& schema,
                     FigureChoice& choice, PointComparison& into) {
  std::vector<std::string> absent;
  for (const Figure& figure : choice.figures_of(old_point, schema)) {
    if (figure.unit == Unit::count) {
      if (auto entry = compare_counts(figure, old_point, new_point)) into.figures.push_back(*entry);
      continue;
    }
    FigureComparison entry{figure, values_of(figure, old_point), values_of(figure, new_point)};
    if (entry.old_values.empty() || into.new_repetitions == 0) continue;
    if (entry.new_values.empty()) {
      absent.push_back(figure.key());
      continue;
    }
    entry.old_value = stats::geometric_mean(entry.old_values);
    entry.new_value = stats::geometric_mean(entry.new_values);
    entry.ratio = entry.new_value / entry.old_value;
    entry.is_main = !figure.statistic ||
                    (figure.name == schema.measured->principal_step &&
                     figure.side == Side::client && fewest_samples(*figure.statistic, 1) == 1);
    if (std::min(entry.old_values.size(), entry.new_values.size()) >= kFewestRepetitions) {
      entry.test = stats::test_ratio(entry.old_values, entry.new_values, kLeastSpread);
    }
    into.figures.push_back(std::move(entry));
  }
  if (absent.empty()) return;
  const std::string lack = fmt::format("NEW lacks {}", fmt::join(absent, ", "));
  // A figure that was asked for must not pass by its absence.
  (choice.has_patterns() && into.failure.empty() ? into.failure : into.notes.emplace_back()) = lack;
}

// "failed in 2 of 5 repetitions: could not ..."; empty if all were measured.
std::string shortfall_of(const Point& point) {
  const auto is_bad = [](const Result* result) { return result->status != Status::ok; };
  const auto bad = std::ranges::find_if(point.repetitions, is_bad);
  if (bad == point.repetitions.end()) return "";
  return fmt::format("{} in {} of {}{}", name_of((*bad)->status),
                     std::ranges::count_if(point.repetitions, is_bad),
                     format_count(point.repetitions.size(), "repetition"),
                     (*bad)->errors.empty() ? "" : ": " + (*bad)->errors.front().headline());
}

bool is_unsupported(const Point& point) {
  return std::ranges::all_of(point.repetitions, [](const Result* result) {
    return result->status == Status::unsupported;
  });
}

void collect_differences(const std::string& path, const Json& old_value, const Json& new_value,
                         std::vector<Difference>& found) {
  if (!old_value.is_object() || !new_value.is_object()) {
    // A whole host or device that only one side has goes by its name.
    const auto brief = [](const Json& value) {
      return value.is_object() ? value.value("name", Json("(present)")) : value;
    };
    if (old_value != new_value) found.push_back({path, brief(old_value), brief(new_value)});
    return;
  }
  Json both = old_value;
  both.update(new_value);
  for (const auto& member : both.items()) {
    const std::string& key = member.key();
    collect_differences(path.empty() ? key : std::string(path).append(".").append(key),
                        old_value.value(key, Json()), new_value.value(key, Json()), found);
  }
}

/// Between two objects, at any depth.
std::vector<Difference> differences_between(const Json& old_object, const Json& new_object) {
  std::vector<Difference> found;
  collect_differences("", old_object, new_object, found);
  return found;
}

/// A line for each parameter in which two results of one point differ.
std::vector<std::string> parameter_notes(Json old_parameters, Json new_parameters) {
  // A file that does not name it is from before it was the default.
  const auto take_ordering = [](Json& parameters) {
    const bool is_relaxed = parameters.value("relaxed_ordering", Json()) == true;
    parameters.erase("relaxed_ordering");
    parameters.erase("no_relaxed_ordering");
    return is_relaxed;
  };
  if (!old_parameters.contains("peer") && !new_parameters.contains("peer")) {
    old_parameters.erase("loopback");
    new_parameters.erase("loopback");
  }
  // A file of release 0.1 names neither, and that is no difference.
  for (const char* key : kWhereKeys) {
    if (!old_parameters.contains(key) || !new_parameters.contains(key)) {
      old_parameters.erase(key);
      new_parameters.erase(key);
    }
  }
  const bool was_relaxed = take_ordering(old_parameters);
  const bool is_relaxed = take_ordering(new_parameters);
  std::vector<std::string> notes;
  if (was_relaxed != is_relaxed) {
    notes.push_back(
        Difference{"relaxed_ordering", was_relaxed, is_relaxed}.text() +
        "; on hardware, relaxed ordering alone can change the figures. To match, measure " +
        (is_relaxed ? "NEW with" : "NEW without") + " --no-relaxed-ordering");
  }
  for (const Difference& difference : differences_between(old_parameters, new_parameters)) {
    // A flag that is off is no news to a file from before it existed.
    if (!difference.old_value.is_null() || difference.new_value != false)
      notes.push_back(difference.text());
  }
  return notes;
}

/// After each mesh, a result for each of its endpoints. Its figure is that of its best flow in its
/// worse role, which neither a slow partner nor a collision moves.
std::vector<Result> with_endpoints(std::vector<Result> results) {
  for (size_t index = 0, meshes = results.size(); index < meshes; ++index) {
    const Result& mesh = results[index];
    const std::optional<Matrix>& matrix = mesh.details.matrix;
    if (!matrix || mesh.status != Status::ok || matrix->figure == kElapsed.name) continue;
    const double sign = matrix->higher_is_better ? 1 : -1;
    std::map<uint32_t, std::map<bool, double>> best;
    for (const auto& [client, server, figure] : matrix->cells) {
      for (const auto& [endpoint, is_client] : {std::pair(client, true), {server, false}}) {
        if (!figure || endpoint >= mesh.details.endpoints.size()) continue;
        double& own = best[endpoint].emplace(is_client, sign * *figure).first->second;
        own = std::max(own, sign * *figure);
      }
    }
    std::vector<Result> ports;
    for (const auto& [endpoint, by_role] : best) {
      Result& port = ports.emplace_back(Result{mesh.benchmark, mesh.parameters, mesh.repetition});
      port.parameters[kEndpointKey] = mesh.details.endpoints[endpoint].name;
      port.metrics[matrix->figure] =
          sign * std::min(by_role.begin()->second, by_role.rbegin()->second);
      if (mesh.has(kDisturbed)) port.set(kDisturbed, 1);
    }
    std::ranges::move(ports, std::back_inserter(results));
  }
  return results;
}

/// Those that only the first has.
std::vector<std::string> endpoints_beyond(const Result& one, const Result& other) {
  std::set<std::string> known;
  for (const MeshEndpoint& endpoint : other.details.endpoints) known.insert(endpoint.name);
  std::vector<std::string> names;
  for (const MeshEndpoint& endpoint : one.details.endpoints) {
    if (!known.contains(endpoint.name)) names.push_back(endpoint.name);
  }
  return names;
}

// A point that a side lacks has no repetitions there.
PointComparison compare_point(const Point& old_point, const Point& new_point, SchemaOf schema_of,
                              FigureChoice& choice) {
  const Result& example = (old_point.repetitions.empty() ? new_point : old_point).example();
  PointComparison point{.example = {example.benchmark, example.parameters},
                        .old_repetitions = old_point.measured().size(),
                        .new_repetitions = new_point.measured().size()};
  if (is_unsupported(old_point) && is_unsupported(new_point)) {
    point.notes.emplace_back("unsupported, and measured in neither");
    return point;
  }
  if (old_point.repetitions.empty()) point.notes.emplace_back("only in NEW");
  if (new_point.repetitions.empty() && point.old_repetitions > 0)
    point.failure = "missing from NEW";
  if (const auto text = shortfall_of(old_point); !text.empty())
    point.notes.push_back("OLD: " + text);
  if (const auto text = shortfall_of(new_point); !text.empty()) point.failure = "NEW: " + text;
  point.failed_in_run = std::ranges::any_of(new_point.repetitions, [](const Result* result) {
    return result->status == Status::failed && began_to_measure(result);
  });
  for (const auto& [side, name] : {std::pair{&old_point, "OLD"}, {&new_point, "NEW"}}) {
    if (const auto count = std::ranges::count_if(side->measured(), is_disturbed); count > 0)
      point.notes.push_back(fmt::format("{}: disturbed in {}", name,
                                        format_count(static_cast<uint64_t>(count), "repetition")));
  }
  point.is_disturbed = std::ranges::any_of(repetitions_that_count(new_point), is_disturbed);
  if (point.old_repetitions == 0) return point;
  if (point.new_repetitions > 0) {
    const size_t notes = point.notes.size();
    for (const auto& [names, side] :
         {std::pair(endpoints_beyond(example, new_point.example()), "OLD"),
          {endpoints_beyond(new_point.example(), example), "NEW"}}) {
      if (!names.empty())
        point.notes.push_back(
            fmt::format("only {} has {}, so the ports are compared and not the totals", side,
                        list_names(names, 4)));
    }
    if (point.notes.size() > notes) return point;
  }
  compare_figures(old_point, new_point, schema_of(example), choice, point);
  if (point.new_repetitions == 0 || point.is_of_an_endpoint()) return point;

  std::ranges::move(parameter_notes(example.parameters, new_point.example().parameters),
                    std::back_inserter(point.notes));

  return point;
}

Change change_of(const FigureComparison& entry, double threshold) {
  if (!entry.test) return Change::inconclusive;
  // A rate that falls to 1/1.05 is the same slowdown as a time that grows by 5%.
  const double slowdown = std::log(entry.slowdown());
  if (std::abs(slowdown) > std::log1p(threshold)) {
    if (entry.corrected_p_value >= kSignificance || std::abs(slowdown) <= entry.least_change)
      return Change::inconclusive;
    return slowdown > 0 ? Change::worse : Change::better;
  }
  const double widest = std::max(entry.test->high, 1 / entry.test->low);
  return widest <= 1 + std::max(threshold, kLargeChange) ? Change::same : Change::inconclusive;
}

// Repetitions share a process and a stretch of time, so where they vary, whole runs differ by more
// than the test expects, and their minor figures most of all. The constants come from unchanged
// runs, as docs/compare.md has them.
void allow_for_drift(PointComparison& point, double threshold) {
  constexpr double kDriftPerSpread = 3;
  constexpr double kMinorDriftPerSpread = 7;
  constexpr double kSteadySpread = 0.025;
  constexpr double kAtRepetitions = 5;
  if (std::ranges::none_of(point.figures, &FigureComparison::is_main)) {
    for (FigureComparison& entry : point.figures) entry.is_main = true;
  }
  const auto spread_at = [&](double quantile, bool of_main) {
    std::vector<double> spreads;
    for (const FigureComparison& entry : point.figures) {
      if (entry.test && (entry.is_main || !of_main)) spreads.push_back(entry.test->spread);
    }
    return stats::quantile_of(std::move(spreads), quantile);
  };
  const double usual = spread_at(0.5, true);
  const double minor_drift = kMinorDriftPerSpread * (spread_at(0.75, false) - kSteadySpread);
  for (FigureComparison& entry : point.figures) {
    if (!entry.test) continue;
    // A figure that is far steadier than the others, such as a paced rate, is so by no chance.
    double drift = kDriftPerSpread * std::min(usual, 3 * entry.test->spread);
    if (!entry.is_main) drift = std::max(drift, minor_drift);
    const size_t repetitions = std::min(entry.old_values.size(), entry.new_values.size());
    drift *= std::min(1.0, kAtRepetitions / static_cast<double>(repetitions));
    entry.least_change = std::max(std::log1p(threshold), std::min(drift, std::log(kGrossChange)));
  }
}

// A step that holds most of a main figure's loss is its cause, however the other steps vary.
void name_causes(PointComparison& point, double threshold) {
  for (const FigureComparison& whole : point.figures) {
    if (!whole.is_main || !whole.figure.statistic || whole.change != Change::worse) continue;
    for (FigureComparison& part : point.figures) {
      if (part.is_main || part.figure.statistic != whole.figure.statistic ||
          2 * (part.new_value - part.old_value) < whole.new_value - whole.old_value)
        continue;
      part.least_change = std::min(part.least_change, whole.least_change);
      part.change = change_of(part, threshold);
    }
  }
}

void judge_changes(Comparison& comparison) {
  std::vector<FigureComparison*> tested;
  std::vector<double> p_values;
  for (PointComparison& point : comparison.points) {
    allow_for_drift(point, comparison.threshold);
    for (FigureComparison& entry : point.figures) {
      if (!entry.test) continue;
      tested.push_back(&entry);
      p_values.push_back(entry.test->p_value);
    }
  }
  const std::vector<double> corrected = stats::correct_p_values(p_values);
  for (size_t index = 0; index < tested.size(); ++index) {
    tested[index]->corrected_p_value = corrected[index];
    tested[index]->change = change_of(*tested[index], comparison.threshold);
  }
  for (PointComparison& point : comparison.points) {
    name_causes(point, comparison.threshold);
    for (FigureComparison& entry : point.figures) {
      entry.is_disturbed = point.is_disturbed && entry.test && entry.change == Change::worse;
      if (entry.is_disturbed) entry.change = Change::inconclusive;
    }
  }
}

Json figure_to_json(const FigureComparison& entry) {
  const auto& test = entry.test;
  return {{"metric", entry.figure.key()},
          {"old", entry.old_value},
          {"new", entry.new_value},
          {"ratio", entry.ratio},
          {"interval", test ? Json::array({test->low, test->high}) : Json()},
          {"p_value", test ? Json(entry.corrected_p_value) : Json()},
          {"uncorrected_p_value", test ? Json(test->p_value) : Json()},
          {"verdict", name_of(entry.change)},
          {"old_values", entry.old_values},
          {"new_values", entry.new_values}};
}

std::string plain_text(const Json& value) {
  if (value.is_null()) return "(none)";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

Json by_role(std::span<const host::Facts> hosts) {
  Json named = Json::object();
  std::map<std::string, size_t> seen;
  for (host::Facts host : hosts) {
    const std::string role = host.role.value_or("(none)");
    host.clock = {host.clock.source};
    const size_t ordinal = ++seen[role];
    // A mesh's members keep their names when another is drained.
    const std::string key = role == "member"
                                ? host.name + (host.device ? "/" + host.device->name : "")
                            : ordinal == 1 ? role
                                           : role + std::to_string(ordinal);
    named[key] = encode(host);
  }
  return named;
}

// A step's name, or a wildcard, stands only for usual figures, unless it ends in a statistic.
bool FigureChoice::is_chosen(const Figure& figure, bool is_usual, const Schema& schema) {
  const std::vector<std::string> spellings = spellings_of(figure, schema);
  offered_.insert(spellings.front());
  bool is_named = false;
  for (const std::string& pattern : patterns_) {
    const auto matches = [&](const std::string& spelling) {
      if (!is_usual && pattern.ends_with('*')) return false;
      return fnmatch(pattern.c_str(), spelling.c_str(), 0) == 0 ||
             (is_usual && spelling.starts_with(pattern + '.'));
    };
    if (std::ranges::none_of(spellings, matches)) continue;
    found_.insert(pattern);
    is_named = true;
  }
  return is_named;
}

std::vector<Figure> FigureChoice::figures_of(const Point& point, const Schema& schema) {
  std::vector<Figure> figures = usual_figures(point, schema, statistics_);
  if (patterns_.empty()) return figures;
  std::erase_if(figures, [&](const Figure& figure) { return !is_chosen(figure, true, schema); });
  for (const Figure& figure : other_figures(point.example(), schema)) {
    if (is_chosen(figure, false, schema)) add_once(figures, figure);
  }
  return figures;
}

}  // namespace

Comparison compare(std::span<const Document> old_runs, std::span<const Document> new_runs,
                   const ComparisonRules& rules) {
  std::array<Runs, 2> sides;
  std::deque<std::vector<Result>> results;  // A total could hide one port's fall.
  for (const Document& run : old_runs)
    sides[0].emplace_back(results.emplace_back(with_endpoints(with_ports(run.results))));
  for (const Document& run : new_runs)
    sides[1].emplace_back(results.emplace_back(with_endpoints(with_ports(run.results))));
  FigureChoice choice(rules.statistics, rules.figures);
  const auto [old_points, new_points] = pair_points(sides, rules.schema_of);
  Comparison comparison{
      .threshold = rules.threshold,
      .host_differences = host_differences(old_runs.front().hosts, new_runs.front().hosts)};
  for (size_t index = 0; index < old_points.size(); ++index) {
    // The mesh's own point tells of an endpoint that has come or gone.
    const Point& any =
        old_points[index].repetitions.empty() ? new_points[index] : old_points[index];
    if (any.example().parameters.contains(kEndpointKey) &&
        (old_points[index].repetitions.empty() || new_points[index].repetitions.empty()))
      continue;
    comparison.points.push_back(
        compare_point(old_points[index], new_points[index], rules.schema_of, choice));
  }
  choice.require_all_found();
  judge_changes(comparison);
  return comparison;
}

bool FigureComparison::is_suspect() const {
  if (change != Change::inconclusive || !test || !is_main) return false;
  const double worst = figure.better == Better::more ? 1 / test->low : test->high;
  return worst >= kGrossChange ||
         (std::log(slowdown()) > least_change && test->p_value < kNearlySignificant);
}

size_t Comparison::count(Change change) const {
  size_t total = 0;
  for (const PointComparison& point : points) {
    total += std::ranges::count(point.figures, change, &FigureComparison::change);
  }
  return total;
}

size_t Comparison::figure_count() const {
  size_t total = 0;
  for (const PointComparison& point : points) total += point.figures.size();
  return total;
}

size_t Comparison::failure_count() const {
  return points.size() - std::ranges::count(points, "", &PointComparison::failure);
}

bool Comparison::lacks_repetitions() const {
  return std::ranges::any_of(points, [](const PointComparison& point) {
    return std::ranges::any_of(point.figures, &FigureComparison::lacks_repetitions);
  });
}

bool Comparison::passes() const {
  return figure_count() > 0 && count(Change::worse) == 0 && failure_count() == 0;
}

Conclusion Comparison::conclusion() const {
  if (count(Change::worse) > 0) return Conclusion::regression;
  if (std::ranges::any_of(points, &PointComparison::failed_in_run)) return Conclusion::failed;
  if (!passes()) return Conclusion::not_measured;
  return count(Change::inconclusive) > 0 ? Conclusion::inconclusive : Conclusion::pass;
}

Json to_json(const Comparison& comparison, const Verdict& verdict) {
  Json file{{"format", kFormat},
            {"verdict", encode(verdict)},
            {"passed", verdict.outcome == Outcome::pass},
            {"conclusion", name_of(comparison.conclusion())},
            {"threshold", comparison.threshold},
            {"comparisons", Json::array()},
            {"failures", Json::array()},
            {"notes", Json::array()},
            {"host_differences", Json::array()}};
  for (const PointComparison& point : comparison.points) {
    const auto append = [&](const char* list, const Json& entry) {
      file[list].push_back(
          {{"benchmark", point.example.benchmark}, {"parameters", point.example.parameters}});
      file[list].back().update(entry);
    };
    for (const FigureComparison& entry : point.figures)
      append("comparisons", figure_to_json(entry));
    if (!point.failure.empty()) append("failures", {{"text", point.failure}});
    for (const std::string& note : point.notes) append("notes", {{"text", note}});
  }
  for (const Difference& difference : comparison.host_differences) {
    file["host_differences"].push_back(
        {{"key", difference.key}, {"old", difference.old_value}, {"new", difference.new_value}});
  }
  return file;
}

std::string Difference::text() const {
  return key + ": " + plain_text(old_value) + " -> " + plain_text(new_value);
}

std::vector<Difference> host_differences(std::span<const host::Facts> old_hosts,
                                         std::span<const host::Facts> new_hosts) {
  return differences_between(by_role(old_hosts), by_role(new_hosts));
}

}  // namespace rdmascope::result
