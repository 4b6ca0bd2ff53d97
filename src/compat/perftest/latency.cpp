// The runs of the four latency programs.

#include "benchmarks/latency/metrics.h"
#include "compat/perftest/meeting.h"
#include "datapath/perftest/latency_loop.h"

namespace rdmascope::compat::perftest {
namespace {

namespace latency = benchmarks::latency;
using datapath::perftest::LatencyLoop;

// Beyond so many the result has only their histogram.
constexpr size_t kMostListed = 100'000;

void keep_round_trips(const Test& test, Session& session, const LatencyLoop& loop,
                      bool is_stand_in) {
  std::span<const uint64_t> posts = loop.post_times();
  // perftest calibrates its clock, for a fifth of a second, before it answers the first message.
  if (!is_stand_in && loop.starts() && !test.fetches() && !posts.empty()) posts = posts.subspan(1);
  stats::Recorder round_trips = loop.round_trips_in_window();
  std::vector<uint64_t> listed;
  for (size_t index = 1; index < posts.size(); ++index) {
    round_trips.record(posts[index - 1], posts[index]);
    if (posts.size() <= kMostListed) listed.push_back(posts[index] - posts[index - 1]);
  }
  const stats::Distribution samples = round_trips.distribution();
  if (samples.count == 0) return;
  result::Result& result = session.result();
  // Whichever end takes it, it is the round trip that `latency` has on its client.
  result.add_step(latency::kRoundTrip.name, Side::client, round_trips);
  result.elapsed_ns = round_trips.span();
  result.set(kMessages, samples.count);
  result.set(latency::kMessagesPerSecond, per_second(samples.count, result.elapsed_ns));
  if (!test.fetches())
    result.set(latency::kOneWayEstimateNs, static_cast<double>(samples.percentile(50)) / 2);
  result.details.round_trips_ns.assign(listed.begin(), listed.end());
}

std::vector<double> samples_of(const Test& test, std::span<const uint64_t> posts) {
  const double scale =
      (test.reports_cycles ? Clock::ticks_per_second() / 1e9 : 1e-3) / (test.fetches() ? 1 : 2);
  std::vector<double> samples(posts.size() - 1);
  for (size_t index = 0; index < samples.size(); ++index)
    samples[index] = static_cast<double>(posts[index + 1] - posts[index]) * scale;
  return samples;
}

}  // namespace

void run_latency(const Test& test, Session& session, Meeting& meeting) {
  if (test.is_passive()) {
    meeting.await_client();
    meeting.print(rule());
    meeting.part();
    return;
  }
  Peer& peer = meeting.peer();
  LatencyLoop loop(meeting.loop_setting());
  meeting.print(heading(test));
  for (const uint32_t size : meeting.sizes()) {
    meeting.begin_size(size);
    if (test.uses_receives()) peer.barrier("get ready to run");
    {
      const Finally keep([&] { keep_round_trips(test, session, loop, peer.is_stand_in()); });
      loop.measure(test.amount, std::chrono::microseconds(test.gap_us));
    }
    meeting.publish(
        test.amount.is_timed()
            ? timed_latency_row(test, size, loop.counted_in_window(), meeting.cpu_percent())
            : latency_row(test, size, samples_of(test, loop.post_times())));
  }
  meeting.print(rule());
  if (test.program.op != Operation::write) peer.barrier("finish its run");
  meeting.part();
}

}  // namespace rdmascope::compat::perftest
