#include "traffic/passes/tally.h"

#include <numeric>

#include "traffic/protocol.h"

namespace rdmascope::traffic {

void Tally::add(const Tally& other) {
  for (size_t index = 0; index < completed.size(); ++index) {
    completed[index] += other.completed[index];
    arrived[index] += other.arrived[index];
  }
  sending_ns += other.sending_ns;
  receiving_ns += other.receiving_ns;
  cpu_ns += other.cpu_ns;
  cpu_span_ns += other.cpu_span_ns;
}

Json Tally::to_json() const {
  return {{"completed", completed},       {"arrived", arrived}, {"sending_ns", sending_ns},
          {"receiving_ns", receiving_ns}, {"cpu_ns", cpu_ns},   {"cpu_span_ns", cpu_span_ns}};
}

Tally Tally::from_json(const Json& sent, size_t qps) {
  Tally tally(0);
  tally.completed = read_numbers(sent.at("completed"), qps);
  tally.arrived = read_numbers(sent.at("arrived"), qps);
  tally.sending_ns = sent.at("sending_ns").get<uint64_t>();
  tally.receiving_ns = sent.at("receiving_ns").get<uint64_t>();
  tally.cpu_ns = sent.at("cpu_ns").get<uint64_t>();
  tally.cpu_span_ns = sent.at("cpu_span_ns").get<uint64_t>();
  return tally;
}

uint64_t sum_of(const std::vector<uint64_t>& counts) {
  return std::accumulate(counts.begin(), counts.end(), uint64_t{0});
}

}  // namespace rdmascope::traffic
