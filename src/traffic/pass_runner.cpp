#include "traffic/pass_runner.h"

#include <fmt/format.h>

#include <thread>

#include "base/units.h"
#include "flow/monitor.h"
#include "traffic/metrics.h"
#include "traffic/warnings.h"

namespace rdmascope::traffic {
namespace {

/// Where one end's threads run, and how they wait.
struct WorkerPlacement {
  host::Placement placement;
  datapath::Waiter::Method method = datapath::Waiter::Method::spin;
};

struct CpuDemand {
  size_t threads;
  size_t cpus;
};

size_t busy_threads(const Config& work, Side side) {
  const bool churns = work.churn && side == Side::client;
  return (work.spins(side) ? work.threads : 0) + (churns ? 1 : 0);
}

CpuDemand demand_on_host(const Session& session, const Config& work) {
  CpuDemand demand{busy_threads(work, session.side()), std::thread::hardware_concurrency()};
  for (const Peer& peer : session.peers()) {
    if (peer.shares_kernel) demand.threads += busy_threads(work, other(session.side()));
    // A server that was forked from its client may use the same CPUs, and no others.
    if (!peer.channel->peer_address()) demand.cpus = host::allowed_cpus().size();
  }
  return demand;
}

struct StartPass {
  Pass pass;
  /// With the first that is measured, if the client watches the run.
  std::optional<IntervalSchedule> intervals;
  MESSAGE("pass", pass, intervals)
};

struct AllReady {
  MESSAGE("start")
};

/// By the QP's index.
struct MessagesSent {
  std::vector<uint64_t> messages;
  MESSAGE("sent", messages)
};

struct PassTally {
  PassCounts counts;
  MESSAGE("tally", counts)
};

struct NoMorePasses {
  MESSAGE("finish")
};

/// Spinning threads yield, with a warning, where they outnumber the CPUs. Two spinning ends under
/// one kernel each keep to half of the CPUs, unless either has --cpus.
WorkerPlacement place_workers(Session& session, const Config& work, bool peer_is_pinned) {
  const Side side = session.side();
  const host::Placement placement = session.placement();
  if (work.asked.wait == datapath::Wait::event) return {placement, datapath::Waiter::Method::sleep};
  if (!work.spins(side)) return {placement};

  host::CpuList cpus = placement.pinned.empty() ? placement.near : placement.pinned;
  if (cpus.empty()) cpus = host::allowed_cpus();
  CpuDemand demand{busy_threads(work, side), cpus.size()};
  const bool fits_alone = demand.threads <= demand.cpus;
  if (fits_alone) demand = demand_on_host(session, work);
  if (demand.threads > demand.cpus) {
    const std::string crowd = fmt::format(
        "{} busy threads share {}, so the figures hold their waits for a CPU; use fewer --threads, "
        "or --wait event",
        demand.threads, format_count(demand.cpus, "CPU"));
    fits_alone ? session.result().warn(crowd) : session.result().disturb(crowd);
    return {placement, datapath::Waiter::Method::yield};
  }

  // The scheduler wakes the two ends on one CPU, where they would take turns for milliseconds.
  const bool has_neighbour = session.peers().front().shares_kernel && work.spins(other(side));
  const size_t half = cpus.size() / 2;
  if (!has_neighbour || peer_is_pinned || !placement.pinned.empty() ||
      half < busy_threads(work, Side::client)) {
    return {placement};
  }
  const auto middle = cpus.begin() + static_cast<ptrdiff_t>(half);
  return {{.near = side == Side::client ? host::CpuList(cpus.begin(), middle)
                                        : host::CpuList(middle, cpus.end())}};
}

}  // namespace

Intervals::Intervals(Session& session, const Config& work) : session_(session), work_(work) {
  const bool is_client = session.side() == Side::client;
  if (is_client ? session.monitor() == nullptr : !work.asked.interval && !work.asked.keep_going)
    return;
  counts_ = std::make_shared<WorkerCounts>();
  while (counts_->size() < work.threads)
    counts_->emplace_back(is_client && work.mode == datapath::Mode::ping_pong);
}

std::optional<IntervalSchedule> Intervals::start_as_client() {
  Monitor* monitor = session_.monitor();
  if (monitor == nullptr) return {};
  const bool is_bandwidth = work_.mode == datapath::Mode::bandwidth;
  monitor->follow(
      {.counts = counts_,
       .port = session_.endpoint().port,
       .subject = work_.mix
                      ? Interval{.mix = work_.asked.mix}
                      : Interval{.op = std::string(traits_of(work_.op).name), .size = work_.size},
       .peers = session_.peers().size(),
       .message_bytes = is_bandwidth ? std::optional(work_.mean_size()) : std::nullopt,
       .counts_at_server = is_bandwidth && (work_.may_lose_messages() || work_.asked.bidirectional),
       .planned = work_.needs().duration});
  for (size_t peer = 0; peer < session_.peers().size(); ++peer)
    session_.channel(peer).on_aside(
        [=](const wire::Message& aside) { monitor->add_report(peer, aside.as<ServerInterval>()); });
  reader_ = &monitor->reader();
  return monitor->schedule_for_server();
}

void Intervals::start_as_server(const IntervalSchedule& schedule) {
  if (!counts_ || reader_ != nullptr) return;
  if (schedule.period < 1ms || schedule.period > 24h * 366 || schedule.phase >= schedule.period)
    throw protocol_error("its intervals have no sensible length");
  reader_ = &servers_reader_.emplace(schedule, [this](const IntervalReader::Sample& sample) {
    session_.channel().send_aside(
        ServerInterval{sample.messages, sample.measured_ns, sample.counters});
  });
  reader_->follow(counts_, session_.endpoint().port);
}

PassRunner::PassRunner(Session& session, Config& work)
    : session_(session),
      work_(work),
      joined_(session, work, session.result()),
      intervals_(session, work),
      workers_(work.threads),
      totals_(kConditions, Totals(work.qps)) {}

void PassRunner::run(const MakeWorker& make_worker) {
  session_.progress().begin("making the buffers and queues");
  use_gpu(session_, work_.asked.memory);
  joined_.join();
  churn_ = make_churn(session_, work_, joined_);
  warn_about_workload(session_, work_, joined_);
  const WorkerPlacement chosen = place_workers(session_, work_, joined_.peer_is_pinned());
  placement_ = chosen.placement;
  quiet_usage_.assign(work_.threads, {.polls = chosen.method == datapath::Waiter::Method::spin &&
                                               work_.spins(session_.side())});
  const bool is_software = session_.endpoint().port.is_software();
  host::run_threads(work_.threads, placement_, session_.stop(), [&](size_t thread) {
    workers_[thread] =
        make_worker({joined_.group(thread), chosen.method, session_.common().timeout, is_software,
                     [this](uint64_t messages) { session_.progress().advance(messages); },
                     intervals_.counts_of(thread)});
  });
  const Finally keep([&] {
    // The time after a failure counts only where the run goes on.
    if (!work_.asked.keep_going || session_.stop().interrupt().is_raised()) intervals_.pause();
    report();
  });
  try {
    session_.side() == Side::client ? lead() : follow();
    joined_.hang_up();
    if (churn_) churn_->hang_up();
  } catch (const Error& error) {
    throw Error(with_evidence(error.fault(), session_, joined_.device().context()));
  }
}

void PassRunner::lead() {
  Monitor* monitor = session_.monitor();
  const bool is_later_attempt = monitor != nullptr && monitor->has_started();
  PassSequence passes(work_, is_later_attempt
                                 ? std::clamp<Duration>(monitor->time_left(), 1us, work_.duration)
                                 : work_.duration);
  size_t measured_passes = 0;
  set_goal();
  session_.progress().begin("warming up");
  // On iWARP the client must be the first to send.
  if (work_.has_flow_control) {
    for (const auto& worker : workers_) worker->read_back();
  }
  while (const std::optional<Pass> pass = passes.next()) {
    StartPass order{*pass};
    if (pass->condition != Condition::warm_up && ++measured_passes == 1) {
      session_.await_start();
      session_.progress().begin("messages",
                                work_.iterations * session_.peers().size() * (work_.churn ? 2 : 1));
      order.intervals = intervals_.start_as_client();
    }
    for (const Peer& peer : session_.peers()) peer.channel->send_ahead(order);
    passes.measured(measure(*pass));
    if (!goal_ || !goal_->is_over()) continue;
    if (!goal_->has_found_warm_up()) break;
    passes = drop_warm_up();
  }
  if (monitor != nullptr) monitor->finish_traffic();
  session_.end_span(/*has_pauses=*/measured_passes > 1);
  for (const Peer& peer : session_.peers()) peer.channel->send(NoMorePasses());
  if (datapath::sum_of(totals(Condition::quiet).own.completed) == 0 && !is_later_attempt) {
    session_.add_error(nothing_due_fault(work_));
  }
}

void PassRunner::follow() {
  while (true) {
    // The client's heartbeat bounds this.
    const auto order = session_.channel().receive_until(Deadline::after(1min), session_.stop());
    if (!order) continue;
    if (order->is<NoMorePasses>()) return;
    if (order->is<ClockReading>()) {
      session_.channel().send(ClockReading{Clock::now()});
    } else if (order->is<StartPass>()) {
      const auto [pass, intervals] = order->as<StartPass>();
      require_fitting(pass, work_);
      if (intervals) intervals_.start_as_server(*intervals);
      measure(pass);
    } else {
      session_.stop().check();
      throw protocol_error("it orders something other than a pass");
    }
  }
}

uint64_t PassRunner::measure(const Pass& pass) {
  Totals& totals = totals_.at(static_cast<size_t>(pass.condition));
  PassCounts own(work_.qps);
  uint64_t peers_window = 0;
  const auto window = [&] { return std::max(own.window_ns(work_), peers_window); };
  const Finally keep([&] {
    totals.own.add(own);
    totals.elapsed_ns += window();
  });
  totals.is_complete = false;
  {
    const Finally count([&] { own = count_pass(); });
    run_threads(pass);
  }
  if (session_.side() == Side::server) {
    session_.channel().send(PassTally{own});
  } else {
    PassCounts peers(work_.qps);
    for (size_t peer = 0; peer < session_.peers().size(); ++peer)
      peers.add_concurrent(receive_tally(peer, own, pass.condition));
    totals.peers.add(peers);
    peers_window = peers.window_ns(work_);
  }
  totals.is_complete = true;
  return window();
}

// Beside the workers runs a thread for any churn, and one that learns what the other end has sent.
void PassRunner::run_threads(const Pass& pass) {
  const bool churns = churn_ && pass.condition == Condition::churn;
  const bool peer_leads = work_.leads(other(session_.side()));
  const size_t threads = work_.threads + (churns ? 1 : 0) + (peer_leads ? 1 : 0);
  const bool churn_sends = churns && session_.side() == Side::client;
  PassState state(pass, work_.qps, work_.threads + (churn_sends ? 1 : 0),
                  [this] { send_counts(); });
  host::Rendezvous gate(threads, session_.stop());
  std::atomic<size_t> running = 0;
  usage_.assign(work_.threads + 1, {});
  host::run_threads(threads, placement_, session_.stop(), [&](size_t thread) {
    Worker* worker = thread < work_.threads ? workers_[thread].get() : nullptr;
    const bool listens = peer_leads && thread == threads - 1;
    if (worker != nullptr) worker->prepare(pass);
    gate.arrive_and_wait();
    (peer_leads ? listens : thread == 0) ? start_together(gate, running) : gate.arrive_and_wait();
    if (worker != nullptr && churn_sends) churn_->await_start();
    if (thread == 0 && pass.condition != Condition::warm_up) intervals_.resume();
    if (worker != nullptr || listens) {
      const host::ThreadUsage before = host::ThreadUsage::now();
      const Finally count([&] {
        const host::ThreadUsage used = host::ThreadUsage::now() - before;
        usage_[listens ? work_.threads : thread] = used;
        if (worker != nullptr && pass.condition == Condition::quiet) quiet_usage_[thread] += used;
      });
      ++running;
      if (worker != nullptr) worker->run(state);
      if (listens) receive_counts(state);
    } else {
      churn_->run(state);
    }
    gate.arrive_and_wait();
    if (thread == 0) intervals_.pause();
    if (worker != nullptr) worker->conclude(state);
  });
}

// An end that only answers is at work before its peer starts, so that no sample holds its waking.
void PassRunner::start_together(host::Rendezvous& gate, const std::atomic<size_t>& running) {
  const bool leads = work_.leads(session_.side());
  if (!leads) gate.arrive_and_wait();
  while (!leads && running < work_.threads) {
    session_.stop().sleep_until(Deadline::after(50us));
  }
  for (const Peer& peer : session_.peers()) peer.channel->exchange(AllReady(), session_.stop());
  if (leads) gate.arrive_and_wait();
}

void PassRunner::report() {
  session_.result().elapsed_ns = totals(Condition::quiet).elapsed_ns;
  if (goal_) report_precision(*goal_);
  if (churn_) churn_->report(totals(Condition::churn).elapsed_ns);
  for (const host::ThreadUsage& used : quiet_usage_)
    session_.note_starvation(used, session_.result());
  if (!work_.asked.verify) return;
  datapath::Verifier all;
  for (const auto& worker : workers_) all.merge(worker->verifier());
  const bool is_client = session_.side() == Side::client;
  session_.result().set(is_client ? kClientVerified : kServerVerified, all.checked());
  session_.result().set(is_client ? kClientCorrupt : kServerCorrupt, all.corrupt());
  if (const auto fault = all.fault()) session_.add_error(*fault);
}

PassCounts PassRunner::receive_tally(size_t peer, PassCounts& own, Condition condition) {
  Totals& totals = totals_.at(static_cast<size_t>(condition));
  const bool times_arrivals = work_.mode == datapath::Mode::bandwidth &&
                              work_.may_lose_messages() && condition != Condition::warm_up;
  PassCounts peers_counts = session_.channel(peer).receive<PassTally>(session_.stop()).counts;
  wire::require_length(peers_counts.completed, work_.qps);
  wire::require_length(peers_counts.arrived, work_.qps);
  if (times_arrivals) {
    const datapath::ClockOffset offset = compare_clocks(peer);
    const uint64_t from_other_peers = peer > 0 ? own.receiving_ns : 0;
    time_arrivals(own, peers_counts, offset);
    own.receiving_ns = std::max(own.receiving_ns, from_other_peers);
    totals.uncertainty_ns += offset.uncertainty_ns();
  }
  count_by_qp(peer, own, peers_counts, totals);
  return peers_counts;
}

void PassRunner::count_by_qp(size_t peer, const PassCounts& own, const PassCounts& peers_counts,
                             Totals& totals) const {
  totals.by_qp.resize(session_.peers().size(), std::vector<datapath::QpTotal>(work_.qps));
  const bool is_lossy = work_.may_lose_messages();
  for (size_t index = 0; index < work_.qps; ++index) {
    const datapath::QpState& qp = joined_.qp(peer, index);
    datapath::QpTotal& total = totals.by_qp[peer][index];
    total.messages += is_lossy ? std::min(qp.completed, peers_counts.arrived[index]) +
                                     std::min(peers_counts.completed[index], qp.arrived)
                               : qp.completed + peers_counts.completed[index];
    // With a set number of messages, a slow QP shows only by ending late.
    const bool has_own_end = !is_lossy && !work_.asked.bidirectional && qp.finished_at != 0;
    total.window_ns += has_own_end ? qp.finished_at - own.first_post
                                   : std::max(own.window_ns(work_), peers_counts.window_ns(work_));
  }
}

// The quickest of a few exchanges gives the tightest bounds.
datapath::ClockOffset PassRunner::compare_clocks(size_t peer) const {
  datapath::ClockOffset offset;
  for (int exchange = 0; exchange < 4; ++exchange) {
    const uint64_t asked = Clock::now();
    const uint64_t peers = session_.channel(peer).exchange(ClockReading(), session_.stop()).now;
    offset.narrow(asked, peers, Clock::now());
  }
  return offset;
}

void PassRunner::send_counts() const {
  for (size_t peer = 0; peer < session_.peers().size(); ++peer) {
    std::vector<uint64_t> sent(work_.qps);
    for (size_t index = 0; index < sent.size(); ++index)
      sent[index] = joined_.qp(peer, index).completed;
    session_.channel(peer).send(MessagesSent{sent});
  }
}

void PassRunner::receive_counts(PassState& state) const {
  std::vector<uint64_t> sent;
  for (const Peer& peer : session_.peers()) {
    const auto [by_qp] = peer.channel->receive<MessagesSent>(session_.stop());
    wire::require_length(by_qp, work_.qps);
    for (const uint64_t messages : by_qp) {
      if (messages > state.expected(sent.size() % work_.qps))
        throw protocol_error("it claims more messages than were to be sent");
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

// At least half of --duration is left for what counts. Where messages may be lost, nothing is
// dropped, since the losses would go too.
void PassRunner::set_goal() {
  if (!work_.asked.precision) return;
  goal_.emplace(*work_.asked.precision / 100, work_.threads,
                work_.may_lose_messages() ? 0ns : work_.duration / 2 - dropped_, dropped_);
  for (size_t thread = 0; thread < work_.threads; ++thread)
    workers_[thread]->pursue(&*goal_, thread);
}

// A histogram cannot give up a part of its samples, so all that was measured goes with the warm-up.
PassSequence PassRunner::drop_warm_up() {
  Totals& quiet = totals_.at(static_cast<size_t>(Condition::quiet));
  dropped_ += Duration(std::exchange(quiet, Totals(work_.qps)).elapsed_ns);
  for (const auto& worker : workers_) worker->start_over();
  set_goal();
  return {work_, std::max(work_.duration - dropped_, work_.duration / 2)};
}

void PassRunner::report_precision(const datapath::PrecisionGoal& goal) {
  result::Result& result = session_.result();
  const std::optional<double> reached = goal.reached();
  if (reached) result.set(kPrecision, *reached);
  result.set(kDroppedWarmUp, nanoseconds(dropped_));
  if (goal.is_over() || 100 * reached.value_or(1) <= work_.asked.precision) return;
  result.warn(
      fmt::format("--precision was not reached within {}; give a longer --duration, or look for "
                  "what makes the run unsteady",
                  format_duration(work_.duration)));
}

}  // namespace rdmascope::traffic
