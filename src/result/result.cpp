#include "result/result.h"

namespace rdmascope::result {
namespace {

Status status_after(const std::vector<Fault>& errors) {
  const auto has = [&](FaultKind kind) {
    return std::ranges::count(errors, kind, &Fault::kind) > 0;
  };
  if (has(FaultKind::interrupted)) return Status::interrupted;
  return has(FaultKind::unsupported) ? Status::unsupported : Status::failed;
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

}  // namespace rdmascope::result
