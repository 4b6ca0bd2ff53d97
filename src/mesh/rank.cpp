#include <fmt/format.h>

#include "control/dial.h"
#include "control/socket.h"
#include "host/facts.h"
#include "mesh/agent.h"
#include "mesh/mesh_options.h"

namespace rdmascope::mesh {
namespace {

// From the top of the range, since the root of another job may be about to take the next port.
Descriptor listen_for_flows(uint16_t root_port, uint32_t place) {
  std::vector<uint16_t> ports;
  for (uint32_t offset = control::kPortRange - 1; offset > 0; --offset) {
    if (offset + place < control::kPortRange && root_port + offset <= UINT16_MAX)
      ports.push_back(static_cast<uint16_t>(root_port + offset));
  }
  ports.push_back(0);  // On a host with more ranks than that, the kernel chooses.
  return control::listen_on_first_free(ports, kMostAtOnce);
}

// Under Kubernetes the root's name appears only once its pod is ready.
std::vector<host::Address> await_name(const host::HostAndPort& name, Deadline deadline,
                                      const Stop& stop) {
  while (true) {
    try {
      return host::resolve(name, deadline, stop);
    } catch (const Error&) {
      if (deadline.remaining() < 250ms || stop.requested()) throw;
      stop.sleep_until(Deadline::after(250ms));
    }
  }
}

Descriptor dial_root(const Place& place, const RootAddress& root, const Stop& stop) {
  try {
    const Deadline deadline = Deadline::after(root.start_timeout);
    return control::Dial(root.name, await_name(root.name, deadline, stop), deadline).wait(stop);
  } catch (const Error& error) {
    Fault fault = error.fault();
    if (fault.kind == FaultKind::interrupted) throw;
    fault.message = fmt::format("rank {} on {} could not reach the root at {}", place.rank,
                                host::name(), root.name.text());
    fault.remedy =
        "give --root HOST[:PORT] as the other hosts reach rank 0, and open that port; if rank 0 "
        "starts late, raise --start-timeout";
    throw Error(fault);
  }
}

}  // namespace

void run_rank(const Place& place, const RootAddress& root, AgentSettings settings,
              const Interrupt& interrupt) {
  std::optional<control::Listener> listener;
  settings.open_flow_source = [&](uint64_t /*key*/, uint32_t place_on_host) {
    Descriptor socket = listen_for_flows(root.name.port, place_on_host);
    const uint16_t port = control::port_of(socket);
    control::Listener& made =
        listener.emplace(std::move(socket), settings.token, root.timeout, nullptr, kMostAtOnce);
    return FlowSource{
        port, [&made](Deadline deadline, const Stop& stop) { return made.next(deadline, stop); }};
  };
  const Stop stop(interrupt);
  control::Channel channel(dial_root(place, root, stop), "the root at " + root.name.text(),
                           root.timeout, control::kResultLimits, interrupt);
  control::client_handshake(channel, settings.token, stop);
  // The first release's root wants a port before it gets to tell that the revisions differ.
  channel.send("rank", {{"rank", place.rank}, {"ranks", place.ranks}, {"port", 0}});
  const Json request = channel.receive("mesh", stop);
  if (!request.value("is_late", false)) serve_root(channel, request, settings, interrupt);
}

}  // namespace rdmascope::mesh
