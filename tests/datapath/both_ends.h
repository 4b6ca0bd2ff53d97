#pragma once

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "datapath/fake_device.h"
#include "datapath/loops/bandwidth_worker.h"
#include "datapath/loops/latency_worker.h"

namespace rdmascope::datapath {

inline TransportIndex transport_named(std::string_view name) {
  const auto* row = std::ranges::find(kTransports, name, &Transport::name);
  return static_cast<TransportIndex>(row - kTransports.begin());
}

/// A client's worker and its server's, joined on a FakeDevice.
class BothEnds {
 public:
  /// The default timeout is one that no busy machine reaches.
  BothEnds(const WorkloadOptions& options, Mode mode, Duration timeout = 2min)
      : BothEnds(Workload(options, mode, 1), timeout) {}

  explicit BothEnds(Workload workload, Duration timeout = 2min) : work(std::move(workload)) {
    device.waits_for_receives = !work.has_flow_control;
    for (const Side side : {Side::client, Side::server}) {
      QpGroup& group = groups_.emplace_back(
          QpGroup::Setting{work, side, 1, device.limits, device.pd, work.inline_bytes, stop}, 0);
      const Worker::Setting setting{group, Waiter::Method::yield, timeout, false, [](uint64_t) {}};
      if (work.mode == Mode::bandwidth) {
        workers_.push_back(std::make_unique<BandwidthWorker>(setting));
      } else {
        workers_.push_back(make_latency_worker(setting));
      }
    }
    for (size_t end = 0; end < 2; ++end) {
      const auto keys = groups_[1 - end].remote_keys(0);
      groups_[end].take_peers_keys(0, {keys.begin(), keys.end()});
    }
    for (size_t index = 0; index < work.qps; ++index) {
      FakeDevice::join(qps(Side::client)[index].handle.get(),
                       qps(Side::server)[index].handle.get());
      for (size_t end = 0; end < 2; ++end) {
        QpState& own = groups_[end].qps()[index];
        groups_[end].start_receiving(own);
        groups_[end].aim(own, {.address = groups_[1 - end].qps()[index].target.address(0),
                               .key = groups_[1 - end].remote_key(groups_[1 - end].qps()[index]),
                               .ah = work.transport.is_connected ? nullptr : &address_handle_});
        if (!work.has_flow_control) continue;
        groups_[end].start_flow_control(own,
                                        groups_[1 - end].count_of(groups_[1 - end].qps()[index]));
      }
    }
  }

  /// Throws what either end throws.
  void run(const Pass& pass) {
    std::deque<PassState> states;
    for (size_t end = 0; end < 2; ++end) {
      workers_[end]->prepare(pass);
      states.emplace_back(pass, work.qps, 1, [&, end] {
        std::vector<uint64_t> sent;
        for (const QpState& qp : groups_[end].qps()) sent.push_back(qp.completed);
        states[1 - end].peer_sent(sent);
      });
    }
    host::run_threads(2, {}, stop, [&](size_t end) { workers_[end]->run(states[end]); });
    for (size_t end = 0; end < 2; ++end) workers_[end]->conclude(states[end]);
  }

  /// One end's part of a pass, on this thread. An end that receives is told what the other sent.
  void run_alone(Side side, const Pass& pass) {
    Worker& worker = *workers_[static_cast<size_t>(side)];
    worker.prepare(pass);
    PassState state(pass, work.qps, 1, [] {});
    std::vector<uint64_t> sent;
    for (const QpState& qp : qps(other(side))) sent.push_back(qp.completed);
    state.peer_sent(sent);
    worker.run(state);
    worker.conclude(state);
  }

  Fault fault_of(const Pass& pass) {
    try {
      run(pass);
    } catch (const Error& error) {
      return error.fault();
    }
    ADD_FAILURE() << "the pass did not fail";
    return {};
  }

  /// Gives this fate to the Nth request of the client's first QP.
  void plant(FakeDevice::Fate fate, uint64_t nth) {
    device.fate_of = [=, this](const FakeDevice::Qp& qp, uint64_t number) {
      return &qp == &sends() && number == nth ? fate : FakeDevice::Fate::delivered;
    };
  }

  QpGroup& group(Side side) { return groups_[static_cast<size_t>(side)]; }
  std::span<QpState> qps(Side side) { return group(side).qps(); }
  const FakeDevice::Qp& sends(size_t index = 0) {
    return FakeDevice::of(qps(Side::client)[index].handle.get());
  }
  uint64_t total(Side side, uint64_t QpState::*count) {
    uint64_t sum = 0;
    for (const QpState& qp : qps(side)) sum += qp.*count;
    return sum;
  }
  template <typename Made = Worker>
  const Made& worker(Side side) const {
    return static_cast<const Made&>(*workers_[static_cast<size_t>(side)]);
  }
  const Timings& timings(Side side = Side::client) const {
    return worker<LatencyWorker>(side).timings(Condition::quiet);
  }
  Verifier verified() const {
    Verifier both;
    for (const auto& one : workers_) both.merge(one->verifier());
    return both;
  }

  FakeDevice device;
  const Workload work;
  Stop stop{Interrupt::never()};

 private:
  ibv_ah address_handle_{};
  std::deque<QpGroup> groups_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

/// A transport, an operation that it has, and queues of any shape, with verification.
inline WorkloadOptions any_verified_workload() {
  WorkloadOptions options{.verify = true};
  // The fake has no ibv_wr_*.
  const size_t transport =
      *rc::gen::suchThat(rc::gen::inRange<size_t>(0, kTransports.size()),
                         [](size_t index) { return !kTransports.at(index).needs_builder; });
  options.qp_type = static_cast<TransportIndex>(transport);
  options.op = *rc::gen::suchThat(
      rc::gen::resize(100,
                      rc::gen::cast<Operation>(rc::gen::inRange<size_t>(0, kOperations.size()))),
      [&](Operation operation) { return kTransports.at(transport).has(operation); });
  if (options.op < Operation::fetch_add) options.size = *rc::gen::inRange(1, 300);
  options.iterations = *rc::gen::inRange(1, 120);
  options.qps = *rc::gen::inRange(1U, 4U);
  options.depth = *rc::gen::inRange(1U, 20U);
  options.batch = *rc::gen::inRange(1U, 25U);
  options.signal_every = *rc::gen::inRange(1U, 25U);
  options.srq = options.op == Operation::send && *rc::gen::arbitrary<bool>();
  return options;
}

}  // namespace rdmascope::datapath
