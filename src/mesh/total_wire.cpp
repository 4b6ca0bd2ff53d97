#include "mesh/total_wire.h"

namespace rdmascope::mesh {
namespace {

/// Places in a step's list. A bucket takes two: its distance from the last, and its samples.
namespace field {
enum : size_t {
  name,
  is_servers,
  failed,
  span,
  count,
  sum_high,
  sum_low,
  squares,
  min,
  max,
  buckets
};
}

Json step_to_wire(const result::Step& step) {
  const stats::Distribution& samples = step.samples;
  Json sent{step.name,
            step.side == Side::server,
            step.failed,
            step.span_ns,
            samples.count,
            static_cast<uint64_t>(samples.sum >> 64),
            static_cast<uint64_t>(samples.sum),
            static_cast<double>(samples.squared_deviations),
            samples.min,
            samples.max};
  uint64_t last = 0;
  for (const auto& [low, count] : samples.buckets) {
    sent.push_back(low - std::exchange(last, low));
    sent.push_back(count);
  }
  return sent;
}

result::Step step_from_wire(const Json& sent) {
  result::Step step{.name = sent.at(field::name),
                    .side = sent.at(field::is_servers).get<bool>() ? Side::server : Side::client,
                    .samples = {.count = sent.at(field::count),
                                .sum = Uint128{sent.at(field::sum_high).get<uint64_t>()} << 64 |
                                       sent.at(field::sum_low).get<uint64_t>(),
                                .squared_deviations = sent.at(field::squares).get<double>(),
                                .min = sent.at(field::min),
                                .max = sent.at(field::max)},
                    .failed = sent.at(field::failed),
                    .span_ns = sent.at(field::span)};
  auto& buckets = step.samples.buckets;
  uint64_t low = 0;
  for (size_t index = field::buckets; index < sent.size(); index += 2) {
    low += sent[index].get<uint64_t>();
    buckets.emplace_hint(buckets.end(), low, sent.at(index + 1).get<uint64_t>());
  }
  return step;
}

}  // namespace

Json total_to_wire(const result::Result& total, const Json& ordered) {
  Json sent{{"elapsed_ns", total.elapsed_ns},
            {"metrics", total.metrics},
            {"warnings", total.warnings},
            {"parameters", Json::object()},
            {"steps", Json::array()}};
  for (const auto& [key, value] : total.parameters.items()) {
    if (ordered.value(key, Json()) != value) sent["parameters"][key] = value;
  }
  for (const result::Step& step : total.steps) sent["steps"].push_back(step_to_wire(step));
  if (total.details.contains("gpus")) sent["gpus"] = total.details["gpus"];
  return sent;
}

result::Result total_from_wire(const Json& sent) {
  result::Result total{.elapsed_ns = sent.at("elapsed_ns"), .warnings = sent.at("warnings")};
  total.parameters.update(sent.at("parameters"));
  if (sent.contains("gpus")) total.details["gpus"] = sent["gpus"];
  total.metrics.update(sent.at("metrics"));
  for (const Json& step : sent.at("steps")) total.steps.push_back(step_from_wire(step));
  return total;
}

}  // namespace rdmascope::mesh
