#include "traffic/pass_runner.h"

#include "base/finally.h"
#include "run/gpu_use.h"
#include "run/run_end.h"
#include "traffic/evidence.h"
#include "traffic/metrics.h"
#include "traffic/placement.h"
#include "traffic/warnings.h"

namespace rdmascope::traffic {

PassRunner::PassRunner(Session& session, Config& work)
    : session_(session),
      work_(work),
      joined_(end_of(session), work, !session.common().cpus.empty(), session.result().parameters),
      intervals_(session, work),
      workers_(work.threads),
      totals_(kConditions, Totals(work.qps)) {}

void PassRunner::run(const MakeWorker& make_worker) {
  session_.progress().begin("making the buffers and queues");
  use_gpu(session_, work_.asked.memory);
  pcie_limit_ = pcie_limit_of(session_, work_.asked.memory);
  joined_.join(session_.placement(), pcie_limit_);
  churn_ = make_churn(session_, work_, joined_);
  warn_about_workload(session_, work_, joined_);
  const WorkerPlacement chosen = place_workers(session_, work_, joined_.peer_is_pinned());
  placement_ = chosen.placement;
  if (chosen.method == datapath::Waiter::Method::spin && work_.spins(session_.side())) {
    spinners_usage_.resize(work_.threads);
  }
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
    joined_.hang_up(shortest_pass_);
    if (churn_) churn_->hang_up(shortest_pass_);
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
  bool has_begun = false;
  set_goal();
  session_.progress().begin("warming up");
  // On iWARP the client must be the first to send.
  if (work_.has_flow_control) {
    for (const auto& worker : workers_) worker->read_back();
  }
  while (const std::optional<Pass> pass = passes.next()) {
    Json order = to_json(*pass);
    if (pass->condition != Condition::warm_up && !std::exchange(has_begun, true)) {
      session_.await_start();
      session_.progress().begin("messages",
                                work_.iterations * session_.peers().size() * (work_.churn ? 2 : 1));
      order.update(intervals_.start_as_client());
    }
    for (const Peer& peer : session_.peers()) peer.channel->send_ahead("pass", order);
    passes.measured(measure(*pass));
    if (!goal_ || !goal_->is_over()) continue;
    if (!goal_->has_found_warm_up()) break;
    passes = drop_warm_up();
  }
  if (monitor != nullptr) monitor->finish_traffic();
  // A total over several ports needs to know when each one's window ended.
  session_.progress().announce({{"window_end_ns", Clock::now()}});
  for (const Peer& peer : session_.peers()) peer.channel->send("pass");
  if (datapath::sum_of(totals(Condition::quiet).own.completed) == 0 && !is_later_attempt) {
    session_.add_error(nothing_due_fault(work_));
  }
}

void PassRunner::follow() {
  while (true) {
    const Json heard = session_.channel().receive("pass", session_.stop());
    if (heard.contains("clock")) {
      session_.channel().send("clock", {{"now", Clock::now()}});
    } else if (heard.contains("messages")) {
      intervals_.take_order(heard);
      measure(pass_from_json(heard, work_));
    } else {
      return;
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
    const auto began = std::chrono::steady_clock::now();
    run_threads(pass);
    shortest_pass_ = std::min<Duration>(shortest_pass_, std::chrono::steady_clock::now() - began);
  }
  if (session_.side() == Side::server) {
    session_.channel().send("tally", own.to_json());
  } else {
    PassCounts peers(work_.qps);
    for (size_t peer = 0; peer < session_.peers().size(); ++peer)
      peers.add_concurrent(hear_tally(peer, own, pass.condition));
    totals.peers.add(peers);
    peers_window = peers.window_ns(work_);
  }
  totals.is_complete = true;
  return window();
}

// Beside the workers runs a thread for any churn, and one that hears what the other end has sent.
void PassRunner::run_threads(const Pass& pass) {
  const bool churns = churn_ && pass.condition == Condition::churn;
  const bool hears = work_.leads(other(session_.side()));
  const size_t threads = work_.threads + (churns ? 1 : 0) + (hears ? 1 : 0);
  const bool churn_sends = churns && session_.side() == Side::client;
  PassState state(pass, work_.qps, work_.threads + (churn_sends ? 1 : 0), [this] { tell_sent(); });
  host::Rendezvous gate(threads, session_.stop());
  std::atomic<size_t> running = 0;
  usage_.assign(work_.threads + 1, {});
  host::run_threads(threads, placement_, session_.stop(), [&](size_t thread) {
    Worker* worker = thread < work_.threads ? workers_[thread].get() : nullptr;
    const bool listens = hears && thread == threads - 1;
    if (worker != nullptr) worker->prepare(pass);
    gate.arrive_and_wait();
    (hears ? listens : thread == 0) ? start_together(gate, running) : gate.arrive_and_wait();
    if (worker != nullptr && churn_sends) churn_->await_start();
    if (thread == 0 && pass.condition != Condition::warm_up) intervals_.resume();
    if (worker != nullptr || listens) {
      const host::ThreadUsage before = host::ThreadUsage::now();
      const Finally count([&] {
        const host::ThreadUsage used = host::ThreadUsage::now() - before;
        usage_[listens ? work_.threads : thread] = used;
        if (thread < spinners_usage_.size() && pass.condition == Condition::quiet) {
          spinners_usage_[thread] += used;
        }
      });
      ++running;
      if (worker != nullptr) worker->run(state);
      if (listens) hear_sent(state);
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
  for (const Peer& peer : session_.peers()) peer.channel->barrier("start", session_.stop());
  if (leads) gate.arrive_and_wait();
}

void PassRunner::report() {
  session_.result().elapsed_ns = totals(Condition::quiet).elapsed_ns;
  if (goal_) report_precision(*goal_);
  if (churn_) churn_->report(totals(Condition::churn).elapsed_ns);
  warn_about_cpu_share(session_, spinners_usage_);
  if (!work_.asked.verify) return;
  datapath::Verifier all;
  for (const auto& worker : workers_) all.merge(worker->verifier());
  const bool is_client = session_.side() == Side::client;
  session_.result().set(is_client ? kClientVerified : kServerVerified, all.checked());
  session_.result().set(is_client ? kClientCorrupt : kServerCorrupt, all.corrupt());
  if (const auto fault = all.fault()) session_.add_error(*fault);
}

}  // namespace rdmascope::traffic
