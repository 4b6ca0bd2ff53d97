#include <fmt/format.h>

#include <cmath>

#include "benchmarks/bandwidth.h"
#include "benchmarks/latency.h"
#include "compat/perftest/meeting.h"
#include "datapath/perftest/latency_loop.h"

// The runs of the four bandwidth programs.

// The runs of the four latency programs.

namespace rdmascope::compat::perftest {
namespace {

namespace metrics = benchmarks::bandwidth;
using datapath::perftest::BandwidthLoop;
using datapath::perftest::Throughput;

Report sum_of(Report own, const Report& peers) {
  own.peak_bytes_per_second += peers.peak_bytes_per_second;
  own.messages_per_second += peers.messages_per_second;
  return own;
}

class BandwidthRuns {
 public:
  BandwidthRuns(const Test& test, Session& session, Meeting& meeting)
      : test_(test),
        result_(session.result()),
        meeting_(meeting),
        peer_(meeting.peer()),
        loop_(meeting.loop_setting(), meeting.qps().destinations()) {}

  void wait_for_client() {
    meeting_.await_client();
    const Report heard = peer_.exchange_reports({}, {}, true);
    result_.parameters["size"] = heard.size;
    keep(heard, heard.messages);
    meeting_.publish(bandwidth_row(test_, heard, meeting_.cpu_percent()));
  }

  void run_size(uint32_t size) {
    meeting_.begin_size(size);
    if (test_.warms_up && !test_.uses_receives() && !test_.is_endless)
      loop_.measure({{test_.post_list > 1 ? test_.post_list : test_.send_depth}});
    sent_before_barrier_ = false;
    if (test_.is_bidirectional && !test_.warms_up && size == meeting_.sizes().front())
      peer_.before_next_answer([this] { sent_before_barrier_ = meeting_.qps().has_had_packets(); });
    if (test_.uses_receives() || (test_.is_bidirectional && !test_.is_endless))
      peer_.barrier("get ready to run");
    const BandwidthLoop::Run run{
        .amount = test_.amount,
        .keeps_timestamps = test_.finds_peak,
        .rate = test_.messages_per_second(size),
        .burst_batches = (test_.burst.value_or(1) - 1) / test_.post_list + 1};
    if (test_.is_endless) run_for_ever(run, size);
    own_ = report_of(loop_.measure(run), size);
    keep(own_, own_.messages);

    // A timed run of messages that take receives counts both directions by itself.
    const bool adds_peers =
        test_.is_bidirectional && !(test_.uses_receives() && run.amount.is_timed());
    const bool waits_after = test_.all_sizes && test_.needs_server();
    if (waits_after && test_.op != Operation::send)
      peer_.barrier("finish its run", meeting_.after_run());
    adds_peers ? add_peers_row() : publish(own_);
    if (waits_after && test_.op == Operation::send)
      peer_.barrier("finish its run", meeting_.after_run());
  }

  void tell_passive_server() {
    peer_.barrier("take the figures");
    peer_.exchange_reports(own_, {}, true);
  }

  // As in perftest, one size that reaches a limit is enough.
  void require_limits() const {
    const auto require = [](std::optional<double> least, double best, const char* flag) {
      if (best >= least.value_or(0)) return;
      throw Error({.message = fmt::format("{} {:g} was not reached", flag, *least),
                   .cause = fmt::format("the best row has {:g}", best),
                   .remedy = "look for the cause with: rdmascope doctor HOST"});
    };
    require(test_.least_bandwidth, best_bytes_per_second_ / test_.unit_bytes(), "--limit_bw");
    require(test_.least_message_rate, best_messages_per_second_ / 1e6, "--limit_msgrate");
  }

 private:
  Report report_of(const Throughput& measured, uint32_t size) {
    if (measured.lost > 0) {
      result_.set(traffic::kLost, measured.lost);
      result_.warn(
          "messages were lost, and a sender's row counts them all the same: nothing holds a UC or "
          "UD sender back; raise -r, or use --rate_limit");
    }
    if (measured.came_at_once) {
      result_.warn(
          "all messages of a size came in one poll, so their time runs from the start of the run "
          "and their row is too low; raise -n");
    }
    return {.size = size,
            .messages = measured.messages,
            .peak_bytes_per_second = peak_rate(measured.timestamps) * size,
            .messages_per_second = per_second(measured.messages, measured.elapsed_ns)};
  }

  void keep(const Report& report, uint64_t messages) {
    if (report.messages_per_second == 0) return;
    result_.elapsed_ns = static_cast<uint64_t>(
        std::llround(1e9 * static_cast<double>(messages) / report.messages_per_second));
    result_.set(kMessages, messages);
    result_.set(metrics::kBytes, messages * report.size);
    result_.set(metrics::kMessagesPerSecond, report.messages_per_second);
    result_.set(metrics::kBytesPerSecond, report.bytes_per_second());
    result_.set(metrics::kBitsPerSecond, report.bytes_per_second() * 8);
    if (report.peak_bytes_per_second > 0)
      result_.set(metrics::kPeakBytesPerSecond, report.peak_bytes_per_second);
  }

  void publish(const Report& report) {
    best_bytes_per_second_ = std::max(best_bytes_per_second_, report.bytes_per_second());
    best_messages_per_second_ = std::max(best_messages_per_second_, report.messages_per_second);
    meeting_.publish(bandwidth_row(test_, report, meeting_.cpu_percent()));
  }

  void add_peers_row() {
    const Report heard = peer_.exchange_reports(own_, meeting_.after_run(), false);
    if (heard.size != own_.size) {
      throw Error(
          {.message = fmt::format("the other end sent messages of {} B, and this end of {} B",
                                  heard.size, own_.size),
           .cause = "it was started with another -s or -a",
           .remedy = "start both ends with the same options"});
    }
    // A client without -b takes the same steps, but has run before the barrier.
    if (sent_before_barrier_ && !peer_.is_stand_in() && !meeting_.qps().has_had_packets()) {
      throw Error({.message = "the two directions ran one after the other",
                   .cause = "the other end was started without -b",
                   .remedy = "start both ends with the same options"});
    }
    if (!peer_.is_stand_in() && peer_.unit_bytes() != test_.unit_bytes())
      result_.warn("only one end has --report_gbits, so perftest's sum at the other end is wrong");
    const bool is_client = test_.side == Side::client;
    keep(sum_of(own_, heard), own_.messages + heard.messages);
    result_.set(metrics::kClientBytesPerSecond, (is_client ? own_ : heard).bytes_per_second());
    result_.set(metrics::kServerBytesPerSecond, (is_client ? heard : own_).bytes_per_second());
    publish(sum_of(own_, heard));
    if (!test_.reports_both || test_.all_sizes) return;
    for (const auto& [whose, report] : {std::pair("Local", own_), std::pair("Remote", heard)}) {
      meeting_.print(direction_heading(test_, whose));
      test_.print(bandwidth_row(test_, report, meeting_.cpu_percent()).text);
    }
  }

  // The result holds all the intervals together.
  [[noreturn]] void run_for_ever(BandwidthLoop::Run run, uint32_t size) {
    for (Throughput all;; run.resumes = true) {
      const Throughput last = loop_.measure(run);
      all.messages += last.messages;
      all.elapsed_ns += last.elapsed_ns;
      keep(report_of(all, size), all.messages);
      const Report row = report_of(last, size);
      publish(test_.is_bidirectional ? sum_of(row, row) : row);
    }
  }

  const Test& test_;
  result::Result& result_;
  Meeting& meeting_;
  RemoteEnd& peer_;
  BandwidthLoop loop_;
  Report own_;
  bool sent_before_barrier_ = false;
  double best_bytes_per_second_ = 0;
  double best_messages_per_second_ = 0;
};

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

void run_bandwidth(const Test& test, Session& session, Meeting& meeting) {
  BandwidthRuns runs(test, session, meeting);
  meeting.print(heading(test));
  if (test.is_passive()) {
    runs.wait_for_client();
  } else {
    for (const uint32_t size : meeting.sizes()) runs.run_size(size);
  }
  meeting.print(rule());
  if (!test.needs_server() && !test.is_passive()) runs.tell_passive_server();
  meeting.peer().barrier("finish its run", meeting.after_run());
  meeting.part();
  if (!test.is_passive()) runs.require_limits();
}

void run_latency(const Test& test, Session& session, Meeting& meeting) {
  if (test.is_passive()) {
    meeting.await_client();
    meeting.print(rule());
    meeting.part();
    return;
  }
  RemoteEnd& peer = meeting.peer();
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
