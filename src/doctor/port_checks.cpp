#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/units.h"
#include "diagnosis/path_advice.h"
#include "doctor/check.h"
#include "host/arp.h"
#include "ports/offer.h"
#include "verbs/endpoint.h"

namespace rdmascope::doctor {
namespace {

using Ports = std::vector<verbs::Port>;

/// Why a benchmark could not use any of `ports`, if it could not.
std::optional<Fault> refusal_of(const Ports& ports, const verbs::PortOptions& options) {
  try {
    choose_endpoint(ports, options);
    return {};
  } catch (const Error& error) {
    return error.fault();
  }
}

std::string active_text(const verbs::Port& port) {
  const host::PortFacts facts = port.describe();
  const double rate = facts.link_bits_per_second;
  return fmt::format("{} is active: {}, {}, MTU {} B", port.name(), facts.link_layer,
                     rate > 0 ? format_number(rate / 1e9) + " Gb/s" : "rate unknown",
                     port.mtu_bytes());
}

// Its GID is only its hardware address.
Check check_iwarp_addresses(const verbs::Port& port) {
  std::vector<std::string> routable;
  for (const auto& own : port.addresses) {
    if (!own.address.is_link_local()) routable.push_back(own.address.host());
  }
  if (routable.empty()) {
    return Check::warned("GIDs", port.name() + " has no routable IP address",
                         "sudo ip address add ADDRESS/PREFIX dev " + port.interface);
  }
  return Check::passed(
      "GIDs", fmt::format("{} goes by IP address: {}", port.name(), fmt::join(routable, ", ")));
}

Check check_gids(const verbs::Port& port) {
  if (port.is_iwarp) return check_iwarp_addresses(port);
  std::vector<std::string> routable;
  for (const verbs::Gid& gid : port.gids) {
    if (port.is_roce() && gid.address().is_link_local()) continue;
    routable.push_back(
        fmt::format("{} ({}, {})", gid.index, gid.address().host(), gid.type_name()));
  }
  if (routable.empty()) {
    return Check::warned("GIDs", port.name() + " has only link-local GIDs",
                         "sudo ip address add ADDRESS/PREFIX dev " + port.gids.front().interface);
  }
  return Check::passed("GIDs", fmt::format("{} has {}", port.name(), fmt::join(routable, ", ")));
}

Check check_arp(const Ports& ports) {
  for (const verbs::Port& port : ports) {
    for (const auto& own : port.addresses) {
      const diagnosis::Path path{.address = own.address.host(),
                                 .interface = own.interface,
                                 .arp_rivals = host::arp_rivals_of(own)};
      if (!path.arp_rivals.empty())
        return Check::warned("ARP", diagnosis::describe_arp_rivals(path), diagnosis::kArpRemedy);
    }
  }
  return Check::passed("ARP", "no interface answers for a port in its subnet");
}

}  // namespace

void check_ports(const Ports& ports, const verbs::PortOptions& options, Checks& checks) {
  Ports own;  // active, and of this namespace
  std::vector<std::string> foreign;
  const auto refusal = refusal_of(ports, {.gid_index = options.gid_index, .bind = options.bind});
  for (const verbs::Port& port : ports) {
    if (port.is_active() && port.gids.empty()) {
      foreign.push_back(port.name());
    } else if (port.is_active()) {
      checks.push_back(Check::passed("port", active_text(own.emplace_back(port))));
    } else if (const auto down = refusal_of({port}, {})) {
      const bool is_the_reason = refusal && refusal->message == down->message;
      if (!is_the_reason) checks.push_back(Check::warned("port", down->message, down->remedy));
    }
  }
  if (refusal) {
    const bool is_elsewhere = refusal->call_kind == CallKind::reads_gids;
    return checks.push_back(Check::failed(is_elsewhere ? "namespace" : "port", *refusal));
  }
  checks.push_back(Check::passed(
      "namespace", foreign.empty()
                       ? "every active port has its interface in this network namespace"
                       : fmt::format("other namespaces hold {}", fmt::join(foreign, ", "))));
  for (const verbs::Port& port : own) checks.push_back(check_gids(port));
  checks.push_back(check_arp(own));
}

}  // namespace rdmascope::doctor
