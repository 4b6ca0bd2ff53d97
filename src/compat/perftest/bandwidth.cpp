// The runs of the four bandwidth programs.

#include <fmt/format.h>

#include <cmath>

#include "benchmarks/bandwidth/metrics.h"
#include "compat/perftest/meeting.h"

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
        .keeps_timeline = test_.finds_peak,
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
            .peak_bytes_per_second = peak_rate(measured.timeline) * size,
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
  Peer& peer_;
  BandwidthLoop loop_;
  Report own_;
  bool sent_before_barrier_ = false;
  double best_bytes_per_second_ = 0;
  double best_messages_per_second_ = 0;
};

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

}  // namespace rdmascope::compat::perftest
