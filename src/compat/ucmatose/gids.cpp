#include "compat/ucmatose/gids.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace rdmascope::compat::ucmatose {
namespace {

struct OwnGid {
  std::string port;
  ibv_gid gid;

  host::Address address() const { return host::Address::of_gid(gid.raw); }
};

std::vector<OwnGid> active_gids() {
  std::vector<OwnGid> gids;
  for (const verbs::Port& port : verbs::survey_ports()) {
    if (port.fabric() != verbs::Fabric::infiniband || !port.is_active()) continue;
    for (const verbs::Gid& gid : port.gids) gids.push_back({port.name(), gid.value});
  }
  if (!gids.empty()) return gids;
  throw unsupported_error("-f gid needs an active InfiniBand port, and this host has none",
                          "on RoCE and iWARP, rdma_cm takes only IP addresses",
                          "give IP addresses without -f; rdmascope devices lists the ports");
}

std::string list_of(const std::vector<OwnGid>& gids) {
  std::vector<std::string> texts;
  texts.reserve(gids.size());
  for (const auto& [port, gid] : gids) {
    texts.push_back(fmt::format("{} ({})", verbs::Gid{.value = gid}.address().host(), port));
  }
  return fmt::format("the active ports' GIDs are {}", fmt::join(texts, ", "));
}

bool has(const std::vector<OwnGid>& gids, const host::Address& address) {
  return std::ranges::any_of(gids,
                             [&](const OwnGid& own) { return own.address().same_host(address); });
}

}  // namespace

host::Address parse_gid(const std::string& text) {
  if (const auto address = host::Address::parse("gid:" + text)) return *address;
  throw usage_error("'" + text + "' is not a GID",
                    "give one as ibv_devinfo -v shows it, such as fe80::2:c903:0:1");
}

host::Address listening_gid(const std::string& bind) {
  const std::vector<OwnGid> gids = active_gids();
  const host::Address address = bind.empty() ? host::Address::any(AF_IB) : parse_gid(bind);
  if (address.is_any() || has(gids, address)) return address;
  throw unsupported_error("-b " + bind + " is not a GID of this host", list_of(gids),
                          "give one of those");
}

Route route_to_gid(const host::HostAndPort& server, const std::string& bind) {
  const host::Address destination = parse_gid(server.host).with_port(server.port);
  if (const host::Address source = listening_gid(bind); !source.is_any())
    return {source, destination};
  const std::vector<OwnGid> gids = active_gids();
  if (has(gids, destination)) return {destination.with_port(0), destination};
  const uint64_t prefix =
      reinterpret_cast<const sockaddr_ib*>(destination.get())->sib_addr.sib_subnet_prefix;
  for (const OwnGid& own : gids) {
    if (own.gid.global.subnet_prefix == prefix) return {own.address(), destination};
  }
  throw unsupported_error(
      "no port is in the subnet of " + server.host, list_of(gids),
      "give the server's GID in one of those subnets, or name the port to leave by with -b");
}

}  // namespace rdmascope::compat::ucmatose
