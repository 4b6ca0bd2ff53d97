#include "datapath/loops/pass_counts.h"

#include <numeric>

#include "datapath/protocol.h"

namespace rdmascope::datapath {

void PassCounts::add(const PassCounts& other) {
  for (size_t index = 0; index < completed.size(); ++index) {
    completed[index] += other.completed[index];
    arrived[index] += other.arrived[index];
  }
  sending_ns += other.sending_ns;
  receiving_ns += other.receiving_ns;
  cpu_ns += other.cpu_ns;
  cpu_span_ns += other.cpu_span_ns;
}

Json PassCounts::to_json() const {
  return {{"completed", completed},       {"arrived", arrived}, {"sending_ns", sending_ns},
          {"receiving_ns", receiving_ns}, {"cpu_ns", cpu_ns},   {"cpu_span_ns", cpu_span_ns}};
}

PassCounts PassCounts::from_json(const Json& sent, size_t qps) {
  PassCounts counts(0);
  counts.completed = read_numbers(sent.at("completed"), qps);
  counts.arrived = read_numbers(sent.at("arrived"), qps);
  counts.sending_ns = sent.at("sending_ns").get<uint64_t>();
  counts.receiving_ns = sent.at("receiving_ns").get<uint64_t>();
  counts.cpu_ns = sent.at("cpu_ns").get<uint64_t>();
  counts.cpu_span_ns = sent.at("cpu_span_ns").get<uint64_t>();
  return counts;
}

std::vector<uint64_t> delivered(const Workload& work, const PassCounts& source,
                                const PassCounts& sink) {
  if (work.transport.is_reliable) return source.completed;
  std::vector<uint64_t> arrived = sink.arrived;
  for (size_t index = 0; index < arrived.size(); ++index) {
    arrived[index] = std::min(arrived[index], source.completed[index]);
  }
  return arrived;
}

uint64_t sum_of(const std::vector<uint64_t>& counts) {
  return std::accumulate(counts.begin(), counts.end(), uint64_t{0});
}

}  // namespace rdmascope::datapath
