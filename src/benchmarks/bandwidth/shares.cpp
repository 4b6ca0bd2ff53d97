#include "benchmarks/bandwidth/shares.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/units.h"

namespace rdmascope::benchmarks::bandwidth {
namespace {

using datapath::QpTotal;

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

}  // namespace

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

}  // namespace rdmascope::benchmarks::bandwidth
