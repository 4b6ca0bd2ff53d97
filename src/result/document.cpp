#include "result/document.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <filesystem>

#include "base/text.h"
#include "host/files.h"
#include "result/details.h"

namespace rdmascope::result {
namespace {

constexpr uint64_t kLargestFile = kGiB;
constexpr uint64_t kDeepestNesting = 64;
constexpr uint64_t kMostKeysInObject = 4096;
constexpr const char* kNameResultFile = "name a file that --json wrote";

Error no_result_file(const std::string& path, std::string cause,
                     std::string remedy = kNameResultFile) {
  return Error({.kind = FaultKind::usage,
                .message = path + " is not a result file",
                .cause = std::move(cause),
                .remedy = std::move(remedy)});
}

void check_before_parsing(const std::string& path, std::string_view text) {
  if (trim(text).empty()) throw no_result_file(path, "it is empty");
  if (text.substr(0, 4).find('\0') != std::string_view::npos) {
    throw no_result_file(path, "it is not UTF-8 text", "save it as UTF-8, not UTF-16");
  }
  const JsonExcess excess = excess_in_json(text, kDeepestNesting, kMostKeysInObject);
  if (excess == JsonExcess::depth) {
    throw no_result_file(path,
                         fmt::format("it nests deeper than the limit of {}", kDeepestNesting));
  }
  if (excess == JsonExcess::keys) {
    throw no_result_file(path, "an object in it has more than the limit of " +
                                   format_count(kMostKeysInObject, "key"));
  }
}

constexpr std::string_view kPeerKey = "peer_";

/// In the last list, a bucket takes two places: its distance from the last, and its samples.
using FlatStep = std::tuple<std::string, Side, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                            double, uint64_t, uint64_t, std::vector<uint64_t>>;

Step step_of(const StepEntry& entry) {
  Step step{entry.name,
            entry.side,
            {.count = entry.count},
            entry.failed,
            entry.span_ns.value_or(0),
            entry.queued == true};
  if (entry.count == 0) return step;
  codec::require(entry.sum_ns && entry.sum_ns->is_number() && entry.min_ns && entry.max_ns,
                 "a step with samples", "whole");
  stats::Distribution& samples = step.samples;
  const Json sum = entry.sum_ns.value_or(0);
  samples.sum = sum.is_number_float()
                    ? static_cast<Uint128>(std::clamp(sum.get<double>(), 0.0, 1e38))
                    : sum.get<uint64_t>();
  const long double deviation = entry.stddev_ns.value_or(0);
  samples.squared_deviations = deviation * deviation * (samples.count - 1);
  samples.min = entry.min_ns.value_or(0);
  samples.max = entry.max_ns.value_or(0);
  for (const auto& [low, count] : entry.histogram) samples.buckets[low] += count;
  return step;
}

Json error_to_json(const Fault& fault) {
  Json entry = encode(fault);
  for (const char* only_for_peers : {"error_number", "call_kind"}) entry.erase(only_for_peers);
  if (fault.symptom == Symptom::none) entry.erase("symptom");
  return entry;
}

void add_own_forms(const Result& result, Json& details) {
  details.erase("peer_times");
  for (const PeerTimes& times : result.details.peer_times)
    (details[fmt::format("{}{}", kPeerKey, times.place)] = encode(times)).erase("place");
  for (const PortResult& port : result.details.ports) {
    Json& entry = details["ports"].emplace_back(encode(port));
    if (port.link_bits_per_second == 0) entry.erase("link_bits_per_second");
    entry.update(port.result.metrics);
    entry.update(to_json(port.result));
  }
  // Where one of these lists could have entries, it is there without any too.
  const bool is_mesh = result.details.matrix.has_value();
  const bool is_watched = result.details.timeline.has_value();
  for (const auto& [list, is_due] : {std::pair{"culprits", is_mesh || has_ports(result)},
                                     {"endpoints", is_mesh},
                                     {"rails", is_mesh},
                                     {"stalls", is_watched},
                                     {"outages", is_watched && result.has(kOutages)}}) {
    if (is_due) details.emplace(list, Json::array());
  }
}

Result result_from_json(const Json& entry) {
  for (const char* key : {"benchmark", "status", "steps"})
    codec::require(entry.contains(key), key, "in every result");
  auto result = decode<Result>(entry);
  const auto details = entry.find("details");
  if (details == entry.end()) return result;
  for (const auto& [key, value] : details->items()) {
    if (key.starts_with(kPeerKey) && value.is_object()) {
      result.details.peer_times.emplace_back(decode<PeerTimes>(value)).place =
          parse_plain<uint64_t>(std::string_view(key).substr(kPeerKey.size())).value_or(0);
    }
    if (key != "ports") continue;
    for (const Json& port : value)
      result.details.ports.emplace_back(decode<PortResult>(port)).result = result_from_json(port);
  }
  return result;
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

void Document::record_host(const host::Facts& host) {
  for (host::Facts& known : hosts) {
    if (known.role != host.role || known.name != host.name) continue;
    if (!known.device) known = host;
    if (!known.device || !host.device || known.device->name == host.device->name) return;
  }
  hosts.push_back(host);
}

Document start_document(const std::vector<std::string>& command_line) {
  return {.tool = {"rdmascope", std::string(kVersion), command_line,
                   fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)))}};
}

Json encode_own(const Step& step) {
  const stats::Distribution& samples = step.samples;
  std::vector<uint64_t> buckets;
  uint64_t last = 0;
  for (const auto& [low, count] : samples.buckets)
    buckets.insert(buckets.end(), {low - std::exchange(last, low), count});
  return encode(FlatStep{step.name, step.side, step.failed, step.span_ns, samples.count,
                         samples.sum >> 64, samples.sum, samples.squared_deviations, samples.min,
                         samples.max, std::move(buckets)});
}

void decode_own(const Json& sent, Step& step) {
  if (!sent.is_array()) {
    step = step_of(decode<StepEntry>(sent));
    return;
  }
  const auto [name, side, failed, span, count, sum_high, sum_low, squares, min, max, buckets] =
      decode<FlatStep>(sent);
  step = {name, side, {count, Uint128{sum_high} << 64 | sum_low, squares, min, max}, failed, span};
  uint64_t low = 0;
  for (size_t place = 0; place + 1 < buckets.size(); place += 2) {
    low += buckets[place];
    step.samples.buckets.emplace_hint(step.samples.buckets.end(), low, buckets[place + 1]);
  }
}

StepEntry::StepEntry(const Step& step)
    : name(step.name), side(step.side), count(step.samples.count), failed(step.failed) {
  const stats::Distribution& samples = step.samples;
  if (count == 0) return;
  span_ns = step.span_ns;
  sum_ns.emplace(samples.sum >> 64 == 0 ? Json(static_cast<uint64_t>(samples.sum))
                                        : Json(static_cast<double>(samples.sum)));
  min_ns = samples.min;
  mean_ns = samples.mean();
  stddev_ns = samples.standard_deviation();
  p50_ns = samples.percentile(50);
  p90_ns = samples.percentile(90);
  p99_ns = samples.percentile(99);
  p999_ns = samples.percentile(99.9);
  max_ns = samples.max;
  if (step.is_queued) queued = true;
  histogram.assign(samples.buckets.begin(), samples.buckets.end());
}

Json to_json(const Result& result) {
  Json entry = encode(result);
  Json& steps = entry["steps"] = Json::array();
  for (const Step& step : result.steps) steps.push_back(encode(StepEntry(step)));
  Json& errors = entry["errors"] = Json::array();
  for (const Fault& fault : result.errors) errors.push_back(error_to_json(fault));
  Json& details = entry["details"];
  add_own_forms(result, details);
  if (details.empty()) entry.erase("details");
  return entry;
}

Json to_json(const Document& document) {
  Json file{{"format", kFormat}};
  file.update(encode(document));
  if (!document.unfinished) file.erase("unfinished");
  for (Json& host : file["hosts"]) host.emplace("device", Json::object());
  Json& results = file["results"] = Json::array();
  for (const Result& result : document.results) results.push_back(to_json(result));
  return file;
}

Document document_from_json(const Json& file) {
  auto document = decode<Document>(file);
  for (const Json& entry : file.at("results")) document.results.push_back(result_from_json(entry));
  if (document.unfinished && !document.results.empty()) {
    document.results.back().warn(
        "this file is unfinished: its run was killed or still lasts, so later points may be "
        "missing");
  }
  return document;
}

Document read_document(const std::string& path) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    throw usage_error(path + " is a folder",
                      "name the files in it: " + (std::filesystem::path(path) / "*.json").string());
  }
  const std::string text = host::read_file(path, kNameResultFile, kLargestFile);
  check_before_parsing(path, text);
  try {
    const Json parsed = Json::parse(text);
    if (!parsed.contains("format")) throw no_result_file(path, "it has no key 'format'");
    if (const int format = parsed["format"]; format != kFormat) {
      throw usage_error(fmt::format("{} is of format {}, and this rdmascope reads format {}", path,
                                    format, kFormat),
                        "read it with the version that wrote it, or a later one");
    }
    return document_from_json(parsed);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    throw no_result_file(
        path, fmt::format("{:.200}", printable(trim(reason.substr(reason.find(']') + 1)))));
  } catch (const Error& error) {
    if (error.fault().kind == FaultKind::usage) throw;
    throw no_result_file(path, error.fault().cause);
  }
}

std::string to_text(const Json& value) {
  std::string text;
  append_text(value, 0, text);
  return text + '\n';
}

}  // namespace rdmascope::result
