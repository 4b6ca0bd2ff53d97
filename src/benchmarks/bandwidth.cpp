#include "benchmarks/bandwidth.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "datapath/completion_fault.h"
#include "datapath/loops/bandwidth_worker.h"
#include "traffic/pass_runner.h"
#include "traffic/warnings.h"

namespace rdmascope::benchmarks::bandwidth {
namespace {

using datapath::QpTotal;

using datapath::Condition;
using datapath::Delivery;
using datapath::Series;
using datapath::sum_of;
using datapath::Totals;
using datapath::Workload;
using traffic::PassRunner;

std::vector<result::MixShare> describe_mix(const datapath::Mix& mix,
                                           const datapath::Totals& totals) {
  datapath::PassCounts both = totals.own;
  both.add(totals.peers);
  std::vector<result::MixShare> entries;
  for (const datapath::Mix::Entry& entry : mix.entries()) {
    entries.push_back(
        {std::string(traits_of(entry.op).name), entry.size, both.by_entry.at(entries.size())});
  }
  return entries;
}

result::RateShare describe_share(const QpTotal& share, double message_bytes) {
  return {.messages = share.messages,
          .bytes_per_second = per_second(share.messages, share.window_ns) * message_bytes};
}

// QPs on one path get about the same, so one that gets half is on another.
void warn_about_slow_labels(result::Result& result, std::span<const result::RateShare> qps) {
  constexpr uint64_t kFewestToJudge = 100;
  std::vector<double> rates;
  uint64_t messages = 0;
  for (const result::RateShare& qp : qps) {
    rates.push_back(qp.bytes_per_second);
    messages += qp.messages;
  }
  if (messages < kFewestToJudge * rates.size()) return;
  std::ranges::sort(rates);
  std::vector<uint32_t> slow;
  for (const result::RateShare& qp : qps) {
    if (qp.bytes_per_second < rates[rates.size() / 2] / 2)
      slow.push_back(qp.flow_label.value_or(0));
  }
  if (slow.empty()) return;
  result.warn(fmt::format(
      "{} got less than half the median rate, with flow label {:.200}; run each alone with "
      "--flow-label to see whether its path is slow",
      format_count(slow.size(), "QP"), fmt::format("{}", fmt::join(slow, ", "))));
}

void report_flow_labels(Session& session, const datapath::Workload& work,
                        const datapath::Totals& totals, double message_bytes) {
  for (size_t peer = 0; peer < totals.by_qp.size(); ++peer) {
    std::vector<result::RateShare> qps;
    for (uint32_t index = 0; index < work.qps; ++index) {
      const uint32_t label = work.flow_label_of(index).value_or(0);
      result::RateShare& qp =
          qps.emplace_back(describe_share(totals.by_qp[peer][index], message_bytes));
      qp.qp = index;
      qp.flow_label = label;
      if (totals.by_qp.size() > 1) qp.peer = session.channel(peer).peer_name();
      if (session.endpoint().port.is_roce() && !session.endpoint().port.is_software())
        qp.udp_source_port = ibv_flow_label_to_udp_sport(label);
    }
    warn_about_slow_labels(session.result(), qps);
    std::ranges::move(qps, std::back_inserter(session.result().details.qps));
  }
}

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

double byte_rate(const Delivery& direction) {
  return per_second(direction.bytes, direction.window_ns);
}

void report_rates(result::Result& result, const Delivery& moved) {
  result.set(kMessages, moved.messages);
  result.set(kBytes, moved.bytes);
  result.set(kMessagesPerSecond, per_second(moved.messages, moved.window_ns));
  result.set(kBytesPerSecond, byte_rate(moved));
  result.set(kBitsPerSecond, byte_rate(moved) * 8);
}

Delivery both_directions(const Workload& work, const Totals& totals) {
  const Delivery outward = direction_of(work, totals.own, totals.peers);
  const Delivery inward = direction_of(work, totals.peers, totals.own);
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
  } else if (arrived < sent - arrived) {
    session.add_error({.message = fmt::format("{} of {} were lost", format_count(sent - arrived),
                                              format_count(sent, "message")),
                       .cause = "nothing holds a UC or UD sender back, so the receiver or the path "
                                "is overrun, or the path drops packets",
                       .remedy = "use --rate, or raise --receive-depth",
                       .is_shortfall = true});
  } else {
    session.result().warn(
        "messages were lost, and only those that arrived count: nothing holds a UC or UD sender "
        "back; use --rate, or raise --receive-depth");
  }
}

void report_link(Session& session, uint32_t mtu, double bytes_per_second) {
  const double line_rate = session.endpoint().port.line_rate;
  if (line_rate == 0 || session.ports().is_loopback) return;
  session.result().set(kLinkFraction, 8 * bytes_per_second / line_rate);
  const double ceiling = session.endpoint().payload_ceiling(mtu);
  if (ceiling > 0) session.result().set(kPayloadCeiling, ceiling);
  warn_about_line_rate(session.result(), 8 * bytes_per_second, line_rate,
                       session.peers().front().shares_kernel);
}

void report_ceilings(result::Result& result, const PassRunner& runner, double bits_per_second) {
  for (const Side side : {Side::client, Side::server}) {
    const auto& [ceiling, text] = runner.joined().pcie_limit(side);
    if (ceiling <= 0) continue;
    result.set(kPcieCeiling, std::min(ceiling, result.find(kPcieCeiling).value_or(ceiling)));
    warn_about_pcie(result, bits_per_second, ceiling, side, text);
  }
  if (const auto payload = result.find(kPayloadCeiling))
    result.set(kCeilingFraction,
               bits_per_second / std::min(*payload, result.find(kPcieCeiling).value_or(*payload)));
}

// Small messages, a pace and a short run are all expected to leave the link idle, and the flows of
// a mesh to share it.
void advise_if_far_below(Session& session, const Workload& work, double bits_per_second) {
  result::Result& result = session.result();
  const verbs::Port& port = session.endpoint().port;
  const double share = result.find(kCeilingFraction).value_or(1);
  if (share >= 0.7 || share == 0 || work.mean_size() < 32 * kKiB || work.asked.rate ||
      work.asked.verify || result.elapsed_ns < nanoseconds(100ms) || port.is_software() ||
      session.kept_device())
    return;
  std::vector<std::string> changes;
  if (const uint32_t enough = 8 * work.hardware.cables; work.qps < enough) {
    changes.push_back(
        fmt::format("--qps {}, if the limit is {}", enough,
                    enough > 8 ? "that a QP uses one cable of a bond" : "one QP or its path"));
  }
  if (uint64_t{work.depth} * work.qps < 8)
    changes.emplace_back("--depth 128, if too little is in flight");
  if (work.has_untouchable_end())
    changes.emplace_back("--memory host --peer-memory host, if it is the way to a GPU");
  changes.emplace_back("no PEER, on each host, if it is the network and neither host");
  result.warn(fmt::format(
      "this is far below the {} Gb/s that the port can carry; it would be faster with {}",
      format_number(bits_per_second / share / 1e9), fmt::join(changes, "; or with ")));
}

void report_churn(result::Result& result, const Workload& work, const Totals& churned) {
  const double quiet = result.number(kMessagesPerSecond);
  const Delivery moved = both_directions(work, churned);
  if (!churned.is_complete || moved.messages == 0 || quiet == 0) return;
  const double rate = per_second(moved.messages, moved.window_ns);
  result.set(kChurnedMessages, moved.messages);
  result.set(kChurnedMessagesPerSecond, rate);
  result.set(kChurnedBytesPerSecond, byte_rate(moved));
  result.set(kChurnRateRatio, rate / quiet);
}

void report_direction(result::Result& result, Side source, const Delivery& direction) {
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
  const Delivery known{messages, bytes_of(work, totals.own, messages),
                       is_source ? totals.own.sending_ns : totals.own.receiving_ns};
  if (work.asked.bidirectional) {
    report_direction(session.result(), source, known);
  } else if (known.window_ns > 0) {
    report_rates(session.result(), known);
  }
}

/// What each entry of a mix, each peer and each flow label carried, where the run has several.
void report_shares(Session& session, const datapath::Workload& work, const datapath::Totals& totals,
                   double message_bytes) {
  result::Details& details = session.result().details;
  if (work.mix) details.mix = describe_mix(*work.mix, totals);
  if (!totals.is_complete) return;
  if (work.flow_label_of(0)) report_flow_labels(session, work, totals, message_bytes);
  for (size_t peer = 0; peer < totals.by_qp.size() && totals.by_qp.size() > 1; ++peer) {
    QpTotal all;
    for (const QpTotal& qp : totals.by_qp[peer])
      all = {all.messages + qp.messages, std::max(all.window_ns, qp.window_ns)};
    details.peers.emplace_back(describe_share(all, message_bytes)).peer =
        session.channel(peer).peer_name();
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
  const Delivery outward = direction_of(work, totals.own, totals.peers);
  const Delivery inward = direction_of(work, totals.peers, totals.own);
  const Delivery both = both_directions(work, totals);
  report_rates(result, both);
  if (both.messages > 0)
    report_shares(session, work, totals,
                  static_cast<double>(both.bytes) / static_cast<double>(both.messages));
  if (work.asked.bidirectional) {
    report_direction(result, Side::client, outward);
    report_direction(result, Side::server, inward);
  }
  report_link(session, runner.joined().mtu(), std::max(byte_rate(outward), byte_rate(inward)));
  report_ceilings(result, runner, 8 * std::max(byte_rate(outward), byte_rate(inward)));
  report_cpu(result, kClientCpuNs, kClientCpuFraction, totals.own);
  report_cpu(result, kServerCpuNs, kServerCpuFraction, totals.peers);
  if (work.may_lose_messages()) {
    report_loss(session, sent + sum_of(totals.peers.completed), both.messages);
  }
  if (totals.is_complete) {
    advise_if_far_below(session, work, 8 * std::max(byte_rate(outward), byte_rate(inward)));
    traffic::check_pace(session, work, sent / session.peers().size(), totals.own.sending_ns);
    traffic::check_pace(session, work, sum_of(totals.peers.completed) / session.peers().size(),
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

void warn_about_window(result::Result& result, const datapath::Workload& work,
                       const datapath::Totals& totals) {
  if (!totals.is_complete) {
    if (!work.has_flow_control) return;
    result.warn(
        "on iWARP a completion may come before the data has left, so a run that is cut off can "
        "read too high");
    return;
  }
  if (totals.uncertainty_ns > totals.elapsed_ns / 20) {
    result.warn(
        fmt::format("the last arrival is timed only to within {} of the run's {}, so the figure "
                    "may be too low; "
                    "run for longer, or use --qp-type rc",
                    format_time(totals.uncertainty_ns), format_time(totals.elapsed_ns)));
  }
  if (!work.asked.bidirectional) return;
  const uint64_t outward = direction_of(work, totals.own, totals.peers).window_ns;
  const uint64_t inward = direction_of(work, totals.peers, totals.own).window_ns;
  if (5 * std::min(outward, inward) >= 4 * std::max(outward, inward)) return;
  result.warn(fmt::format(
      "the client's messages took {} and the server's {}, so one direction ran alone for a time, "
      "and the total is over the longer; --duration keeps both busy",
      format_time(outward), format_time(inward)));
}

void warn_about_line_rate(result::Result& result, double measured, double line_rate,
                          bool is_one_host) {
  if (measured <= line_rate) return;
  result.warn(fmt::format(
      "{} Gb/s is above the port's line rate of {} Gb/s: {}", format_number(measured / 1e9),
      format_number(line_rate / 1e9),
      is_one_host ? "between two ends on one host the data need not cross the link, so run between "
                    "two hosts to measure that"
                  : "either the driver reports too low a rate, which ethtool or ibstat shows, or "
                    "the data did not all cross this link, which --verify shows"));
}

void warn_about_pcie(result::Result& result, double measured, double ceiling, Side side,
                     const std::string& link) {
  // The ceiling is an estimate: a smaller payload size lowers it, and a larger one raises it.
  const bool is_near = measured >= 0.8 * ceiling && measured <= 1.15 * ceiling;
  if (!is_near || ceiling >= result.find(kPayloadCeiling).value_or(INFINITY)) return;
  result.warn(fmt::format(
      "{} Gb/s is near the {} Gb/s that PCIe carries on the {}, so that may be the limit and not "
      "the network: {:.200}; run rdmascope doctor there",
      format_number(measured / 1e9), format_number(ceiling / 1e9), name_of(side), printable(link)));
}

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
