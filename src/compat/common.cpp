#include "compat/common.h"

#include <fmt/format.h>

#include "host/interfaces.h"
#include "host/sysfs.h"

namespace rdmascope::compat {
namespace {

host::Address every_address() {
  // Only the IPv6 wildcard takes both families, and only where this reads 0.
  const bool takes_both = host::read_line("/proc/sys/net/ipv6/bindv6only") == "0";
  return host::Address::any(takes_both ? AF_INET6 : AF_INET);
}

}  // namespace

result::Result measure_alone(result::Result result, Side side, const Interrupt& interrupt,
                             const std::optional<host::Address>& rdma_address,
                             result::Document& document,
                             const std::function<void(Session&)>& work) {
  const bool names_port = rdma_address && !rdma_address->is_any() && !rdma_address->is_loopback();
  if (names_port) result.parameters["bind"] = rdma_address->host();
  Progress unseen;
  Session session(side, result, {}, {interrupt, unseen});
  try {
    if (names_port) session.endpoint();
    work(session);
  } catch (const std::exception&) {
    Fault fault = current_fault();
    // A shard's first fault is thrown to end the run, and comes with its tally as well.
    if (std::ranges::count(result.errors, fault.message, &Fault::message) == 0)
      session.add_error(std::move(fault));
  }
  document.record_host(session.conclude());
  return result;
}

host::Address address_of(const std::string& name, Duration timeout, const Stop& stop, int family) {
  const auto addresses = host::resolve({name, 0}, Deadline::after(timeout), stop);
  const auto preferred = std::ranges::find(addresses, family, &host::Address::family);
  return preferred == addresses.end() ? addresses.front() : *preferred;
}

host::Address listening_address(const std::string& bind, Duration timeout, const Stop& stop) {
  const host::Address address = bind.empty() ? every_address() : address_of(bind, timeout, stop);
  const bool is_any = address.is_any() || address.is_loopback();
  const verbs::Endpoint endpoint = verbs::find_endpoint({.bind = is_any ? "" : address.host()});
  return address.is_loopback() ? endpoint.cm_address() : address;
}

Route route_to(const host::HostAndPort& server, const std::string& bind, Duration timeout,
               const Stop& stop) {
  verbs::PortOptions port;
  int family = AF_INET;
  if (!bind.empty()) {
    const host::Address bound = address_of(bind, timeout, stop);
    if (!bound.is_loopback()) port.bind = bound.host();
    family = bound.family();
  }
  const host::Address destination = address_of(server.host, timeout, stop, family);
  const host::Address source =
      verbs::find_endpoint(port, host::source_toward(destination.with_port(server.port)),
                           destination.family())
          .cm_address();
  const host::Address reached = destination.is_loopback() ? source : destination;
  return {source, reached.on_interface(host::interface_of(source)).with_port(server.port)};
}

bool found_no_listener(const cm::Tally& tally) {
  // Reject reason 8 is an unknown service; iWARP and TCP give the errno.
  return std::ranges::any_of(tally.faults(), [](const Fault& fault) {
    return fault.error_number == ECONNREFUSED || fault.status.ends_with("REJECTED, status 8");
  });
}

Fault other_count_fault(std::string message, bool is_certain, std::string_view flags) {
  return {.message = std::move(message),
          .cause = fmt::format("the other end was started with another count ({}){}", flags,
                               is_certain ? "" : ", or it has failed or stopped"),
          .remedy = fmt::format("start both ends with the same {}{}", flags,
                                is_certain ? "" : "; read the other end's output")};
}

}  // namespace rdmascope::compat
