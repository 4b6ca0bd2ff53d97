#include "run/session.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "base/units.h"
#include "diagnosis/explain.h"
#include "diagnosis/suspicions.h"
#include "host/facts.h"
#include "run/kept_port.h"
#include "run/port_choice.h"

namespace rdmascope {
namespace {

bool is_target(const ibv_gid& gid, uint16_t lid, const datapath::Target& target) {
  return lid == target.lid && std::memcmp(gid.raw, target.gid.raw, sizeof gid) == 0;
}

bool is_own_port(const datapath::Target& target) {
  return std::ranges::any_of(verbs::survey_ports(), [&](const verbs::Port& port) {
    return std::ranges::any_of(port.gids, [&](const verbs::Gid& gid) {
      return is_target(gid.value, port.attributes.lid, target);
    });
  });
}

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

}  // namespace

Session::Session(Side side, result::Result& result, std::vector<Peer> peers, RunContext context)
    : side_(side),
      result_(result),
      common_(options<CommonOptions>()),
      peers_(std::move(peers)),
      context_(std::move(context)),
      stop_(context_.interrupt),
      chosen_(std::make_unique<ChosenPorts>(context_.flow_ports != nullptr ? *context_.flow_ports
                                                                           : ChosenPorts())) {
  for (const Peer& peer : peers_) peer.channel->watch(&stop_);
}

Session::~Session() {
  for (const Peer& peer : peers_) {
    peer.channel->watch(nullptr);
    peer.channel->on_interval(nullptr);
    peer.channel->answer_abort_with(nullptr);
  }
}

void Session::use_ports(ChosenPorts chosen) { *chosen_ = std::move(chosen); }

const verbs::Endpoint& Session::endpoint(int family) {
  // The watch words the fault of a silent path, so that port is opened all the same.
  if (!endpoint_ && (!chosen_->fault || chosen_->is_silent)) open_endpoint(family);
  if (chosen_->fault) throw Error(*chosen_->fault);
  return *endpoint_;  // NOLINT(bugprone-unchecked-optional-access): opened above
}

verbs::Endpoint Session::chosen_endpoint(int family) const {
  const auto& own = chosen_->own;
  if (!own) {
    const auto route_source = peers_.empty() ? std::nullopt : channel().local_address();
    return verbs::find_endpoint(common_.port, route_source, family);
  }
  if (chosen_->kept == nullptr)
    return own->endpoint_on(verbs::Device(own->device()), chosen_->partition);
  verbs::Endpoint endpoint = chosen_->kept->endpoint();
  if (!own->address) endpoint.address.reset();
  if (chosen_->partition)
    endpoint.partition_index = endpoint.port.index_of_partition(*chosen_->partition);
  return endpoint;
}

void Session::open_endpoint(int family) {
  const auto path = options<verbs::PathOptions>();
  const KeptPort* kept = chosen_->kept;
  verbs::Endpoint& opened = endpoint_.emplace(chosen_endpoint(family));
  if (!opened.partition_index && path.pkey_index < opened.port.partition_keys.size())
    opened.partition_index = path.pkey_index;
  if (kept == nullptr) device_facts_ = opened.describe();
  result_.parameters["device"] = opened.port.name();
  result_.parameters["gid_index"] = opened.gid.index;
  PortWatch& watch =
      kept != nullptr ? watch_.emplace(opened, kept->baseline()) : watch_.emplace(opened, stop_);
  // Freeing the QPs of a dead link can take longer than a client waits for the server's report.
  if (side_ == Side::server && !peers_.empty())
    channel().answer_abort_with([&watch] { return watch.present_outage(name_of(Side::server)); });
  if (const auto& peer = chosen_->peer) {
    if (peer->address) watch.note_peer(peer->address->on_interface(opened.gid.interface));
    if (side_ == Side::client && peers_.size() == 1) result_.parameters["peer_device"] = peer->port;
  }
  if (!chosen_->warning.empty()) result_.warn(chosen_->warning);
  check_path(path, opened.port, result_);
}

void Session::note_peer(const host::Address& address) {
  const verbs::Endpoint& own = endpoint();
  if (!address.is_gid()) watch()->note_peer(address.on_interface(own.gid.interface));
}

void Session::require_reachable(const datapath::Target& target) {
  const verbs::Fabric fabric = endpoint().port.fabric();
  const auto& proven = chosen_->peer;
  if (chosen_->is_proven && proven && is_target(proven->gid, proven->lid, target)) return;
  if (may_send_unproven(peers_.at(0), fabric, target.gid)) return;
  const bool is_infiniband = fabric == verbs::Fabric::infiniband;
  // A release that cannot probe still runs there, where a third host would soon end the traffic.
  if (is_infiniband && (target.must_acknowledge || is_own_port(target))) return;
  throw Error(
      {.message = "may not send RDMA packets to " +
                  (is_infiniband ? fmt::format("LID {}", target.lid)
                                 : verbs::Gid{.value = target.gid}.address().host()),
       .cause =
           "no probe has shown that port to be the client's, and --allow-mesh does not name it",
       .remedy = fmt::format("upgrade rdmascope on the client if it is older, or start serve with "
                             "--allow-mesh {}",
                             is_infiniband ? "any" : "and that network's subnet")});
}

std::shared_ptr<datapath::OpenDevice> Session::kept_device() const {
  return chosen_->kept != nullptr ? chosen_->kept->device() : nullptr;
}

host::Placement Session::placement() const {
  if (chosen_->kept != nullptr) return {common_.pinned_cpus(), chosen_->kept->placement().near};
  return {common_.pinned_cpus(),
          endpoint_ ? host::cpus_near(endpoint_->port.device) : host::CpuList()};
}

void Session::add_error(Fault fault) {
  if (fault.side.empty()) fault.side = side_name();
  if (fault.step.empty()) fault.step = result_.benchmark;
  result_.add_error(watch_ ? watch_->diagnose(std::move(fault))
                           : diagnosis::explain(std::move(fault)));
}

Json Session::conclude() {
  if (context_.flow_ports != nullptr) {
    if (watch_) watch_->report(side_name(), result_);
    return {};
  }
  Json facts = host::facts_as(side_name());
  facts["device"] = device_facts_;
  if (endpoint_ && !chosen_->others.empty()) facts["other_ports"] = chosen_->others;
  diagnosis::warn_about_host(facts, device_facts_, result_);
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

}  // namespace rdmascope
