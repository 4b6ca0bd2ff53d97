#include "flow/joining.h"

#include <numeric>

#include "cm/events.h"
#include "cm/policies.h"

namespace rdmascope {
namespace {

struct Listening {
  host::HostAndPort at;
  MESSAGE("listener", at)
};

struct WorkloadInForce {
  std::string op;
  std::string qp_type;
  uint64_t size = 0;
  uint64_t warmup = 0;
  uint64_t qps = 0;
  uint64_t depth = 0;
  uint64_t batch = 0;
  uint64_t signal_every = 0;
  bool relaxed_ordering = false;
  std::optional<uint64_t> regions;
  std::optional<uint64_t> working_set;
  std::string access;
  std::string peer_memory;
  std::optional<Duration> duration_ns;
  std::optional<uint64_t> receive_depth;
  SPARSE_FIELDS(op, qp_type, size, warmup, qps, depth, batch, signal_every, relaxed_ordering,
                regions, working_set, access, peer_memory, duration_ns, receive_depth)
};

}  // namespace

ExchangedPorts exchange_ports(Session& session, size_t peer,
                              const std::function<void(const verbs::Endpoint&)>& require_fit) {
  wire::Channel& channel = session.channel(peer);
  const bool is_server = session.side() == Side::server;
  ExchangedPorts ports;
  if (is_server) ports.remote = channel.receive<PortDescription>(session.stop());
  ports.own = describe_port(session.endpoint());
  ports.own.place = static_cast<uint32_t>(peer);
  ports.own.peers = session.peers().size();
  ports.own.is_pinned = !session.common().cpus.empty();
  if (require_fit) require_fit(session.endpoint());
  channel.send(ports.own);
  if (!is_server) ports.remote = channel.receive<PortDescription>(session.stop());
  if (session.endpoint().port.is_roce()) {
    session.note_peer(verbs::Gid{.value = ports.remote.port.gid}.address());
  } else if (ports.remote.ip_address) {
    session.note_peer(*ports.remote.ip_address);
  }
  return ports;
}

datapath::Route route_between(Session& session, const ExchangedPorts& ports,
                              const verbs::PathOptions& path,
                              const datapath::Transport* transport) {
  const verbs::Endpoint& own = session.endpoint();
  if (transport == nullptr) transport = &datapath::default_transport_of(own.port.provider());
  if (session.side() == Side::server)
    session.require_reachable(ports.remote.port, transport->is_reliable);
  return {own, ports.own.port, ports.remote.port, path, *transport, session.common().timeout};
}

void send_listener(Session& session, const cm::Acceptor& acceptor) {
  const std::string host = session.endpoint().cm_address().host();
  // An interface's name means nothing on another host.
  session.channel().send(Listening{{host.substr(0, host.find('%')), acceptor.port()}});
}

host::Address receive_listener(Session& session, size_t peer) {
  const auto [host, port] = session.channel(peer).receive<Listening>(session.stop()).at;
  const auto address = host::Address::parse(host);
  if (!address) throw protocol_error("its listener has no address");
  return address->on_interface(host::interface_of(session.endpoint().cm_address())).with_port(port);
}

cm::LinkSettings link_settings(const Session& session, const verbs::PathOptions& path) {
  return {.path = path,
          .required_gid_index = session.common().port.gid_index,
          .min_rnr_timer = datapath::kNotReadyTimer,
          .timeout = session.common().timeout};
}

void settle_workload(const datapath::Workload& work, result::Result& result) {
  WorkloadInForce values{std::string(traits_of(work.op).name),
                         std::string(work.transport.name),
                         work.size,
                         work.warmup,
                         work.qps,
                         work.depth,
                         work.batch,
                         work.signal_every,
                         work.registration.relaxed_ordering};
  if (work.regions > 0) {
    values.regions = work.regions;
    values.working_set = work.region_bytes * work.regions;
    values.access = work.walk_order().is_random ? "random" : "sequential";
  }
  if (work.has_untouchable_end()) {
    result.parameters.emplace("memory", "host");
    values.peer_memory = work.asked.peer_memory;
  }
  if (work.iterations == 0) values.duration_ns = work.duration;
  if (work.uses_receives()) values.receive_depth = work.receive_depth;
  result.settle(values);
  for (const char* key : {"op", "size"}) {
    if (work.mix) result.parameters.erase(key);
  }
  // A run in host memory is the same point as in a file from before there was any other.
  for (const char* key : {"memory", "peer_memory", "gpu_registration"}) {
    if (!work.has_untouchable_end()) result.parameters.erase(key);
  }
}

ExistingQps::ExistingQps(std::vector<ibv_qp*> qps, Side side)
    : qps_(std::move(qps)), side_(side), index_of_slot_(qps_.size()), is_taken_(qps_.size()) {
  std::iota(index_of_slot_.begin(), index_of_slot_.end(), size_t{0});
}

std::string_view ExistingQps::private_data(size_t slot) {
  private_data_ = datapath::encode_index(static_cast<uint32_t>(index_of(slot)));
  return private_data_;
}

void ExistingQps::on_event(size_t slot, const cm::Event& event) {
  if (side_ == Side::client) return;
  const uint32_t index = datapath::decode_index(event.private_data());
  if (index >= qps_.size() || is_taken_[index]) {
    throw protocol_error("a connection request names no free QP");
  }
  is_taken_[index] = true;
  index_of_slot_.at(slot) = index;
}

CmConnections::CmConnections(Session& session, size_t peer, std::vector<ibv_qp*> qps,
                             const cm::LinkSettings& settings)
    : count_(qps.size()), timeout_(settings.timeout), supplier_(std::move(qps), session.side()) {
  const host::Address own = session.endpoint().cm_address();
  if (session.side() == Side::client) {
    dialer_.emplace(own, receive_listener(session, peer), count_, settings, supplier_,
                    session.stop());
    cm::dial_windowed(*dialer_, kDialWindow);
    cm::throw_first_fault(dialer_->recorder());
    return;
  }
  cm::RdmaAcceptor& acceptor =
      acceptor_.emplace(own, count_, kBacklog, settings, supplier_, session.stop());
  send_listener(session, acceptor);
  const auto is_settled = [&] {
    return acceptor.counts().established == count_ || acceptor.counts().failed > 0;
  };
  // The client knows better why nothing comes, so it gets the time to say so.
  if (!acceptor.await_until(is_settled, 2 * settings.timeout + 1s)) {
    throw Error(cm::silence_fault(cm::Step::accept_to_established, settings.timeout, true));
  }
  cm::throw_first_fault(acceptor.recorder());
}

void CmConnections::hang_up() {
  if (dialer_) {
    cm::disconnect_all(*dialer_);
    cm::throw_first_fault(dialer_->recorder());
  }
  if (!acceptor_) return;
  const cm::Acceptor::Counts& counts = acceptor_->counts();
  acceptor_->await_until([&] { return counts.ended == count_; }, timeout_);
  cm::throw_first_fault(acceptor_->recorder());
}

}  // namespace rdmascope
