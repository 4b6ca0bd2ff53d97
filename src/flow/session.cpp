#include "flow/session.h"

#include <fmt/ranges.h>

#include "diagnosis/explain.h"
#include "diagnosis/suspicions.h"
#include "memory/gpu_choice.h"

namespace rdmascope {
namespace {

void check_path(const verbs::PathOptions& path, const verbs::Port& port, result::Result& result) {
  if (port.is_roce() && path.sl > 7) {
    result.warn("RoCE has eight priorities, and an adapter drops the rest of --sl; give 0 to 7");
  }
  if (port.is_iwarp &&
      (path.sl || path.mtu || path.pkey_index || path.ack_timeout || path.retry_count)) {
    result.warn(
        "iWARP runs over TCP, so --sl, --mtu, --pkey-index, --ack-timeout and --retry-count change "
        "nothing on the wire");
  }
  if (!port.is_iwarp && path.pkey_index >= port.attributes.pkey_tbl_len) {
    throw unsupported_error(
        fmt::format("{} has no --pkey-index {}", port.name(), path.pkey_index.value_or(0)),
        "it has " + format_count(port.attributes.pkey_tbl_len, "partition key"),
        "give a lower index, or leave it out");
  }
}

void warn_if_far(Session& session, const memory::Gpu& gpu, const std::string& device,
                 host::Distance distance) {
  if (!host::is_far(distance)) return;
  const memory::Place same_kind{std::string(gpu.driver->kind())};
  const memory::Gpu& nearest = memory::choose_gpu(same_kind, device);
  const host::Distance least = memory::path_between(nearest, device).distance;
  session.result().warn(fmt::format(
      "on the {}, data between {} and {} goes {} ({}), which can cost most of the bandwidth; {}",
      session.side_name(), device, gpu.label(), meaning_of(distance), name_of(distance),
      least < distance ? fmt::format("{} is nearer ({})", nearest.label(), name_of(least))
                       : "no GPU is nearer to that port, and rdmascope devices shows the others"));
}

}  // namespace

Session::Session(Side side, result::Result& result, std::vector<Peer> peers, RunContext context)
    : side_(side),
      result_(result),
      common_(options<CommonOptions>()),
      peers_(std::move(peers)),
      context_(std::move(context)),
      stop_(context_.interrupt),
      chosen_(context_.flow_ports != nullptr ? *context_.flow_ports : ChosenPorts()) {
  for (const Peer& peer : peers_) peer.channel->watch(&stop_);
}

Session::~Session() {
  for (const Peer& peer : peers_) {
    peer.channel->watch(nullptr);
    peer.channel->on_aside(nullptr);
    peer.channel->answer_abort_with(nullptr);
  }
}

const verbs::Endpoint& Session::endpoint(int family) {
  // The watch words the fault of a silent path, so that port is opened all the same.
  if (!endpoint_ && (!chosen_.fault || chosen_.is_silent)) open_endpoint(family);
  if (chosen_.fault) throw Error(*chosen_.fault);
  return *endpoint_;  // NOLINT(bugprone-unchecked-optional-access): opened above
}

verbs::Endpoint Session::chosen_endpoint(int family) const {
  const auto& own = chosen_.own;
  if (!own) return find_endpoint(common_.port, {}, family);
  if (chosen_.kept == nullptr)
    return own->endpoint_on(verbs::Device(own->device()), chosen_.partition);
  verbs::Endpoint endpoint = chosen_.kept->endpoint();
  if (!own->address) endpoint.address.reset();
  if (chosen_.partition)
    endpoint.partition_index = endpoint.port.index_of_partition(*chosen_.partition);
  return endpoint;
}

void Session::open_endpoint(int family) {
  const auto path = options<verbs::PathOptions>();
  const KeptPort* kept = chosen_.kept;
  verbs::Endpoint& opened = endpoint_.emplace(chosen_endpoint(family));
  if (!opened.partition_index && path.pkey_index < opened.port.partition_keys.size())
    opened.partition_index = path.pkey_index;
  if (kept == nullptr) port_facts_ = opened.describe();
  result_.settle(PathInForce{opened.port.name(), opened.gid.index});
  PortWatch& watch =
      kept != nullptr ? watch_.emplace(opened, kept->baseline()) : watch_.emplace(opened, stop_);
  // Freeing the QPs of a dead link can take longer than a client waits for the server's report.
  if (side_ == Side::server && !peers_.empty())
    channel().answer_abort_with([&watch] { return watch.present_outage(name_of(Side::server)); });
  if (const auto& peer = chosen_.peer) {
    if (peer->address) watch.note_peer(peer->address->on_interface(opened.gid.interface));
    if (peer->is_in_pod) watch.note_peer_in_pod();
    if (side_ == Side::client && peers_.size() == 1)
      result_.settle(PathInForce{.peer_device = peer->port});
  }
  if (chosen_.is_loopback) result_.settle(PathInForce{.loopback = true});
  check_path(path, opened.port, result_);
}

void Session::note_peer(const host::Address& address) {
  const verbs::Endpoint& own = endpoint();
  if (!address.is_gid()) watch()->note_peer(address.on_interface(own.gid.interface));
}

void Session::require_reachable(const datapath::PortAddress& target, bool is_acknowledged) {
  const verbs::Fabric fabric = endpoint().port.fabric();
  const Peer& client = peers_.at(0);
  const auto& agreed = chosen_.peer;
  const bool is_agreed = agreed && agreed->is_at_address_of({.gid = target.gid, .lid = target.lid});
  if (is_agreed && chosen_.is_proven) return;
  if (may_send_unproven(*client.channel, client.may_reach,
                        {.fabric = fabric, .gid = target.gid, .lid = target.lid}))
    return;
  const bool is_infiniband = fabric == verbs::Fabric::infiniband;
  // A mesh probes only some pairs, and no subnet holds a LID. So a member that --allow-mesh names
  // is taken at its word, where a third host would soon end the traffic.
  const auto caller = client.channel->peer_address();
  if (is_infiniband && is_agreed && is_acknowledged && context_.flow_ports != nullptr && caller &&
      client.may_reach(*caller))
    return;
  // `doctor` goes on with such a pair. The want of a proof is then only an effect.
  if (is_agreed && chosen_.is_silent) {
    throw Error({.message = "no probe passed between the two ports",
                 .cause = "TCP reaches the server, but RDMA packets get no answer",
                 .remedy = "check the cables and the switches between them",
                 .symptom = Symptom::no_answer});
  }
  throw Error(
      {.message = "may not send RDMA packets to " +
                  (is_infiniband ? fmt::format("LID {}", target.lid)
                                 : verbs::Gid{.value = target.gid}.address().host()),
       .cause =
           "no probe has shown that port to be the client's, and --allow-mesh does not name it",
       .remedy = fmt::format("see why probes are lost with rdmascope doctor, or start serve with "
                             "--allow-mesh {}",
                             is_infiniband ? "any" : "and that network's subnet")});
}

std::shared_ptr<datapath::OpenDevice> Session::kept_device() const {
  return chosen_.kept != nullptr ? chosen_.kept->device() : nullptr;
}

host::Placement Session::placement() const {
  if (chosen_.kept != nullptr) return {common_.pinned_cpus(), chosen_.kept->placement().near};
  return {common_.pinned_cpus(),
          endpoint_ ? host::cpus_near(endpoint_->port.device) : host::CpuList()};
}

void Session::add_error(Fault fault) {
  if (fault.side.empty()) fault.side = side_name();
  if (fault.step.empty()) fault.step = result_.benchmark;
  result_.add_error(watch_ ? watch_->diagnose(std::move(fault))
                           : diagnosis::explain(std::move(fault)));
}

void Session::note_starvation(const host::ThreadUsage& usage, result::Result& into) const {
  diagnosis::note_starvation(usage, fmt::format("a thread of the {}", side_name()),
                             std::ranges::any_of(peers_, &Peer::shares_kernel), into);
}

std::optional<host::Facts> Session::conclude() {
  if (context_.flow_ports != nullptr) {
    if (watch_) watch_->report(side_name(), result_);
    return {};
  }
  host::Facts facts = host::facts(side_name());
  facts.device = port_facts_;
  if (endpoint_ && !chosen_.others.empty()) facts.other_ports = chosen_.others;
  diagnosis::warn_about_host(facts, result_);
  if (watch_) watch_->report(side_name(), result_);

  const auto [pinned, near] = placement();
  if (!near.empty() && !std::ranges::all_of(pinned, [&near = near](unsigned cpu) {
        return std::ranges::count(near, cpu) > 0;
      })) {
    result_.warn(fmt::format(
        "the {}'s --cpus leaves the device's NUMA node, which costs latency; its CPUs are {}",
        side_name(), fmt::join(near, ",")));
  }
  return facts;
}

void use_gpu(Session& session, memory::Options& memory) {
  if (!memory.is_on_gpu()) return;
  const verbs::Port& port = session.endpoint().port;
  memory.gpu = &memory::choose_gpu(memory::Place::parse(memory.place), port.device,
                                   session.devices_in_run());
  std::shared_ptr<datapath::OpenDevice> device = session.kept_device();
  if (!device) device = std::make_shared<datapath::OpenDevice>(port.device);
  const memory::GpuRegistration found = memory::find_registration(
      memory, device->pd(),
      [&](std::string warning) { session.result().warn(std::move(warning)); });
  memory.gpu_registration = found;
  const std::string way(name_of(found));
  const host::Distance distance = memory::path_between(*memory.gpu, port.device, found).distance;

  host::GpuFacts facts = memory.gpu->describe();
  facts.host = host::name();
  facts.port = port.name();
  facts.registration = way;
  if (distance != host::Distance::unknown) facts.distance = name_of(distance);
  result::Details& details = session.result().details;
  (session.side() == Side::client ? details.client_gpu : details.server_gpu) = std::move(facts);
  session.result().settle(PathInForce{.gpu_registration = way});
  warn_if_far(session, *memory.gpu, port.device, distance);
}

}  // namespace rdmascope
