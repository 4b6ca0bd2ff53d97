// How a PassRunner counts a pass, and what the two ends tell each other of it.

#include "datapath/protocol.h"
#include "traffic/pass_runner.h"

namespace rdmascope::traffic {

PassCounts PassRunner::hear_tally(size_t peer, PassCounts& own, Condition condition) {
  Totals& totals = totals_.at(static_cast<size_t>(condition));
  const bool times_arrivals = work_.mode == datapath::Mode::bandwidth &&
                              work_.may_lose_messages() && condition != Condition::warm_up;
  PassCounts heard =
      PassCounts::from_json(session_.channel(peer).receive("tally", session_.stop()), work_.qps);
  if (times_arrivals && heard.first_post) {
    const datapath::ClockOffset offset = compare_clocks(peer);
    const uint64_t from_other_peers = peer > 0 ? own.receiving_ns : 0;
    time_arrivals(own, heard, offset);
    own.receiving_ns = std::max(own.receiving_ns, from_other_peers);
    totals.uncertainty_ns += offset.uncertainty_ns();
  } else if (times_arrivals) {
    session_.result().warn(
        "the server's release starts its clock at the first arrival, so a short run reads too "
        "high; upgrade rdmascope there");
  }
  count_by_qp(peer, own, heard, totals);
  return heard;
}

void PassRunner::count_by_qp(size_t peer, const PassCounts& own, const PassCounts& heard,
                             Totals& totals) const {
  totals.by_qp.resize(session_.peers().size(), std::vector<datapath::QpTotal>(work_.qps));
  const bool is_lossy = work_.may_lose_messages();
  for (size_t index = 0; index < work_.qps; ++index) {
    const datapath::QpState& qp = joined_.qp(peer, index);
    datapath::QpTotal& total = totals.by_qp[peer][index];
    total.messages += is_lossy ? std::min(qp.completed, heard.arrived[index]) +
                                     std::min(heard.completed[index], qp.arrived)
                               : qp.completed + heard.completed[index];
    // With a set number of messages, a slow QP shows only by ending late.
    const bool has_own_end = !is_lossy && !work_.asked.bidirectional && qp.finished_at != 0;
    total.window_ns += has_own_end ? qp.finished_at - own.first_post.value_or(0)
                                   : std::max(own.window_ns(work_), heard.window_ns(work_));
  }
}

// The quickest of a few exchanges gives the tightest bounds.
datapath::ClockOffset PassRunner::compare_clocks(size_t peer) const {
  datapath::ClockOffset offset;
  for (int exchange = 0; exchange < 4; ++exchange) {
    const uint64_t asked = Clock::now();
    session_.channel(peer).send("pass", {{"clock", true}});
    const Json heard = session_.channel(peer).receive("clock", session_.stop());
    offset.narrow(asked, heard.at("now").get<uint64_t>(), Clock::now());
  }
  return offset;
}

void PassRunner::tell_sent() const {
  for (size_t peer = 0; peer < session_.peers().size(); ++peer) {
    std::vector<uint64_t> sent(work_.qps);
    for (size_t index = 0; index < sent.size(); ++index)
      sent[index] = joined_.qp(peer, index).completed;
    session_.channel(peer).send("sent", {{"messages", sent}});
  }
}

void PassRunner::hear_sent(PassState& state) const {
  std::vector<uint64_t> sent;
  for (const Peer& peer : session_.peers()) {
    const Json heard = peer.channel->receive("sent", session_.stop());
    for (const uint64_t messages : datapath::read_numbers(heard.at("messages"), work_.qps)) {
      if (messages > state.expected(sent.size() % work_.qps))
        throw datapath::protocol_error("it claims more messages than were to be sent");
      sent.push_back(messages);
    }
  }
  state.peer_sent(std::move(sent));
}

PassCounts PassRunner::count_pass() const {
  PassCounts counts(work_.qps);
  datapath::Window sending;
  datapath::Window receiving;
  for (size_t thread = 0; thread < work_.threads; ++thread) {
    sending.cover(workers_[thread]->sending());
    receiving.cover(workers_[thread]->receiving());
    count_entries(work_, joined_.group(thread).qps(), counts);
    for (const datapath::QpState& qp : joined_.group(thread).qps()) {
      counts.completed[qp.index] += qp.completed;
      counts.arrived[qp.index] += qp.arrived;
    }
  }
  counts.sending_ns = sending.length();
  counts.receiving_ns = receiving.length();
  counts.first_post = sending.end != 0 ? sending.start : 0;
  counts.last_arrival = receiving.end;
  for (const host::ThreadUsage& used : usage_) {
    counts.cpu_ns += used.cpu_ns;
    counts.cpu_span_ns = std::max(counts.cpu_span_ns, used.wall_ns);
  }
  return counts;
}

}  // namespace rdmascope::traffic
