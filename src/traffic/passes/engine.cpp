#include "traffic/passes/engine.h"

#include "base/finally.h"
#include "traffic/cautions.h"
#include "traffic/evidence.h"
#include "traffic/passes/seating.h"

namespace rdmascope::traffic {

Engine::Engine(Session& session, Plan& plan)
    : session_(session),
      plan_(plan),
      fabric_(session, plan),
      workers_(plan.threads),
      totals_(kConditions, Totals(plan.qps)) {}

void Engine::run(const MakeWorker& make_worker) {
  fabric_.join();
  churn_ = make_churn(session_, plan_, fabric_);
  warn_about_plan(session_, plan_, fabric_);
  const Seating seating = choose_seating(session_, plan_, fabric_.peer_is_pinned());
  placement_ = seating.placement;
  host::run_threads(plan_.threads, placement_, session_.stop(), [&](size_t thread) {
    workers_[thread] = make_worker({session_, plan_, fabric_.station(thread), seating.manner});
  });
  const Finally keep([&] { report(); });
  try {
    session_.side() == Side::client ? lead() : follow();
    fabric_.hang_up();
  } catch (const Error& error) {
    throw Error(with_evidence(error.fault(), session_, fabric_.device().context()));
  }
}

void Engine::lead() {
  Schedule schedule(plan_);
  bool has_begun = false;
  session_.progress().begin("warming up");
  while (const std::optional<Pass> pass = schedule.next()) {
    if (pass->condition != Condition::warm_up && !std::exchange(has_begun, true)) {
      session_.await_start();
      session_.progress().begin("messages",
                                plan_.iterations * session_.peers().size() * (plan_.churn ? 2 : 1));
    }
    for (const Peer& peer : session_.peers()) peer.channel->send("pass", pass->to_json());
    schedule.measured(measure(*pass));
  }
  for (const Peer& peer : session_.peers()) peer.channel->send("pass");
}

void Engine::follow() {
  while (true) {
    const Json heard = session_.channel().receive("pass", session_.stop());
    if (!heard.contains("messages")) return;
    measure(Pass::from_json(heard, plan_));
  }
}

uint64_t Engine::measure(const Pass& pass) {
  Totals& totals = totals_.at(static_cast<size_t>(pass.condition));
  uint64_t window = 0;
  totals.is_complete = false;
  {
    const Finally keep([&] {
      const Tally own = count_pass();
      totals.own.add(own);
      totals.elapsed_ns += window = window_of(own);
    });
    run_threads(pass);
  }
  for (const Peer& peer : session_.peers()) {
    if (session_.side() == Side::server) {
      peer.channel->send("tally", count_pass().to_json());
      continue;
    }
    const Tally heard =
        Tally::from_json(peer.channel->receive("tally", session_.stop()), plan_.qps);
    totals.peers.add(heard);
    const uint64_t longer = std::max(window, window_of(heard));
    totals.elapsed_ns += longer - std::exchange(window, longer);
  }
  totals.is_complete = true;
  return window;
}

// Beside the workers runs a thread for the control channel, and one for any churn.
void Engine::run_threads(const Pass& pass) {
  const bool churns = churn_ && pass.condition == Condition::churn;
  const size_t threads = plan_.threads + (churns ? 2 : 1);
  const bool churn_sends = churns && session_.side() == Side::client;
  PassState state(session_, plan_, fabric_, pass, plan_.threads + (churn_sends ? 1 : 0));
  host::Rendezvous gate(threads, session_.stop());
  std::atomic<size_t> running = 0;
  cpu_times_.assign(plan_.threads + 1, {});
  host::run_threads(threads, placement_, session_.stop(), [&](size_t thread) {
    Worker* worker = thread < plan_.threads ? workers_[thread].get() : nullptr;
    const bool listens = thread == threads - 1;
    if (worker != nullptr) worker->prepare(pass);
    gate.arrive_and_wait();
    listens ? start_together(gate, running) : gate.arrive_and_wait();
    if (worker != nullptr || listens) {
      const Duration cpu_before = cpu_time();
      const uint64_t start = Clock::now();
      const Finally count([&] {
        cpu_times_[listens ? plan_.threads : thread] = {nanoseconds(cpu_time() - cpu_before),
                                                        Clock::now() - start};
      });
      ++running;
      if (worker != nullptr) worker->run(state);
      if (listens && plan_.leads(other(session_.side()))) state.hear_peer();
    } else {
      churn_->run(state);
    }
    gate.arrive_and_wait();
    if (worker != nullptr) worker->conclude(state);
  });
}

// An end that only answers is at work before its peer starts, so that no sample holds its waking.
void Engine::start_together(host::Rendezvous& gate, const std::atomic<size_t>& running) {
  const bool leads = plan_.leads(session_.side());
  if (!leads) gate.arrive_and_wait();
  while (!leads && running < plan_.threads) {
    session_.stop().sleep_until(Deadline::after(50us));
  }
  for (const Peer& peer : session_.peers()) peer.channel->barrier("start", session_.stop());
  if (leads) gate.arrive_and_wait();
}

Tally Engine::count_pass() const {
  Tally tally(plan_.qps);
  Window sending;
  Window receiving;
  for (size_t thread = 0; thread < plan_.threads; ++thread) {
    sending.cover(workers_[thread]->sending());
    receiving.cover(workers_[thread]->receiving());
    for (const Lane& lane : fabric_.station(thread).lanes()) {
      tally.completed[lane.index] += lane.completed;
      tally.arrived[lane.index] += lane.arrived;
    }
  }
  tally.sending_ns = sending.length();
  tally.receiving_ns = receiving.length();
  for (const CpuTime& time : cpu_times_) {
    tally.cpu_ns += time.used_ns;
    tally.cpu_span_ns = std::max(tally.cpu_span_ns, time.span_ns);
  }
  return tally;
}

// An unreliable send completes when it leaves, so its arrival may be what ends the window.
uint64_t Engine::window_of(const Tally& tally) const {
  return std::max(tally.sending_ns, plan_.is_reliable() ? 0 : tally.receiving_ns);
}

void Engine::report() {
  session_.result().elapsed_ns = totals(Condition::quiet).elapsed_ns;
  if (churn_) churn_->report(totals(Condition::churn).elapsed_ns);
  if (!plan_.asked.verify) return;
  Verifier all;
  for (const auto& worker : workers_) all.merge(worker->verifier());
  report_verification(all, session_);
}

}  // namespace rdmascope::traffic
