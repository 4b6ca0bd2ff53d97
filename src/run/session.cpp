#include "run/session.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "diagnosis/explain.h"
#include "diagnosis/suspicions.h"
#include "host/facts.h"
#include "run/chosen_ports.h"

namespace rdmascope {
namespace {

void check_path(const verbs::PathOptions& path, const verbs::Port& port, result::Result& result) {
  if (port.is_roce() && path.sl > 7) {
    result.warn("RoCE has eight priorities, and an adapter drops the rest of --sl; give 0 to 7");
  }
  if (path.pkey_index >= port.attributes.pkey_tbl_len) {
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
      stop_(context_.interrupt) {
  for (const Peer& peer : peers_) peer.channel->watch(&stop_);
}

Session::~Session() {
  for (const Peer& peer : peers_) peer.channel->watch(nullptr);
}

void Session::use_ports(ChosenPorts chosen) {
  chosen_ = std::make_unique<ChosenPorts>(std::move(chosen));
}

const verbs::Endpoint& Session::endpoint(int family) {
  if (chosen_ && chosen_->fault) throw Error(*chosen_->fault);
  if (endpoint_) return *endpoint_;
  const auto route_source = peers_.empty() ? std::nullopt : channel().local_address();
  const verbs::Endpoint& chosen =
      endpoint_.emplace(verbs::find_endpoint(common_.port, route_source, family));
  device_facts_ = chosen.describe();
  result_.parameters["device"] = chosen.port.name();
  result_.parameters["gid_index"] = chosen.gid.index;
  watch_.emplace(chosen, stop_);
  check_path(options<verbs::PathOptions>(), chosen.port, result_);
  return chosen;
}

void Session::note_peer(const host::Address& address) {
  const verbs::Endpoint& own = endpoint();
  watch()->note_peer(address.on_interface(own.gid.interface));
}

void Session::require_reachable(const datapath::Target& port) {
  const Peer& peer = peers_.at(0);
  if (!peer.may_reach || !endpoint().port.is_roce()) return;
  const host::Address target = verbs::Gid{.value = port.gid}.address();
  const auto caller = peer.channel->peer_address();
  if ((caller && caller->same_host(target)) || !host::interface_of(target).empty() ||
      peer.may_reach(target))
    return;
  throw Error(
      {.message = "may not send RDMA packets to " + target.host(),
       .cause = "that is not the address that the client came from, and not one of --allow-mesh",
       .remedy = "give the server's address on the RDMA network as PEER, or start serve with "
                 "--allow-mesh and that network's subnet"});
}

host::Placement Session::placement() const {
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
  Json facts = host::facts_as(side_name());
  facts["device"] = device_facts_;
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

}  // namespace rdmascope
