#include "result/result.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <tuple>

#include "base/version.h"

namespace rdmascope::result {
namespace {

Status status_after(const std::vector<Fault>& errors) {
  const auto has = [&](FaultKind kind) {
    return std::ranges::count(errors, kind, &Fault::kind) > 0;
  };
  if (has(FaultKind::interrupted)) return Status::interrupted;
  return has(FaultKind::unsupported) ? Status::unsupported : Status::failed;
}

std::string device_of(const Json& host) {
  return host.value("device", Json::object()).value("name", "");
}

}  // namespace

std::optional<double> number_in(const Json& object, std::string_view key) {
  const auto found = object.find(key);
  if (found == object.end() || !found->is_number()) return std::nullopt;
  return found->get<double>();
}

void Result::merge(const Metric& metric, const Result& part) {
  if (!part.has(metric)) return;
  if (metric.merge == Merge::sum) add(metric, part.count(metric));
  if (metric.merge == Merge::highest) set(metric, std::max(count(metric), part.count(metric)));
}

void Result::add_step(std::string_view name, Side side, const stats::Recorder& recorder) {
  add_step({std::string(name), side, recorder.distribution(), recorder.failed(), recorder.span()});
}

void Result::add_step(Step step) {
  if (step.samples.count == 0 && step.failed == 0) return;
  for (Step& known : steps) {
    if (known.name != step.name || known.side != step.side) continue;
    known.samples.merge(step.samples);
    known.failed += step.failed;
    known.span_ns += step.span_ns;
    return;
  }
  steps.push_back(std::move(step));
}

const Step* Result::find_step(std::string_view name, Side side) const {
  const auto found = std::ranges::find_if(
      steps, [&](const Step& step) { return step.name == name && step.side == side; });
  return found == steps.end() ? nullptr : &*found;
}

void Result::add_error(Fault fault) {
  const auto identity = [](const Fault& entry) {
    return std::tie(entry.step, entry.side, entry.host, entry.message, entry.call, entry.status);
  };
  if (const auto like = std::ranges::find(errors, identity(fault), identity);
      like != errors.end()) {
    like->count += fault.count;
  } else {
    errors.push_back(std::move(fault));
  }
  status = status_after(errors);
}

std::vector<Json> gpus_in(const Result& result) {
  std::vector<Json> gpus;
  const auto add = [&](const Json& gpu) {
    if (gpu.is_object() && std::ranges::all_of(gpu, &Json::is_string)) gpus.push_back(gpu);
  };
  for (const char* key : {"client_gpu", "server_gpu"}) add(result.details.value(key, Json()));
  for (const Json& gpu : result.details.value("gpus", Json())) add(gpu);
  return gpus;
}

void Document::record_host(const Json& host) {
  for (Json& known : hosts) {
    if (known["role"] != host.at("role") || known["name"] != host.at("name")) continue;
    if (device_of(known).empty()) known = host;
    if (device_of(host).empty() || device_of(known) == device_of(host)) return;
  }
  hosts.push_back(host);
}

Document start_document(const std::vector<std::string>& command_line) {
  return {
      .tool = {{"name", "rdmascope"},
               {"version", kVersion},
               {"command", command_line},
               {"started", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)))}}};
}

}  // namespace rdmascope::result
