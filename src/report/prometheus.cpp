#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>
#include <filesystem>
#include <map>
#include <set>

#include "base/text.h"
#include "host/files.h"
#include "report/formats.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

using Labels = std::map<std::string, std::string>;

std::string as_name(std::string text) {
  text = lower_case(text);
  std::ranges::replace_if(
      text, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return text;
}

Labels with(Labels labels, const Labels& more) {
  for (const auto& [name, value] : more) labels[name] = value;
  return labels;
}

std::string label_value(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

// The families of a file. A later sample takes the place of an earlier one with the same labels.
class Families {
 public:
  explicit Families(const std::string& path) {
    if (host::is_replaced_whole(path))
      shared_["file"] = std::filesystem::absolute(path).lexically_normal();
  }

  void add(const std::string& name, const std::string& help, const Labels& labels, double value) {
    add_to("rdmascope_" + name, "gauge", help, "", labels, value);
  }
  /// In Prometheus' own units, which are seconds and bytes.
  void add_metric(const std::string& prefix, std::string name, const Labels& labels, double value) {
    const std::string help = fmt::format("The metric {} of rdmascope's {}.", name,
                                         prefix.empty() ? "result" : "latest interval");
    if (name == "bits_per_second") return;  // bytes_per_second says the same
    const auto convert = [&](std::string_view from, std::string_view to, double divisor) {
      if (!name.ends_with(from)) return;
      name.replace(name.size() - from.size(), from.size(), to);
      value /= divisor;
    };
    convert("_ns", "_seconds", 1e9);
    convert("_ns_per_gib", "_seconds_per_gib", 1e9);
    convert("bits_per_second", "bytes_per_second", 8);
    add(prefix + as_name(name), help, labels, value);
  }
  void add_step(const Step& step, const Labels& of_result) {
    Labels labels =
        with(of_result, {{"step", step.name}, {"side", std::string(name_of(step.side))}});
    if (step.is_queued) labels["queued"] = "true";
    const auto add_part = [&](const char* suffix, const Labels& its_labels, double value) {
      add_to("rdmascope_step_seconds", "summary", "The times of a step.", suffix, its_labels,
             value);
    };
    for (const double quantile : {0.5, 0.9, 0.99, 0.999, 1.0}) {
      const uint64_t time =
          quantile < 1 ? step.samples.percentile(100 * quantile) : step.samples.max;
      add_part("", with(labels, {{"quantile", fmt::format("{}", quantile)}}),
               static_cast<double>(time) / 1e9);
    }
    add_part("_sum", labels, static_cast<double>(step.samples.sum) / 1e9);
    add_part("_count", labels, static_cast<double>(step.samples.count));
  }
  void add_counters(const std::string& prefix, const result::CountersBySide& counters,
                    const Labels& labels) {
    for (const auto& [side, moved] : counters) {
      for (const auto& [name, count] : moved) {
        add(prefix + "port_events", "How far one of a port's counters moved.",
            with(labels, {{"side", side}, {"event", name}}), static_cast<double>(count));
      }
    }
  }

  std::string text() const {
    std::string text;
    for (const auto& [name, family] : families_) {
      text += family.heading;
      for (const auto& [series, value] : family.samples)
        text += fmt::format("{} {}\n", series, value);
    }
    return text;
  }

 private:
  struct Family {
    std::string heading;
    std::map<std::string, double> samples;
  };

  void add_to(const std::string& name, const char* type, const std::string& help,
              const char* suffix, const Labels& labels, double value) {
    std::vector<std::string> pairs;
    // Without control characters, a JSON string is escaped just as a label's value is.
    for (const auto& [key, text] : with(labels, shared_))
      pairs.push_back(key + '=' + Json(printable(text)).dump());
    Family& family = families_[name];
    family.heading = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
    family.samples[name + suffix +
                   (pairs.empty() ? "" : fmt::format("{{{}}}", fmt::join(pairs, ",")))] = value;
  }

  Labels shared_;
  std::map<std::string, Family> families_;
};

Labels labels_of(const Json& source, std::vector<std::string> keys) {
  keys.insert(keys.end(),
              {"benchmark", "device", "op", "size", "mix", "kind", "peer", "run_name", "loopback"});
  Labels labels;
  for (const std::string& key : keys) {
    if (source.contains(key)) labels[as_name(key)] = label_value(source[key]);
  }
  return labels;
}

/// `unsound` gathers the points of which a repetition has failed.
void add_result(Families& families, const Result& result, const Labels& labels,
                std::set<Labels>& unsound) {
  if (result.status != Status::ok || !result.details.culprits.empty()) unsound.insert(labels);
  families.add("ok",
               "1 if every repetition of the point was measured without a failure or a culprit.",
               labels, unsound.contains(labels) ? 0 : 1);
  families.add_metric("", "elapsed_ns", labels, static_cast<double>(result.elapsed_ns));
  for (const auto& metric : result.metrics.items()) {
    if (metric.value().is_number()) families.add_metric("", metric.key(), labels, metric.value());
  }
  for (const Step& step : result.steps) {
    if (step.samples.count > 0) families.add_step(step, labels);
  }
  families.add_counters("", result.counters, labels);
  for (const result::Finding& culprit : result.details.culprits) {
    families.add("culprit", "1 for each host, port or pair that the run blames.",
                 with(labels, {{"names", fmt::format("{}", fmt::join(culprit.names, " "))},
                               {"problem", std::string(name_of(culprit.problem))}}),
                 1);
  }
}

}  // namespace

std::string render_prometheus(const result::Document& document, const std::string& path) {
  Families families(path);
  families.add("finished", "0 while the run lasts, or if it was killed.", {},
               document.unfinished ? 0 : 1);
  const result::Outcome outcome = document.verdict.value_or(result::Verdict()).outcome;
  for (const std::string name : names_of(outcome)) {
    if (document.unfinished) break;
    families.add("verdict", "1 for the outcome of the run, and 0 for the others.",
                 {{"outcome", name}}, name == name_of(outcome) ? 1 : 0);
  }
  if (document.tool.plan) {
    families.add("checks_passed", "1 if the plan's checks, or --expect, passed.", {},
                 outcome == result::Outcome::pass ? 1 : 0);
  }
  const PointNames names(document.results);
  std::set<Labels> unsound;
  for (const Result& result : document.results) {
    Labels labels = labels_of(result.parameters, names.keys(result.benchmark));
    // A mesh has its flows' benchmark among its parameters.
    labels["command"] = result.benchmark;
    labels.emplace("benchmark", result.benchmark);
    const std::vector<result::PortResult> ports = result::ports_in(result);
    if (ports.size() != 1) add_result(families, result, labels, unsound);
    for (const result::PortResult& port : ports)
      add_result(families, port.result, with(labels, {{"device", port.device}}), unsound);
  }
  return families.text();
}

std::string render_prometheus_intervals(std::span<const Interval> intervals,
                                        const std::string& path) {
  Families families(path);
  for (const Interval& interval : intervals) {
    const Labels labels = labels_of(encode(interval), {"thread"});
    const Json figures = encode(interval.metrics);
    for (const auto& metric : figures.items())
      families.add_metric("interval_", metric.key(), labels, metric.value());
    families.add("interval_down", "1 if the latest interval ended in an outage.", labels,
                 interval.is_down == true ? 1 : 0);
    if (interval.counters) families.add_counters("interval_", *interval.counters, labels);
  }
  return families.text();
}

}  // namespace rdmascope::report
