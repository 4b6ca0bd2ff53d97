#include "benchmarks/startup/trial.h"

#include "benchmarks/startup/equipment.h"
#include "cm/policies.h"
#include "cm/rdma_dialer.h"

namespace rdmascope::benchmarks::startup {
namespace {

/// Keeps hold of the QP that the dialer has it make.
class ClientEquipment : public Equipment {
 public:
  using Equipment::Equipment;

  void initialised(size_t slot, ibv_qp& qp) override {
    Equipment::initialised(slot, qp);
    qp_ = &qp;
  }
  ibv_qp& qp() const { return *qp_; }

 private:
  ibv_qp* qp_ = nullptr;
};

struct Trial {
  const Site& site;
  Greeting greeting;
  const Stop& stop;
  ClientEquipment equipment{site.options().size, site.options().queue_depth, stop};
  Stopwatch stopwatch;

  void begin() {
    stopwatch.start();
    equipment.acquire(site.endpoint().port.device, stopwatch);
  }
  void finish() {
    stopwatch.time("first_message", [&] {
      equipment.send(equipment.qp(), greeting, site.options().common.timeout);
    });
    stopwatch.stop();
  }
};

void take_phase(cm::Dialer& dialer) {
  dialer.advance(0);
  while (dialer.pending() > 0) dialer.await();
  cm::throw_first_fault(dialer.tally());
}

void through_cm(Trial& trial) {
  static constexpr std::array kLastPhases{"resolve_addr", "resolve_route", "create_qp", "init_qp",
                                          "cm_connect"};
  const host::Address source = trial.site.endpoint().cm_address();
  const host::Address listener = trial.site.listener();
  const cm::LinkSettings link = trial.site.link();
  cm::EventChannel channel;
  cm::Id first_id;
  std::optional<cm::RdmaDialer> dialer;

  trial.begin();
  // A dialer also makes histograms and a thread. So the calls up to the bind are timed here, bare,
  // and its own repetition of them is not.
  trial.stopwatch.time("open_cm", [&] {
    channel = cm::create_event_channel();
    first_id = cm::create_id(*channel);
    cm::bind_id(*first_id, source, "bind a CM id");
  });
  trial.stopwatch.exclude([&] {
    dialer.emplace(source, listener, 1, link, trial.equipment, trial.stop).open(0);
    for (size_t phase = kLastPhases.size(); phase < dialer->phases(); ++phase) take_phase(*dialer);
  });
  for (const char* phase : kLastPhases) trial.stopwatch.time(phase, [&] { take_phase(*dialer); });
  trial.finish();

  cm::hang_up_all(*dialer);
  cm::release_all(*dialer);
  cm::throw_first_fault(dialer->tally());
}

// The port's address was swapped beforehand, but a program would have to ask for it.
void query_port(ibv_context& context, const verbs::Endpoint& endpoint) {
  ibv_port_attr attributes{};
  verbs::require(ibv_query_port(&context, endpoint.port.number, &attributes), "read a port's state",
                 "ibv_query_port");
  ibv_gid gid{};
  verbs::require(
      ibv_query_gid(&context, endpoint.port.number, static_cast<int>(endpoint.gid.index), &gid),
      "read a GID", "ibv_query_gid");
}

void by_hand(Trial& trial, const Exchange& exchange) {
  const verbs::Route route = trial.site.route();
  Stopwatch& stopwatch = trial.stopwatch;
  verbs::Qp qp;
  Answer answer;

  trial.begin();
  stopwatch.time("query_port",
                 [&] { query_port(trial.equipment.context(), trial.site.endpoint()); });
  stopwatch.time("create_qp", [&] { qp = trial.equipment.create_qp(); });
  stopwatch.time("init_qp", [&] {
    route.to_init(*qp);
    trial.equipment.initialised(0, *qp);
  });
  if (trial.site.join() == Join::pool) stopwatch.start();
  // A fresh process asks through its parent, and that detour is the tool's.
  stopwatch.exclude([&] { answer = exchange(qp->qp_num); });
  stopwatch.include("exchange", answer.elapsed_ns);
  stopwatch.time("rtr_qp", [&] { route.to_ready_to_receive(*qp, answer.qp_number); });
  stopwatch.time("rts_qp", [&] { route.to_ready_to_send(*qp); });
  trial.finish();
}

}  // namespace

Json run_trial(const Site& site, Greeting greeting, const Exchange& exchange, const Stop& stop) {
  Trial trial{site, greeting, stop};
  if (site.join() == Join::cm) {
    through_cm(trial);
  } else {
    by_hand(trial, exchange);
  }
  return trial.stopwatch.readings();
}

}  // namespace rdmascope::benchmarks::startup
