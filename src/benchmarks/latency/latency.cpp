#include <fmt/format.h>

#include "base/finally.h"
#include "base/units.h"
#include "benchmarks/latency/metrics.h"
#include "host/facts.h"
#include "traffic/cautions.h"
#include "traffic/loops/stopwatch.h"
#include "traffic/passes/engine.h"
#include "traffic/traffic.h"

namespace rdmascope::traffic {
namespace {

Plan latency_plan(const Json& parameters) {
  return Plan(options::from_json<LatencyOptions>(parameters));
}

Json summary_of(const stats::Distribution& samples, const std::string& peer) {
  return {{"peer", peer},
          {"count", samples.count},
          {"mean_ns", samples.mean()},
          {"p50_ns", samples.percentile(50)},
          {"p99_ns", samples.percentile(99)},
          {"max_ns", samples.max}};
}

void report_steps(Session& session, const Engine& engine, Condition condition) {
  Timings all{.round_trips = std::vector<stats::Recorder>(session.peers().size())};
  for (const Stopwatch* worker : engine.workers<Stopwatch>()) {
    const Timings& timings = worker->timings(condition);
    for (size_t peer = 0; peer < all.round_trips.size(); ++peer) {
      all.round_trips[peer].merge(timings.round_trips[peer]);
    }
    all.post.merge(timings.post);
    all.post_to_completion.merge(timings.post_to_completion);
    all.arrival_gap.merge(timings.arrival_gap);
  }
  stats::Recorder round_trips;
  for (const stats::Recorder& recorder : all.round_trips) round_trips.merge(recorder);
  const std::string prefix = condition == Condition::churn ? "churned_" : "";
  session.add_step(prefix + "round_trip", round_trips);
  session.add_step(prefix + "post", all.post);
  session.add_step(prefix + "post_to_completion", all.post_to_completion);
  session.add_step(prefix + "arrival_gap", all.arrival_gap);
  if (condition == Condition::churn) return;

  // A key for each peer, since every receiver of a stream adds its own.
  Json& details = session.result().details;
  if (const auto gaps = all.arrival_gap.distribution(); gaps.count > 0) {
    details[fmt::format("peer_{}", engine.fabric().place_among_peers())] =
        summary_of(gaps, host::name());
  }
  for (size_t peer = 0; peer < all.round_trips.size() && all.round_trips.size() > 1; ++peer) {
    if (const auto trips = all.round_trips[peer].distribution(); trips.count > 0) {
      details[fmt::format("peer_{}", peer)] = summary_of(trips, session.channel(peer).peer_name());
    }
  }
}

// The server's metrics join the client's, so each end gives those of its own steps.
void report_ratios(Session& session, const std::string& name) {
  result::Result& result = session.result();
  const result::Step* quiet = result.find_step(name, session.side_name());
  const result::Step* churned = result.find_step("churned_" + name, session.side_name());
  if (quiet == nullptr || churned == nullptr || quiet->samples.min == 0) return;
  const auto ratio_at = [&](double percent) {
    return static_cast<double>(churned->samples.percentile(percent)) /
           static_cast<double>(quiet->samples.percentile(percent));
  };
  result.metrics.update({{"churn_mean_ratio", churned->samples.mean() / quiet->samples.mean()},
                         {"churn_p50_ratio", ratio_at(50)},
                         {"churn_p99_ratio", ratio_at(99)}});
}

void report_messages(Session& session, const Plan& plan, const Totals& totals) {
  result::Result& result = session.result();
  const result::Step* trips = result.find_step("round_trip");
  const uint64_t messages = trips != nullptr ? trips->samples.count : sum_of(totals.own.completed);
  const double rate = per_second(messages, totals.elapsed_ns);
  result.metrics["messages"] = messages;
  result.metrics["messages_per_second"] = rate;
  warn_about_pace(session, plan, messages / session.peers().size(), totals.elapsed_ns);
  if (trips == nullptr) return;
  if (!plan.fetches() && messages > 0) {
    result.metrics["one_way_estimate_ns"] = static_cast<double>(trips->samples.percentile(50)) / 2;
  }
  if (messages > 0 && messages < 1000) {
    result.warn(
        "fewer than 1,000 round trips are too few for the highest percentiles; raise --iterations "
        "or --duration");
  }
  if (plan.is_reliable()) return;
  result.metrics["lost"] = trips->failed;
  if (trips->failed > 0 && totals.is_complete) {
    session.add_error({.message = "a message or its reply was lost",
                       .cause = "the path drops packets, and UC and UD send nothing again",
                       .remedy = "look for loss on the path, or use --qp-type rc",
                       .step = "round_trip",
                       .count = trips->failed});
  }
}

void report_latency(Session& session, const Plan& plan, const Engine& engine) {
  report_steps(session, engine, Condition::quiet);
  if (plan.churn) {
    report_steps(session, engine, Condition::churn);
    report_ratios(session, plan.mode == Mode::stream ? "post" : "round_trip");
  }
  if (session.side() == Side::client)
    report_messages(session, plan, engine.totals(Condition::quiet));
}

void report_cycle_rate(Session& session) {
  if (!Clock::counts_cycles()) {
    throw unsupported_error("--cycles needs a cycle counter that runs at a constant rate",
                            "this CPU has none, or the kernel distrusts it", "leave --cycles out");
  }
  session.result().metrics[fmt::format("{}_cycles_per_second", session.side_name())] =
      Clock::ticks_per_second();
}

void run_latency(Session& session) {
  Plan plan = latency_plan(session.result().parameters);
  plan.write_into(session.result().parameters);
  const bool is_client = session.side() == Side::client;
  if (plan.asked.cycles && (is_client || plan.mode == Mode::stream)) report_cycle_rate(session);
  Engine engine(session, plan);
  const Finally keep([&] { report_latency(session, plan, engine); });
  engine.run(plan.mode == Mode::stream ? make_streamer : is_client ? make_pinger : make_echo);
}

}  // namespace

const Benchmark kLatency{
    .name = "latency",
    .summary = "ping-pong and one-sided latency",
    .example = "rdmascope latency node7 --op write --size 8..4K",
    .peers = PeerCount::several,
    .describe = options::describe<LatencyOptions>,
    .declared = &benchmarks::latency::kDeclared,
    .validate = [](const Json& parameters) { latency_plan(parameters); },
    .needs = [](const Json& parameters) { return latency_plan(parameters).needs(); },
    .run = run_latency,
    .serve = run_latency};

}  // namespace rdmascope::traffic
