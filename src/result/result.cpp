#include "result/result.h"

#include "base/text.h"

namespace rdmascope::result {
namespace {

Status status_after(const std::vector<Fault>& errors) {
  const auto has = [&](FaultKind kind) {
    return std::ranges::count(errors, kind, &Fault::kind) > 0;
  };
  if (has(FaultKind::interrupted)) return Status::interrupted;
  return has(FaultKind::unsupported) ? Status::unsupported : Status::failed;
}

void merge_metric(Result& total, uint64_t earlier_ns, const Result& part, const Metric& metric,
                  Timing timing) {
  const std::optional<double> own = total.find(metric);
  const std::optional<double> added = part.find(metric);
  const auto adopt = [&] { total.metrics[metric.name] = part.metrics[metric.name]; };
  if (metric.merge == Merge::sum) {
    if (added) total.add(metric, part.count(metric));
  } else if (metric.merge == Merge::highest) {
    if (added > own) adopt();
  } else if (earlier_ns == 0 && added) {
    adopt();
  } else if (part.elapsed_ns == 0 || (!own && !added)) {
    return;
  } else if (metric.merge == Merge::rate ||
             (metric.merge == Merge::mean && timing == Timing::in_turn && own && added)) {
    const double work = own.value_or(0) * static_cast<double>(earlier_ns) +
                        added.value_or(0) * static_cast<double>(part.elapsed_ns);
    total.set(metric, work / static_cast<double>(total.elapsed_ns));
  } else {
    total.metrics.erase(metric.name);
  }
}

}  // namespace

std::optional<double> number_in(const Json& object, std::string_view key) {
  const auto found = object.find(key);
  if (found == object.end() || !found->is_number()) return std::nullopt;
  return found->get<double>();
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

Details::Details() = default;
Details::Details(const Details& other) = default;
Details::Details(Details&& other) noexcept = default;
Details& Details::operator=(const Details& other) = default;
Details& Details::operator=(Details&& other) noexcept = default;
Details::~Details() = default;

std::vector<PortResult> ports_in(const Result& whole) {
  if (!has_ports(whole)) return {};
  std::vector<PortResult> ports = whole.details.ports;
  for (PortResult& port : ports) {
    port.result.benchmark = whole.benchmark;
    port.result.repetition = whole.repetition;
    port.result.parameters = whole.parameters;
    port.result.parameters.erase("ports");
    port.result.parameters["port"] = port.device;
  }
  return ports;
}

std::vector<Result> with_ports(std::span<const Result> results) {
  std::vector<Result> all;
  for (const Result& whole : results) {
    all.push_back(whole);
    for (PortResult& port : ports_in(whole)) all.push_back(std::move(port.result));
  }
  return all;
}

std::vector<Result> by_port(std::span<const Result> results) {
  std::vector<Result> all = with_ports(results);
  std::erase_if(all, has_ports);
  return all;
}

std::vector<host::GpuFacts> gpus_in(const Result& result) {
  std::vector<host::GpuFacts> gpus;
  for (const auto& gpu : {result.details.client_gpu, result.details.server_gpu}) {
    if (gpu) gpus.push_back(*gpu);
  }
  for (const auto& [port, gpu] : result.details.gpus) gpus.push_back(gpu);
  return gpus;
}

void merge(Result& total, const Result& part, const Declaration& declared, Timing timing) {
  const auto time_added = [timing](uint64_t own, uint64_t other) {
    return timing == Timing::in_turn ? other : other - std::min(own, other);
  };
  for (Step step : part.steps) {
    const Step* known = total.find_step(step.name, step.side);
    if (known != nullptr) step.span_ns = time_added(known->span_ns, step.span_ns);
    total.add_step(std::move(step));
  }
  const uint64_t earlier_ns = total.elapsed_ns;
  total.elapsed_ns += time_added(earlier_ns, part.elapsed_ns);
  for (const Metric* metric : declared.metrics)
    merge_metric(total, earlier_ns, part, *metric, timing);
  merge_metric(total, earlier_ns, part, kDisturbed, timing);
  if (total.details.doubts.empty()) total.details.doubts = part.details.doubts;
  add_counters(total.counters, part.counters);
}

void stretch(Result& total, uint64_t elapsed_ns, const Declaration& declared) {
  merge(total, {.elapsed_ns = elapsed_ns}, declared, Timing::at_once);
}

void drop_rates(Result& result, const Declaration& declared) {
  for (const Metric* metric : declared.metrics) {
    if (metric->merge != Merge::sum && metric->merge != Merge::highest)
      result.metrics.erase(metric->name);
  }
}

void add_counters(CountersBySide& total, const CountersBySide& more) {
  for (const auto& [side, counters] : more) {
    for (const auto& [name, moved] : counters) total[side][name] += moved;
  }
}

void add_unlike_warnings(Result& total, const std::vector<std::string>& warnings) {
  constexpr size_t kMostWarnings = 20;
  for (const std::string& warning : warnings) {
    if (total.warnings.size() < kMostWarnings &&
        std::ranges::count(total.warnings, without_numbers(warning), without_numbers) == 0)
      total.warnings.push_back(warning);
  }
}

}  // namespace rdmascope::result

CODEC(, rdmascope::result::Details);
CODEC(, rdmascope::result::Result);
