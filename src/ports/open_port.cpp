#include "ports/open_port.h"

#include <fmt/ranges.h>

#include <thread>

#include "diagnosis/explain.h"
#include "diagnosis/suspicions.h"
#include "host/sysfs.h"
#include "verbs/netlink.h"

namespace rdmascope {
namespace {

// An administrator may let counters be cached for seconds, which no run should wait out.
constexpr Duration kLongestCounterWait = 50ms;

std::string ethernet_interface_of(const verbs::Port& port) {
  return port.is_roce() || port.is_iwarp ? port.interface : "";
}

host::Counters counters_over_netlink(const verbs::Port& port) {
  try {
    if (port.netlink_index) return verbs::read_driver_counters(*port.netlink_index, port.number);
  } catch (const Error&) {
    return {};  // The driver has none, or the kernel is older than 5.3.
  }
  return {};
}

std::optional<uint64_t> loss_events_of(const verbs::Port& port) {
  const host::Counters drivers = counters_over_netlink(port);
  return diagnosis::loss_events_in(
      drivers.empty() ? host::read_port_counters(port.device, port.number) : drivers);
}

bool is_port_down(const verbs::Port& port) {
  const auto state = host::read_number(host::port_directory(port.device, port.number) / "state");
  return state && *state < IBV_PORT_ACTIVE;
}

bool had_traffic(const result::Result& result) {
  return result.count(result.has(kMessages) ? kMessages : kCompleted) > 0;
}

Fault on_side(Fault fault, std::string_view side) {
  fault.side = side;
  return diagnosis::explain(std::move(fault));
}

std::string as_evidence(const host::Counters& moved) {
  std::vector<std::string> listed;
  for (const auto& [name, count] : moved) {
    // An adapter's ethtool counters move by the dozen; the warnings pick from those.
    if (!name.starts_with("ethtool.")) listed.push_back(fmt::format("{} +{}", name, count));
  }
  return listed.empty() ? "" : fmt::format("; counters that moved: {}", fmt::join(listed, ", "));
}

}  // namespace

PortWatch::PortWatch(const verbs::Endpoint& endpoint, Stop& stop)
    : endpoint_(endpoint),
      interface_(ethernet_interface_of(endpoint.port)),
      baseline_{std::make_shared<diagnosis::RemovalWatch>(endpoint.port.device, stop),
                std::make_shared<host::Counters>(read_counters_of(endpoint.port))} {}

PortWatch::PortWatch(const verbs::Endpoint& endpoint, Baseline shared)
    : endpoint_(endpoint),
      interface_(ethernet_interface_of(endpoint.port)),
      baseline_(std::move(shared)),
      shares_baseline_(true) {}

host::Counters read_counters_of(const verbs::Port& port) {
  host::Counters counters =
      host::read_port_counters(port.device, port.number, counters_over_netlink(port));
  if (const std::string interface = ethernet_interface_of(port); !interface.empty())
    counters.merge(host::read_interface_counters(interface));
  return counters;
}

void await_fresh_counters(const verbs::Port& port, bool has_failed) {
  Duration wait = has_failed ? 0ns : port.provider().counter_delay;
  if (const Duration cached = host::counter_lifespan(port.device, port.number);
      cached > wait && counters_over_netlink(port).empty())
    wait = std::max(wait, std::min(cached, kLongestCounterWait));
  std::this_thread::sleep_for(wait);
}

void PortWatch::count_losses() { earlier_loss_events_ = loss_events_of(endpoint_.port); }

Fault PortWatch::diagnose(Fault fault) const {
  fault = diagnosis::explain(std::move(fault));
  if (fault.symptom == Symptom::none) return fault;
  return diagnosis::fit_to_path(std::move(fault), path());
}

diagnosis::Path PortWatch::path() const {
  diagnosis::Path path = diagnosis::path_of(endpoint_, peer_);
  path.peer_is_in_pod = peer_is_in_pod_;
  return path;
}

std::optional<Fault> PortWatch::present_outage(std::string_view side) const {
  if (!is_port_down(endpoint_.port)) return {};
  return on_side(diagnosis::outage_fault(endpoint_.port.name(), interface_, true), side);
}

void PortWatch::report(std::string_view side, result::Result& result) const {
  const verbs::Port& port = endpoint_.port;
  const bool has_failed = result.status != result::Status::ok;
  const diagnosis::RemovalWatch& removal = *baseline_.removal;
  if (has_failed ? removal.is_being_removed() : removal.is_removed()) {
    // First, since it names the device, which an event of rdma_cm does not.
    result.errors.insert(result.errors.begin(), on_side(removal.fault(), side));
    return diagnosis::attribute_effects(result);
  }
  const bool reads_all = !shares_baseline_ || has_failed;
  if (reads_all || earlier_loss_events_) await_fresh_counters(port, has_failed);
  if (earlier_loss_events_) {
    if (const auto now = loss_events_of(port); now >= earlier_loss_events_)
      result.add(result::kLossEvents, now.value_or(0) - *earlier_loss_events_);
  }
  if (!reads_all) return;
  if (!shares_baseline_)
    diagnosis::warn_about_unknown_counters(port, *baseline_.counters, side, result);
  const host::Counters moved = host::moved(*baseline_.counters, read_counters_of(port));
  diagnosis::report_counters(moved, side, result);
  if (!has_failed && diagnosis::shows_link_down(moved)) {
    Fault flap =
        on_side(diagnosis::outage_fault(port.name(), interface_, is_port_down(port)), side);
    // The traffic has outlasted it, so later points may be measured.
    flap.step = result.benchmark;
    flap.is_fatal = false;
    return result.add_error(std::move(flap));
  }
  if (result.status != result::Status::failed) return;
  revise_errors(moved, side, result);
  report_outage(moved, side, result);
  reconcile_errors(result);
}

// Not every fault comes through diagnose(): a connection's is counted where it happens.
void PortWatch::revise_errors(const host::Counters& moved, std::string_view side,
                              result::Result& result) const {
  diagnosis::Path path = this->path();
  if (const auto agreed = result::number_in(result.parameters, "mtu"))
    path.mtu_bytes = static_cast<uint32_t>(*agreed);
  for (Fault& fault : result.errors) {
    fault = diagnosis::fit_to_path(std::move(fault), path);
    if (fault.call_kind == CallKind::polls && fault.side == side) fault.cause += as_evidence(moved);
  }
  // The other end has stopped the run, and cannot see this for itself.
  if (result.errors.empty() && !path.arp_rivals.empty()) {
    result.warn(fmt::format("on {}, {}, so that RDMA packets are lost; there: {}", host::name(),
                            diagnosis::describe_arp_rivals(path), diagnosis::kArpRemedy));
  }
}

void PortWatch::report_outage(const host::Counters& moved, std::string_view side,
                              result::Result& result) const {
  const bool is_down = is_port_down(endpoint_.port);
  if (!is_down && !diagnosis::shows_link_down(moved)) return;
  if (!result.errors.empty() && std::ranges::none_of(result.errors, diagnosis::may_follow_outage))
    return;
  result.add_error(
      on_side(diagnosis::outage_fault(endpoint_.port.name(), interface_, is_down), side));
}

void reconcile_errors(result::Result& result) {
  if (had_traffic(result)) {
    for (Fault& fault : result.errors) fault = diagnosis::fit_to_broken_path(std::move(fault));
  }
  diagnosis::attribute_effects(result);
}

std::vector<host::CpuList> divide_cpus(const std::vector<host::CpuList>& offered) {
  std::vector<host::CpuList> parts;
  for (auto port = offered.begin(); port != offered.end(); ++port) {
    const auto rank = std::count(offered.begin(), port, *port);
    const auto sharers = std::ranges::count(offered, *port);
    const auto first = port->begin() + std::ssize(*port) * rank / sharers;
    const auto last = port->begin() + std::ssize(*port) * (rank + 1) / sharers;
    parts.emplace_back(first, first == last && !port->empty() ? first + 1 : last);
  }
  return parts;
}

void assign_cpus(std::vector<PortPair>& ports, const host::CpuList& pinned) {
  std::vector<host::CpuList> offered;
  for (const PortPair& port : ports) {
    const host::CpuList near = host::cpus_near(verbs::parse_device(port.device).device);
    const host::CpuList all = pinned.empty() ? host::allowed_cpus() : pinned;
    host::CpuList own = all;
    std::erase_if(own, [&](unsigned cpu) { return std::ranges::count(near, cpu) == 0; });
    offered.push_back(own.empty() ? all : own);
  }
  const std::vector<host::CpuList> parts = divide_cpus(offered);
  for (size_t index = 0; index < ports.size(); ++index) {
    ports[index].cpus = parts[index];
    ports[index].pins_threads = !pinned.empty();
  }
}

}  // namespace rdmascope
