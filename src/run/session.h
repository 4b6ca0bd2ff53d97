#pragma once

#include <memory>
#include <utility>

#include "base/finally.h"
#include "base/side.h"
#include "control/handshake.h"
#include "datapath/run_end.h"
#include "result/result.h"
#include "run/common_options.h"
#include "run/port_watch.h"
#include "run/progress.h"
#include "verbs/endpoint.h"

namespace rdmascope {

namespace profile {
class Profiler;
}

/// A channel, and what is known of its other end.
struct Peer {
  control::Channel* channel = nullptr;
  bool shares_kernel = false;  // so it competes for this host's CPUs
  /// Optional: the other hosts that this peer may have packets sent to. Without it, any.
  std::function<bool(const host::Address&)> may_reach;
  bool chooses_ports = false;  // the first release cannot
};

struct ChosenPorts;
class Monitor;

/// What a run is given by whoever starts it.
struct RunContext {
  const Interrupt& interrupt;
  Progress& progress;
  /// Optional: returns when the run may measure, so that a mesh's flows do so together.
  std::function<void()> start_barrier;
  /// Set for a flow of a mesh: its ports, or over TCP none. Its member reports on the host.
  const ChosenPorts* flow_ports = nullptr;
  /// Set on the client of a run with --interval or --keep-going.
  Monitor* monitor = nullptr;
};

/// One end of one run: all that a benchmark is given.
class Session {
 public:
  /// Until it ends, a peer that fails or is lost requests `stop`.
  Session(Side side, result::Result& result, std::vector<Peer> peers, RunContext context);
  ~Session();

  template <typename Options>
  Options options() const {
    return options::from_json<Options>(result_.parameters);
  }
  const CommonOptions& common() const { return common_; }
  Side side() const { return side_; }
  std::string_view side_name() const { return name_of(side_); }

  /// Fill it as the run goes: whatever is in it when an exception leaves is kept.
  result::Result& result() { return result_; }
  Stop& stop() { return stop_; }
  Progress& progress() { return context_.progress; }
  Monitor* monitor() const { return context_.monitor; }
  /// Null without --profile.
  profile::Profiler* profiler() const { return profiler_; }
  void use_profiler(profile::Profiler* profiler) { profiler_ = profiler; }
  /// A client calls this as late before its measured window as it can, but while its server still
  /// waits on the channel and not on the device. The first call may block for longer than
  /// --timeout.
  void await_start() {
    if (context_.start_barrier) std::exchange(context_.start_barrier, nullptr)();
  }
  const std::vector<Peer>& peers() const { return peers_; }
  control::Channel& channel(size_t peer = 0) const { return *peers_.at(peer).channel; }

  /// What the ends have agreed on, before the benchmark starts.
  void use_ports(ChosenPorts chosen);
  /// In place of the options' own, before there is an endpoint.
  void use_port(verbs::PortOptions port) { common_.port = std::move(port); }
  /// This end's port, GID and address. The first call opens the port, notes it in the result and
  /// starts watching it, or throws why there is none. If the ends have agreed on no ports, it
  /// chooses one, with a preference for `family`.
  const verbs::Endpoint& endpoint(int family = AF_INET);
  /// Tells the watch the address of the peer's port.
  void note_peer(const host::Address& address);
  /// Before joining QPs without rdma_cm: throws if the peer, by naming this port as its own, would
  /// have this host send packets where it may not.
  void require_reachable(const datapath::Target& target);
  /// --cpus, or the device's NUMA node once there is an endpoint.
  host::Placement placement() const;
  /// Null unless the port stays open between runs.
  std::shared_ptr<datapath::OpenDevice> kept_device() const;
  /// None until there is an endpoint.
  PortWatch* watch() { return watch_ ? &*watch_ : nullptr; }

  /// A step or a fault of this side. Not thread-safe: call them once the threads have ended.
  void add_step(std::string_view name, const stats::Recorder& recorder) {
    result_.add_step(name, side(), recorder);
  }
  void add_error(Fault fault);

  /// Adds the counters and the warnings about this host to the result, and gives its facts.
  /// A flow of a mesh gives null.
  Json conclude();

 private:
  verbs::Endpoint chosen_endpoint(int family) const;
  void open_endpoint(int family);

  Side side_;
  result::Result& result_;
  CommonOptions common_;
  std::vector<Peer> peers_;
  RunContext context_;
  Stop stop_;
  profile::Profiler* profiler_ = nullptr;
  std::unique_ptr<ChosenPorts> chosen_;
  std::optional<verbs::Endpoint> endpoint_;
  Json device_facts_ = Json::object();
  std::optional<PortWatch> watch_;
};

}  // namespace rdmascope
