#include <fmt/format.h>

#include "base/finally.h"
#include "base/units.h"
#include "benchmarks/bandwidth/metrics.h"
#include "traffic/cautions.h"
#include "traffic/loops/flood.h"
#include "traffic/passes/engine.h"
#include "traffic/traffic.h"
#include "verbs/completion_fault.h"

namespace rdmascope::traffic {
namespace {

Plan bandwidth_plan(const Json& parameters) {
  return Plan(options::from_json<BandwidthOptions>(parameters));
}

// The messages that count, by QP: those that completed on RC, and otherwise those that arrived.
std::vector<uint64_t> delivered(const Plan& plan, const Tally& source, const Tally& sink) {
  if (plan.is_reliable()) return source.completed;
  std::vector<uint64_t> arrived = sink.arrived;
  for (size_t index = 0; index < arrived.size(); ++index) {
    arrived[index] = std::min(arrived[index], source.completed[index]);
  }
  return arrived;
}

void report_rates(Json& metrics, const Plan& plan, uint64_t messages, uint64_t elapsed_ns) {
  const double rate = per_second(messages, elapsed_ns);
  metrics.update({{"messages", messages},
                  {"bytes", messages * plan.size},
                  {"messages_per_second", rate},
                  {"bytes_per_second", rate * plan.size},
                  {"bits_per_second", rate * plan.size * 8}});
}

void report_cpu(Json& metrics, const std::string& side, const Tally& tally) {
  if (tally.cpu_span_ns == 0) return;
  metrics[side + "_cpu_ns"] = tally.cpu_ns;
  metrics[side + "_cpu_fraction"] =
      static_cast<double>(tally.cpu_ns) / static_cast<double>(tally.cpu_span_ns);
}

void report_loss(Session& session, uint64_t sent, uint64_t arrived) {
  Json& metrics = session.result().metrics;
  metrics["sent"] = sent;
  metrics["lost"] = sent - arrived;
  if (sent == arrived) return;
  metrics["lost_fraction"] = static_cast<double>(sent - arrived) / static_cast<double>(sent);
  if (arrived == 0) {
    Fault fault = verbs::silence_fault("message", Duration(session.result().elapsed_ns));
    fault.message = "none of the messages arrived";
    session.add_error(fault);
  } else {
    session.result().warn(
        "messages were lost, and only those that arrived count: nothing holds a UC or UD sender "
        "back; use --rate, or raise --receive-depth");
  }
}

void report_churn(Json& metrics, const Plan& plan, const Totals& churned) {
  const double quiet = metrics.value("messages_per_second", 0.0);
  const uint64_t messages = sum_of(delivered(plan, churned.own, churned.peers)) +
                            sum_of(delivered(plan, churned.peers, churned.own));
  if (!churned.is_complete || messages == 0 || quiet == 0) return;
  const double rate = per_second(messages, churned.elapsed_ns);
  metrics.update({{"churned_messages", messages},
                  {"churned_messages_per_second", rate},
                  {"churned_bytes_per_second", rate * plan.size},
                  {"churn_rate_ratio", rate / quiet}});
}

void report_as_client(Session& session, const Plan& plan, const Engine& engine) {
  const Totals& totals = engine.totals(Condition::quiet);
  // Only the server knows what arrived in a pass that was cut off, so it reports that itself.
  if (totals.elapsed_ns == 0 || (!plan.is_reliable() && !totals.is_complete)) return;
  std::vector<uint64_t> by_qp = delivered(plan, totals.own, totals.peers);
  const std::vector<uint64_t> back = delivered(plan, totals.peers, totals.own);
  const uint64_t outward = sum_of(by_qp);
  const uint64_t inward = sum_of(back);
  Json& metrics = session.result().metrics;
  report_rates(metrics, plan, outward + inward, totals.elapsed_ns);

  const auto byte_rate = [&](uint64_t messages) {
    return per_second(messages, totals.elapsed_ns) * plan.size;
  };
  if (plan.asked.bidirectional) {
    metrics["client_bytes_per_second"] = byte_rate(outward);
    metrics["server_bytes_per_second"] = byte_rate(inward);
  }
  if (const double link = session.endpoint().port.bits_per_second(); link > 0) {
    metrics["link_fraction"] = 8 * byte_rate(std::max(outward, inward)) / link;
  }
  report_cpu(metrics, "client", totals.own);
  report_cpu(metrics, "server", totals.peers);
  const uint64_t sent = sum_of(totals.own.completed);
  if (!plan.is_reliable()) {
    report_loss(session, sent + sum_of(totals.peers.completed), outward + inward);
  }
  warn_about_pace(session, plan, sent, totals.elapsed_ns);
  report_churn(metrics, plan, engine.totals(Condition::churn));
  for (size_t index = 0; index < by_qp.size(); ++index) by_qp[index] += back[index];
  session.result().details["qp_messages"] = by_qp;
}

void report_as_server(Session& session, const Plan& plan, const Engine& engine) {
  const Totals& totals = engine.totals(Condition::quiet);
  if (plan.is_reliable() || plan.asked.bidirectional || totals.elapsed_ns == 0) return;
  report_rates(session.result().metrics, plan, sum_of(totals.own.arrived), totals.elapsed_ns);
}

Series series_of(const Plan& plan, const Engine& engine) {
  Series series = blank_series(plan);
  for (const Flood* worker : engine.workers<Flood>()) series.merge(worker->series());
  return series;
}

void run_bandwidth(Session& session) {
  Plan plan = bandwidth_plan(session.result().parameters);
  plan.write_into(session.result().parameters);
  Engine engine(session, plan);
  const bool is_client = session.side() == Side::client;
  std::optional<Series> whole;
  const Finally keep([&] {
    is_client ? report_as_client(session, plan, engine) : report_as_server(session, plan, engine);
    if (!is_client || !session.result().metrics.contains("messages")) return;
    session.result().details["series"] =
        whole.value_or(series_of(plan, engine)).describe(session.result().elapsed_ns);
  });
  engine.run([](const Worker::Setting& setting) { return std::make_unique<Flood>(setting); });

  Series series = series_of(plan, engine);
  if (is_client) {
    series.merge(session.channel().receive("series", session.stop()));
    whole = series;
  } else {
    session.channel().send("series", series.describe(session.result().elapsed_ns));
  }
}

}  // namespace

const Benchmark kBandwidth{
    .name = "bandwidth",
    .summary = "bandwidth and message rate",
    .example = "rdmascope bandwidth node7 --op write --size 8..1M",
    .describe = options::describe<BandwidthOptions>,
    .declared = &benchmarks::bandwidth::kDeclared,
    .validate = [](const Json& parameters) { bandwidth_plan(parameters); },
    .needs = [](const Json& parameters) { return bandwidth_plan(parameters).needs(); },
    .run = run_bandwidth,
    .serve = run_bandwidth};

}  // namespace rdmascope::traffic
