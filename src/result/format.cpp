#include "result/format.h"

#include <algorithm>

#include "base/fault_json.h"
#include "base/text.h"
#include "result/enum_names.h"

namespace rdmascope::result {
namespace {

Json sum_to_json(Uint128 sum) {
  return sum >> 64 == 0 ? Json(static_cast<uint64_t>(sum)) : Json(static_cast<double>(sum));
}

// This and the next throw for anything else.
Side side_named(const std::string& name) {
  static const Json kSides{{"client", Side::client}, {"server", Side::server}};
  return kSides.at(name);
}

Json as_object(const Json& value) {
  Json object = Json::object();
  object.update(value);
  return object;
}

Json object_at(const Json& entry, const char* key) {
  return as_object(entry.value(key, Json::object()));
}

bool fits_one_line(const Json& value) {
  if (value.is_object()) return value.empty();
  return !value.is_array() || std::ranges::all_of(value, [](const Json& item) {
    return item.is_number() || item.is_null() || (item.is_array() && fits_one_line(item));
  });
}

void append_text(const Json& value, size_t indent, std::string& text) {
  if (fits_one_line(value)) {
    // The file may be shown on a terminal, and JSON itself escapes only the C0 controls.
    const auto* words = value.get_ptr<const std::string*>();
    const bool escapes_all = words != nullptr && printable(*words) != *words;
    text += value.dump(-1, ' ', escapes_all, Json::error_handler_t::replace);
    return;
  }
  text += value.is_object() ? '{' : '[';
  for (auto item = value.begin(); item != value.end(); ++item) {
    text += item == value.begin() ? "\n" : ",\n";
    text.append(indent + 2, ' ');
    if (value.is_object()) {
      append_text(item.key(), 0, text);
      text += ": ";
    }
    append_text(*item, indent + 2, text);
  }
  text += '\n' + std::string(indent, ' ') + (value.is_object() ? '}' : ']');
}

}  // namespace

Json to_json(const Step& step) {
  const stats::Distribution& samples = step.samples;
  Json entry{{"name", step.name},
             {"side", name_of(step.side)},
             {"count", samples.count},
             {"failed", step.failed}};
  if (samples.count == 0) return entry;
  Json histogram = Json::array();
  for (const auto& [low, count] : samples.buckets) histogram.push_back({low, count});
  entry.update({{"span_ns", step.span_ns},
                {"sum_ns", sum_to_json(samples.sum)},
                {"min_ns", samples.min},
                {"mean_ns", samples.mean()},
                {"stddev_ns", samples.standard_deviation()},
                {"p50_ns", samples.percentile(50)},
                {"p90_ns", samples.percentile(90)},
                {"p99_ns", samples.percentile(99)},
                {"p999_ns", samples.percentile(99.9)},
                {"max_ns", samples.max},
                {"histogram", std::move(histogram)}});
  return entry;
}

Json to_json(const Result& result) {
  Json entry{{"benchmark", result.benchmark},   {"parameters", result.parameters},
             {"repetition", result.repetition}, {"status", name_of(result.status)},
             {"elapsed_ns", result.elapsed_ns}, {"metrics", result.metrics},
             {"steps", Json::array()},          {"errors", Json::array()},
             {"warnings", result.warnings},     {"counters", result.counters}};
  for (const Step& step : result.steps) entry["steps"].push_back(to_json(step));
  for (const Fault& fault : result.errors) entry["errors"].push_back(fault_to_json(fault));
  if (!result.details.empty()) entry["details"] = result.details;
  return entry;
}

Json to_json(const Document& document) {
  Json file{{"format", kFormat},
            {"tool", document.tool},
            {"hosts", document.hosts},
            {"results", Json::array()}};
  for (const Result& result : document.results) file["results"].push_back(to_json(result));
  return file;
}

Step step_from_json(const Json& entry) {
  Step step{.name = entry.at("name"),
            .side = side_named(entry.value("side", "client")),
            .failed = entry.value("failed", uint64_t{0}),
            .span_ns = entry.value("span_ns", uint64_t{0})};
  stats::Distribution& samples = step.samples;
  samples.count = entry.at("count");
  if (samples.count == 0) return step;
  const Json& sum = entry.at("sum_ns");
  samples.sum = sum.is_number_float()
                    ? static_cast<Uint128>(std::clamp(sum.get<double>(), 0.0, 1e38))
                    : sum.get<uint64_t>();
  const long double deviation = entry.value("stddev_ns", 0.0);
  samples.squared_deviations = deviation * deviation * (samples.count - 1);
  samples.min = entry.at("min_ns");
  samples.max = entry.at("max_ns");
  for (const Json& bucket : entry.at("histogram")) {
    samples.buckets[bucket.at(0).get<uint64_t>()] += bucket.at(1).get<uint64_t>();
  }
  return step;
}

Result result_from_json(const Json& entry) {
  Result result{.benchmark = entry.at("benchmark"),
                .parameters = object_at(entry, "parameters"),
                .repetition = entry.value("repetition", uint64_t{0}),
                .status = enum_named<Status>(entry.at("status").get<std::string>(), kStatusNames)
                              .value_or(Status::failed),
                .elapsed_ns = entry.value("elapsed_ns", uint64_t{0}),
                .metrics = object_at(entry, "metrics"),
                .warnings = entry.value("warnings", std::vector<std::string>()),
                .counters = object_at(entry, "counters"),
                .details = object_at(entry, "details")};
  for (const Json& step : entry.at("steps")) result.steps.push_back(step_from_json(step));
  for (const Json& fault : entry.value("errors", Json::array()))
    result.errors.push_back(fault_from_json(fault));
  return result;
}

Document document_from_json(const Json& file) {
  Document document{.tool = object_at(file, "tool"),
                    .is_unfinished = file.value(kUnfinishedKey, false)};
  for (const Json& host : file.value("hosts", Json::array()))
    document.hosts.push_back(as_object(host));
  for (const Json& entry : file.at("results")) document.results.push_back(result_from_json(entry));
  if (document.is_unfinished && !document.results.empty()) {
    document.results.back().warn(
        "this file is unfinished: its run was killed or still lasts, so later points may be "
        "missing");
  }
  return document;
}

std::string to_text(const Json& value) {
  std::string text;
  append_text(value, 0, text);
  return text + '\n';
}

}  // namespace rdmascope::result
