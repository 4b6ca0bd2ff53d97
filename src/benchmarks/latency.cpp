#include "benchmarks/latency.h"

#include <fmt/format.h>

#include "base/units.h"
#include "datapath/loops/latency_worker.h"
#include "host/facts.h"
#include "traffic/pass_runner.h"
#include "traffic/warnings.h"

namespace rdmascope::benchmarks::latency {
namespace {

using datapath::Condition;
using datapath::Mode;
using traffic::PassRunner;

struct Options : traffic::Options {
  bool stream = false;
  bool cycles = false;

  void describe(options::Table& table) {
    table
        .choice("op", op, datapath::names_in(datapath::kOperations), "the operation (default send)")
        .sweep();
    table.size("size", size, "bytes in a message (default 8; 4K with --stream)")
        .range(0, kGiB)
        .sweep();
    table.size("reply-size", reply_size, "bytes in the server's reply; by default --size")
        .range(0, kGiB)
        .sweep();
    describe_load(table);
    table.flag("stream", stream, "WRITE one way, back to back, and time each post and arrival");
    table.flag("cycles", cycles, "show times in ticks of the CPU's cycle counter");
    describe_shared(table);
  }
};

traffic::Config config_of(const Json& parameters) {
  const auto options = options::from_json<Options>(parameters);
  return {options, options.stream ? Mode::stream : Mode::ping_pong};
}

result::PeerTimes summary_of(const stats::Distribution& samples, const std::string& peer,
                             size_t place) {
  return {
      peer,        samples.count, samples.mean(), samples.percentile(50), samples.percentile(99),
      samples.max, place};
}

datapath::Timings timings_of(const Session& session, const PassRunner& runner,
                             Condition condition) {
  datapath::Timings all{.round_trips = std::vector<stats::Recorder>(session.peers().size())};
  for (const datapath::LatencyWorker* worker : runner.workers<datapath::LatencyWorker>()) {
    const datapath::Timings& timings = worker->timings(condition);
    for (size_t peer = 0; peer < all.round_trips.size(); ++peer) {
      all.round_trips[peer].merge(timings.round_trips[peer]);
    }
    all.post.merge(timings.post);
    all.post_to_completion.merge(timings.post_to_completion);
    all.arrival_gap.merge(timings.arrival_gap);
    all.post_to_reply.merge(timings.post_to_reply);
    all.backlog.merge(timings.backlog);
    all.lost_wait_ns += timings.lost_wait_ns;
  }
  return all;
}

stats::Recorder round_trips_in(const datapath::Timings& all) {
  stats::Recorder round_trips;
  for (const stats::Recorder& recorder : all.round_trips) round_trips.merge(recorder);
  return round_trips;
}

void report_steps(Session& session, const PassRunner& runner, Condition condition,
                  const datapath::Timings& all) {
  const std::string prefix = condition == Condition::churn ? "churned_" : "";
  session.add_step(prefix + "round_trip", round_trips_in(all));
  if (condition == Condition::quiet) session.add_step(kPostToReply.name, all.post_to_reply);
  session.add_step(prefix + "post", all.post);
  session.add_step(prefix + "post_to_completion", all.post_to_completion);
  session.add_step(prefix + "arrival_gap", all.arrival_gap);
  if (condition == Condition::churn) return;

  // Every receiver of a stream adds its own.
  std::vector<result::PeerTimes>& by_peer = session.result().details.peer_times;
  if (const auto gaps = all.arrival_gap.distribution(); gaps.count > 0) {
    by_peer.push_back(summary_of(gaps, host::name(), runner.joined().place_among_peers()));
  }
  for (size_t peer = 0; peer < all.round_trips.size() && all.round_trips.size() > 1; ++peer) {
    if (const auto trips = all.round_trips[peer].distribution(); trips.count > 0) {
      by_peer.push_back(summary_of(trips, session.channel(peer).peer_name(), peer));
    }
  }
}

// The server's metrics join the client's, so each end gives those of its own steps.
void report_ratios(Session& session, const std::string& name, bool is_loaded) {
  result::Result& result = session.result();
  const result::Step* quiet = result.find_step(name, session.side());
  const result::Step* churned =
      result.find_step((is_loaded ? "loaded_" : "churned_") + name, session.side());
  if (quiet == nullptr || churned == nullptr || quiet->samples.min == 0) return;
  const auto ratio_at = [&](double percent) {
    return static_cast<double>(churned->samples.percentile(percent)) /
           static_cast<double>(quiet->samples.percentile(percent));
  };
  result.set(is_loaded ? kLoadMeanRatio : kChurnMeanRatio,
             churned->samples.mean() / quiet->samples.mean());
  result.set(is_loaded ? kLoadP50Ratio : kChurnP50Ratio, ratio_at(50));
  result.set(is_loaded ? kLoadP99Ratio : kChurnP99Ratio, ratio_at(99));
}

void report_messages(Session& session, const datapath::Workload& work,
                     const datapath::Totals& totals, const datapath::Timings& timings) {
  result::Result& result = session.result();
  const result::Step* trips = result.find_step("round_trip");
  const uint64_t messages =
      trips != nullptr ? trips->samples.count : datapath::sum_of(totals.own.completed);
  result.set(kMessages, messages);
  if (messages > 0) result.set(kMessagesPerSecond, per_second(messages, totals.elapsed_ns));
  // The schedule stands still while a lost message is waited for.
  const uint64_t paced_ns = totals.elapsed_ns - std::min(totals.elapsed_ns, timings.lost_wait_ns);
  if (totals.is_complete)
    traffic::check_pace(session, work,
                        datapath::sum_of(totals.own.completed) / session.peers().size(), paced_ns);
  if (trips == nullptr) return;
  report_backlog(result, work.asked.rate, timings.backlog, *trips);
  // A paced round trip includes the wait for its turn, which is no part of the path.
  const result::Step* on_path = work.asked.rate ? result.find_step(kPostToReply.name) : trips;
  if (!work.fetches() && messages > 0 && work.size_from(Side::server) == work.size) {
    result.set(kOneWayEstimateNs, static_cast<double>(on_path->samples.percentile(50)) / 2);
  }
  if (messages > 0 && messages < 1000) {
    result.warn(
        "fewer than 1,000 round trips are too few for the highest percentiles; raise --iterations "
        "or --duration");
  }
  if (!work.may_lose_messages()) return;
  result.set(traffic::kLost, trips->failed);
  if (timings.lost_wait_ns > 0) {
    result.warn(fmt::format(
        "waiting for lost messages took {}, which is in no sample but lowers messages_per_second",
        format_time(timings.lost_wait_ns)));
  }
  if (trips->failed > 0 && totals.is_complete) {
    session.add_error({.message = "a message or its reply was lost",
                       .cause = "the path drops packets, and UC and UD send nothing again",
                       .remedy = "look for loss on the path, or use --qp-type rc",
                       .step = "round_trip",
                       .count = trips->failed});
  }
}

void report_latency(Session& session, const traffic::Config& work, const PassRunner& runner) {
  const datapath::Timings quiet = timings_of(session, runner, Condition::quiet);
  report_steps(session, runner, Condition::quiet, quiet);
  if (work.churn) {
    const datapath::Timings disturbed = timings_of(session, runner, Condition::churn);
    work.load ? session.add_step(kLoadedRoundTrip.name, round_trips_in(disturbed))
              : report_steps(session, runner, Condition::churn, disturbed);
    report_ratios(session, work.mode == Mode::stream ? "post" : "round_trip",
                  work.load.has_value());
  }
  if (session.side() == Side::client)
    report_messages(session, work, runner.totals(Condition::quiet), quiet);
}

void report_cycle_rate(Session& session) {
  if (!Clock::counts_cycles()) {
    throw unsupported_error("--cycles needs a cycle counter that runs at a constant rate",
                            "this CPU has none, or the kernel distrusts it", "leave --cycles out");
  }
  session.result().set(
      session.side() == Side::client ? kClientCyclesPerSecond : kServerCyclesPerSecond,
      Clock::ticks_per_second());
}

void run_latency(Session& session) {
  traffic::Config work = config_of(session.result().parameters);
  settle_workload(work, session.result());
  const bool is_client = session.side() == Side::client;
  if (session.options<Options>().cycles && (is_client || work.mode == Mode::stream))
    report_cycle_rate(session);
  PassRunner runner(session, work);
  const Finally keep([&] { report_latency(session, work, runner); });
  runner.run(datapath::make_latency_worker);
}

}  // namespace

void report_backlog(result::Result& result, std::optional<uint64_t> rate,
                    const datapath::Backlog& backlog, const result::Step& round_trips) {
  // Stopping a run takes a moment, in which the next message falls due.
  if (backlog.overdue_ns > 2 * round_trips.samples.max + nanoseconds(10ms)) {
    result.warn(
        fmt::format("a message had waited for {} when the run ended, and is in no sample, so the "
                    "tail is too low",
                    format_time(backlog.overdue_ns)));
  }
  if (!rate) return;
  result.set(kUnsent, backlog.unsent);
  const uint64_t sent = round_trips.samples.count + round_trips.failed;
  if (backlog.grew(sent)) {
    result.warn(
        fmt::format("the backlog grew: the last message waited {} for its turn, so round_trip is "
                    "mostly that wait; lower --rate, or add --threads",
                    format_time(backlog.last_wait_ns)));
  } else if (100 * backlog.queued > sent) {
    result.warn(
        fmt::format("a backlog formed: {} of {} fell due while an earlier one was on its way, and "
                    "waited for up "
                    "to {}; round_trip includes that wait, and post_to_reply does not",
                    format_count(backlog.queued), format_count(sent, "message"),
                    format_time(backlog.longest_wait_ns)));
  }
  if (backlog.unsent > 0 && backlog.overdue_ns == 0) {
    result.warn(fmt::format(
        "{} fell due but could not be sent, and would have had the longest waits; lower --rate",
        format_count(backlog.unsent, "message")));
  }
}

const Benchmark kBenchmark{
    .name = "latency",
    .summary = "ping-pong and one-sided latency",
    .example = "rdmascope latency node7 --op write --size 8..4K",
    .peers = PeerCount::several,
    .describe = options::describe<Options>,
    .declared = &kDeclared,
    .validate = [](const Json& parameters) { config_of(parameters); },
    .needs = [](const Json& parameters) { return config_of(parameters).needs(); },
    .run = run_latency,
    .serve = run_latency,
    .is_monitored = true,
    .runs_on_all_ports = true};

}  // namespace rdmascope::benchmarks::latency
