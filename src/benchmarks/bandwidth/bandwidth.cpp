#include "benchmarks/bandwidth/bandwidth.h"

#include <fmt/format.h>

#include "base/units.h"
#include "benchmarks/bandwidth/metrics.h"
#include "benchmarks/bandwidth/shares.h"
#include "benchmarks/bandwidth/warnings.h"
#include "datapath/completion_fault.h"
#include "datapath/loops/bandwidth_worker.h"
#include "traffic/pass_runner.h"
#include "traffic/warnings.h"

namespace rdmascope::benchmarks::bandwidth {
namespace {

using datapath::Condition;
using datapath::Direction;
using datapath::Series;
using datapath::sum_of;
using datapath::Totals;
using datapath::Workload;
using traffic::PassRunner;

struct Options : traffic::Options {
  void describe(options::Table& table) {
    table
        .choice("op", op, datapath::names_in(datapath::kOperations),
                "the operation (default write; send on UD)")
        .sweep();
    table.size("size", size, "bytes in a message (default 64K; 1K on UD)").range(0, kGiB).sweep();
    table.text("mix", "SPEC", mix, "a sequence that each QP repeats: write:64K*7,write-imm:256");
    table.flag("bidirectional", bidirectional, "both ends send at once");
    describe_shared(table);
  }
};

struct ServersSeries {
  result::MessageSeries series;
  MESSAGE("series", series)
};

traffic::Config config_of(const Json& parameters) {
  return {options::from_json<Options>(parameters), datapath::Mode::bandwidth};
}

double byte_rate(const Direction& direction) {
  return per_second(direction.bytes, direction.window_ns);
}

void report_rates(result::Result& result, const Direction& moved) {
  result.set(kMessages, moved.messages);
  result.set(kBytes, moved.bytes);
  result.set(kMessagesPerSecond, per_second(moved.messages, moved.window_ns));
  result.set(kBytesPerSecond, byte_rate(moved));
  result.set(kBitsPerSecond, byte_rate(moved) * 8);
}

Direction both_directions(const Workload& work, const Totals& totals) {
  const Direction outward = direction_of(work, totals.own, totals.peers);
  const Direction inward = direction_of(work, totals.peers, totals.own);
  return {outward.messages + inward.messages, outward.bytes + inward.bytes, totals.elapsed_ns};
}

void report_cpu(result::Result& result, const Metric& time, const Metric& fraction,
                const datapath::PassCounts& counts) {
  if (counts.cpu_span_ns == 0) return;
  result.set(time, counts.cpu_ns);
  result.set(fraction,
             static_cast<double>(counts.cpu_ns) / static_cast<double>(counts.cpu_span_ns));
}

void report_loss(Session& session, uint64_t sent, uint64_t arrived) {
  result::Result& result = session.result();
  result.set(kSent, sent);
  result.set(traffic::kLost, sent - arrived);
  result.set(kLostFraction, static_cast<double>(sent - arrived) / static_cast<double>(sent));
  if (sent == arrived) return;
  if (arrived == 0) {
    Fault fault = datapath::silence_fault("message", Duration(session.result().elapsed_ns));
    fault.message = "none of the messages arrived";
    session.add_error(fault);
  } else {
    session.result().warn(
        "messages were lost, and only those that arrived count: nothing holds a UC or UD sender "
        "back; use --rate, or raise --receive-depth");
  }
}

void report_link(Session& session, uint32_t mtu, double bytes_per_second) {
  const double line_rate = session.endpoint().port.line_rate;
  if (line_rate == 0) return;
  session.result().set(kLinkFraction, 8 * bytes_per_second / line_rate);
  const double ceiling = session.endpoint().payload_ceiling(mtu);
  if (ceiling > 0) session.result().set(kPayloadCeiling, ceiling);
  warn_about_line_rate(session.result(), 8 * bytes_per_second, line_rate,
                       session.peers().front().shares_kernel);
}

void report_pcie(result::Result& result, const PassRunner& runner, double bits_per_second) {
  for (const Side side : {Side::client, Side::server}) {
    const auto& [ceiling, text] = runner.joined().pcie_limit(side);
    if (ceiling <= 0) continue;
    result.set(kPcieCeiling, std::min(ceiling, result.find(kPcieCeiling).value_or(ceiling)));
    warn_about_pcie(result, bits_per_second, ceiling, side, text);
  }
}

void report_churn(result::Result& result, const Workload& work, const Totals& churned) {
  const double quiet = result.number(kMessagesPerSecond);
  const Direction moved = both_directions(work, churned);
  if (!churned.is_complete || moved.messages == 0 || quiet == 0) return;
  const double rate = per_second(moved.messages, moved.window_ns);
  result.set(kChurnedMessages, moved.messages);
  result.set(kChurnedMessagesPerSecond, rate);
  result.set(kChurnedBytesPerSecond, byte_rate(moved));
  result.set(kChurnRateRatio, rate / quiet);
}

void report_direction(result::Result& result, Side source, const Direction& direction) {
  if (direction.window_ns == 0) return;
  result.set(source == Side::client ? kClientBytesPerSecond : kServerBytesPerSecond,
             byte_rate(direction));
}

// After a pass that was cut off, each end has only its own counts: its completions on a reliable
// transport, and otherwise its arrivals. The server's figures then fill in for the client's.
void report_own_counts(Session& session, const Workload& work, const Totals& totals) {
  const bool is_source = !work.may_lose_messages();
  const Side source = is_source ? session.side() : other(session.side());
  const uint64_t messages = sum_of(is_source ? totals.own.completed : totals.own.arrived);
  const Direction known{messages, bytes_of(work, totals.own, messages),
                        is_source ? totals.own.sending_ns : totals.own.receiving_ns};
  if (work.asked.bidirectional) {
    report_direction(session.result(), source, known);
  } else if (known.window_ns > 0) {
    report_rates(session.result(), known);
  }
}

void report_as_client(Session& session, const Workload& work, const PassRunner& runner) {
  const Totals& totals = runner.totals(Condition::quiet);
  result::Result& result = session.result();
  const uint64_t sent = sum_of(totals.own.completed);
  if (sent > 0) warn_about_window(result, work, totals);
  if (!totals.is_complete && (work.may_lose_messages() || work.asked.bidirectional)) {
    report_own_counts(session, work, totals);
    return;
  }
  if (sent == 0) return;
  const Direction outward = direction_of(work, totals.own, totals.peers);
  const Direction inward = direction_of(work, totals.peers, totals.own);
  const Direction both = both_directions(work, totals);
  report_rates(result, both);
  if (both.messages > 0)
    report_shares(session, work, totals,
                  static_cast<double>(both.bytes) / static_cast<double>(both.messages));
  if (work.asked.bidirectional) {
    report_direction(result, Side::client, outward);
    report_direction(result, Side::server, inward);
  }
  report_link(session, runner.joined().mtu(), std::max(byte_rate(outward), byte_rate(inward)));
  report_pcie(result, runner, 8 * std::max(byte_rate(outward), byte_rate(inward)));
  report_cpu(result, kClientCpuNs, kClientCpuFraction, totals.own);
  report_cpu(result, kServerCpuNs, kServerCpuFraction, totals.peers);
  if (work.may_lose_messages()) {
    report_loss(session, sent + sum_of(totals.peers.completed), both.messages);
  }
  traffic::warn_about_pace(session, work, sent / session.peers().size(), totals.own.sending_ns);
  if (work.asked.bidirectional) {
    traffic::warn_about_pace(session, work, sum_of(totals.peers.completed) / session.peers().size(),
                             totals.peers.sending_ns);
  }
  report_churn(result, work, runner.totals(Condition::churn));
  std::vector<uint64_t> by_qp = delivered(work, totals.own, totals.peers);
  const std::vector<uint64_t> back = delivered(work, totals.peers, totals.own);
  for (size_t index = 0; index < by_qp.size(); ++index) by_qp[index] += back[index];
  result.details.qp_messages = by_qp;
}

Series series_of(const Workload& work, const PassRunner& runner) {
  Series series = blank_series(work);
  for (const datapath::BandwidthWorker* worker : runner.workers<datapath::BandwidthWorker>())
    series.merge(worker->series());
  return series;
}

void run_bandwidth(Session& session) {
  traffic::Config work = config_of(session.result().parameters);
  settle_workload(work, session.result());
  PassRunner runner(session, work);
  const bool is_client = session.side() == Side::client;
  std::optional<Series> whole;
  const Finally keep([&] {
    is_client ? report_as_client(session, work, runner)
              : report_own_counts(session, work, runner.totals(Condition::quiet));
    if (!is_client || !session.result().has(kMessages)) return;
    session.result().details.series =
        whole.value_or(series_of(work, runner))
            .describe(session.result().elapsed_ns, fewest_in_an_interval(work));
  });
  runner.run([](const datapath::Worker::Setting& setting) {
    return std::make_unique<datapath::BandwidthWorker>(setting);
  });

  Series series = series_of(work, runner);
  if (is_client) {
    for (const Peer& peer : session.peers())
      series.merge(peer.channel->receive<ServersSeries>(session.stop()).series);
    whole = series;
  } else {
    session.channel().send_ahead(ServersSeries{series.describe(session.result().elapsed_ns)});
  }
}

}  // namespace

const Benchmark kBenchmark{
    .name = "bandwidth",
    .summary = "bandwidth and message rate",
    .example = "rdmascope bandwidth node7 --op write --size 8..1M",
    .peers = PeerCount::several,
    .describe = options::describe<Options>,
    .declared = &kDeclared,
    .validate = [](const Json& parameters) { config_of(parameters); },
    .needs = [](const Json& parameters) { return config_of(parameters).needs(); },
    .run = run_bandwidth,
    .serve = run_bandwidth,
    .is_monitored = true,
    .runs_on_all_ports = true};

}  // namespace rdmascope::benchmarks::bandwidth
