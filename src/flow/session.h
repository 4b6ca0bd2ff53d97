#pragma once

#include "base/clock.h"
#include "datapath/route.h"
#include "flow/progress.h"
#include "host/thread_usage.h"
#include "ports/common_options.h"
#include "ports/open_port.h"
#include "profile/profiler.h"

namespace rdmascope::profile {
class Profiler;
}

namespace rdmascope {

class Monitor;

/// The parameters that a run settles about its path.
struct PathInForce {
  std::optional<std::string> device;
  std::optional<uint32_t> gid_index;
  std::optional<std::string> peer_device;
  std::optional<uint32_t> mtu;
  std::optional<std::string> gpu_registration;
  /// Set where the data crosses no link.
  std::optional<bool> loopback;
  FIELDS(device, gid_index, peer_device, mtu, gpu_registration, loopback)
};

/// When a run measured, by the Clock, which the processes of one command share.
struct MeasuredSpan {
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  /// It also did what is off the clock, such as --verify, so its elapsed time is less.
  bool has_pauses = false;
  FIELDS(start_ns, end_ns, has_pauses)
};

/// A channel, and what is known of its other end.
struct Peer {
  wire::Channel* channel = nullptr;
  bool shares_kernel = false;  // so it competes for this host's CPUs
  MayReach may_reach;
};

/// What a run is given by whoever starts it.
struct RunContext {
  const Interrupt& interrupt;
  Progress& progress;
  /// Optional: returns when the run may measure, so that a round's flows do so together.
  std::function<void()> start_barrier;
  /// Set for a flow of a mesh: its ports, or over TCP none. Its member reports on the host.
  const ChosenPorts* flow_ports = nullptr;
  /// Set on the client of a run with --interval or --keep-going.
  Monitor* monitor = nullptr;
  /// With several ports at once: all the devices that this host and its server use.
  std::vector<std::string> devices;
  std::vector<std::string> peer_devices;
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
    span_.start_ns = Clock::now();
  }
  /// A client may call this when it has measured, if that is not its elapsed time after the start.
  void end_span(bool has_pauses) { span_ = {span_.start_ns, Clock::now(), has_pauses}; }
  const MeasuredSpan& span() const { return span_; }
  const std::vector<Peer>& peers() const { return peers_; }
  wire::Channel& channel(size_t peer = 0) const { return *peers_.at(peer).channel; }

  /// What the ends have agreed on, before the benchmark starts.
  void use_ports(ChosenPorts chosen) { chosen_ = std::move(chosen); }
  const ChosenPorts& ports() const { return chosen_; }
  /// In place of the options' own, before there is an endpoint.
  void use_port(verbs::PortOptions port) { common_.port = std::move(port); }
  /// This end's port, GID and address. The first call opens the port, notes it in the result and
  /// starts watching it, or throws why there is none. Without a peer it
  /// chooses one, with a preference for `family`.
  const verbs::Endpoint& endpoint(int family = AF_INET);
  /// Tells the watch the address of the peer's port.
  void note_peer(const host::Address& address);
  /// Has the result hold `loss_events` from now on. The port must be open.
  void count_losses() {
    if (watch_) watch_->count_losses();
  }
  /// Before joining QPs without rdma_cm: throws if the peer, by naming this port as its own, would
  /// have this host send packets where it may not. `is_acknowledged` says that sending soon ends
  /// unless the port answers.
  void require_reachable(const datapath::PortAddress& target, bool is_acknowledged);
  /// --cpus, or the device's NUMA node once there is an endpoint.
  host::Placement placement() const;
  /// This host's, if it has several at work.
  const std::vector<std::string>& devices_in_run() const {
    return chosen_.kept != nullptr ? chosen_.kept->devices_in_run() : context_.devices;
  }
  /// Null unless the port stays open between runs.
  std::shared_ptr<datapath::OpenDevice> kept_device() const;
  /// None until there is an endpoint.
  PortWatch* watch() { return watch_ ? &*watch_ : nullptr; }

  /// A step or a fault of this side. Not thread-safe: call them once the threads have ended.
  void add_step(std::string_view name, const stats::Recorder& recorder) {
    result_.add_step(name, side(), recorder);
  }
  void add_error(Fault fault);

  /// Marks `into` as disturbed if this thread of this side was kept from its CPU.
  void note_starvation(const host::ThreadUsage& usage, result::Result& into) const;
  /// Adds the counters and the warnings about this host to the result, and gives its facts.
  /// A flow of a mesh gives none.
  std::optional<host::Facts> conclude();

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
  ChosenPorts chosen_;
  MeasuredSpan span_;
  std::optional<verbs::Endpoint> endpoint_;
  std::optional<host::PortFacts> port_facts_;
  std::optional<PortWatch> watch_;
};

/// If `memory` is a GPU's: chooses that GPU for the session's port, and a way of registering that
/// works there. Both go into `memory` and into the result, with a warning if the GPU is far.
void use_gpu(Session& session, memory::Options& memory);

}  // namespace rdmascope
