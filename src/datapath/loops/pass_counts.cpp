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
  return {{"completed", completed},
          {"arrived", arrived},
          {"sending_ns", sending_ns},
          {"receiving_ns", receiving_ns},
          {"cpu_ns", cpu_ns},
          {"cpu_span_ns", cpu_span_ns},
          {"first_post", first_post.value_or(0)},
          {"last_arrival", last_arrival}};
}

PassCounts PassCounts::from_json(const Json& sent, size_t qps) {
  PassCounts counts(0);
  counts.completed = read_numbers(sent.at("completed"), qps);
  counts.arrived = read_numbers(sent.at("arrived"), qps);
  counts.sending_ns = sent.at("sending_ns").get<uint64_t>();
  counts.receiving_ns = sent.at("receiving_ns").get<uint64_t>();
  counts.cpu_ns = sent.at("cpu_ns").get<uint64_t>();
  counts.cpu_span_ns = sent.at("cpu_span_ns").get<uint64_t>();
  if (sent.contains("first_post")) {
    counts.first_post = sent.at("first_post").get<uint64_t>();
    counts.last_arrival = sent.at("last_arrival").get<uint64_t>();
  }
  return counts;
}

void time_arrivals(PassCounts& own, PassCounts& peers, const ClockOffset& offset) {
  const auto between = [](uint64_t start, uint64_t end) {
    return static_cast<uint64_t>(std::max<int64_t>(static_cast<int64_t>(end - start), 0));
  };
  if (peers.last_arrival != 0) {
    peers.receiving_ns = between(own.first_post.value_or(0),
                                 peers.last_arrival - static_cast<uint64_t>(offset.least));
  }
  if (own.last_arrival != 0) {
    own.receiving_ns = between(peers.first_post.value_or(0) - static_cast<uint64_t>(offset.most),
                               own.last_arrival);
  }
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

Direction direction_of(const Workload& work, const PassCounts& source, const PassCounts& sink) {
  return {sum_of(delivered(work, source, sink)),
          std::max(source.sending_ns, work.transport.is_reliable ? 0 : sink.receiving_ns)};
}

uint64_t sum_of(const std::vector<uint64_t>& counts) {
  return std::accumulate(counts.begin(), counts.end(), uint64_t{0});
}

}  // namespace rdmascope::datapath
