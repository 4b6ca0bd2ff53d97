#include "datapath/loops/pass.h"

#include <numeric>

namespace rdmascope::datapath {

void PassCounts::add(const PassCounts& other) {
  for (size_t index = 0; index < completed.size(); ++index) {
    completed[index] += other.completed[index];
    arrived[index] += other.arrived[index];
  }
  by_entry.resize(std::max(by_entry.size(), other.by_entry.size()));
  for (size_t entry = 0; entry < other.by_entry.size(); ++entry)
    by_entry[entry] += other.by_entry[entry];
  sending_ns += other.sending_ns;
  receiving_ns += other.receiving_ns;
  cpu_ns += other.cpu_ns;
  cpu_span_ns += other.cpu_span_ns;
}

void PassCounts::add_concurrent(PassCounts other) {
  for (const auto window :
       {&PassCounts::sending_ns, &PassCounts::receiving_ns, &PassCounts::cpu_span_ns})
    other.*window -= std::min(other.*window, this->*window);
  add(other);
}

void count_entries(const Workload& work, std::span<const QpState> qps, PassCounts& counts) {
  if (!work.mix) return;
  counts.by_entry.resize(work.mix->entries().size());
  for (const QpState& qp : qps) {
    const uint64_t first = qp.sender ? qp.sender->first_number() : 0;
    for (size_t entry = 0; entry < counts.by_entry.size(); ++entry) {
      counts.by_entry[entry] += work.mix->count_before(entry, first + qp.completed) -
                                work.mix->count_before(entry, first);
    }
  }
}

void time_arrivals(PassCounts& own, PassCounts& peers, const ClockOffset& offset) {
  const auto between = [](uint64_t start, uint64_t end) {
    return static_cast<uint64_t>(std::max<int64_t>(static_cast<int64_t>(end - start), 0));
  };
  if (peers.last_arrival != 0) {
    peers.receiving_ns =
        between(own.first_post, peers.last_arrival - static_cast<uint64_t>(offset.least));
  }
  if (own.last_arrival != 0) {
    own.receiving_ns =
        between(peers.first_post - static_cast<uint64_t>(offset.most), own.last_arrival);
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

uint64_t bytes_of(const Workload& work, const PassCounts& source, uint64_t messages) {
  if (!work.mix) return messages * work.size;
  const std::vector<Mix::Entry>& entries = work.mix->entries();
  uint64_t bytes = 0;
  for (size_t entry = 0; entry < std::min(entries.size(), source.by_entry.size()); ++entry)
    bytes += source.by_entry[entry] * entries[entry].size;
  return bytes;
}

Delivery direction_of(const Workload& work, const PassCounts& source, const PassCounts& sink) {
  const uint64_t messages = sum_of(delivered(work, source, sink));
  return {messages, bytes_of(work, source, messages),
          std::max(source.sending_ns, work.transport.is_reliable ? 0 : sink.receiving_ns)};
}

uint64_t sum_of(const std::vector<uint64_t>& counts) {
  return std::accumulate(counts.begin(), counts.end(), uint64_t{0});
}

}  // namespace rdmascope::datapath
