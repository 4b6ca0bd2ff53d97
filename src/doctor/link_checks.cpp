// What the counters and the flow control of a host's ports show.

#include <fmt/ranges.h>

#include "base/units.h"
#include "diagnosis/suspicions.h"
#include "doctor/doctor.h"
#include "host/ethernet.h"
#include "ports/open_port.h"
#include "verbs/gid_rule.h"

namespace rdmascope::doctor {
namespace {

using Kind = diagnosis::Trouble::Kind;

/// Nothing where the port has no counter of that kind. Two may count the same event.
std::optional<uint64_t> most_of(Kind kind, const std::vector<diagnosis::Trouble>& troubles) {
  std::optional<uint64_t> most;
  for (const diagnosis::Trouble& trouble : troubles) {
    if (trouble.kind == kind) most = std::max(most.value_or(0), trouble.most());
  }
  return most;
}

Check check_history(const verbs::Port& port, const host::Counters& reading) {
  const std::vector<diagnosis::Trouble> troubles = diagnosis::troubles_in(reading);
  std::vector<std::string> counts;
  for (const auto& [kind, noun] : {std::pair(Kind::flap, "loss"), {Kind::damage, "link error"}}) {
    if (const auto count = most_of(kind, troubles)) {
      counts.push_back(kind == Kind::flap ? "its link has gone down " + format_count(*count, "time")
                                          : "it has " + format_count(*count, noun));
    }
  }
  for (const auto& [name, what] : {std::pair("fec_corrected_blocks", "corrected"),
                                   {"fec_uncorrectable_blocks", "failed on"}}) {
    if (reading.contains(name))
      counts.push_back(fmt::format("FEC has {} {}", what, format_count(reading.at(name), "block")));
  }
  if (counts.empty()) return Check::unknown("link", port.name() + " shows no counter of its link");
  return Check::passed("link",
                       fmt::format("{}: since boot {}", port.name(), fmt::join(counts, "; ")));
}

std::optional<Check> check_priority(const verbs::Port& port, uint8_t tos) {
  const auto qos = port.is_roce() ? host::qos_of(port.interface) : std::nullopt;
  if (!qos) return {};
  const std::string finding =
      fmt::format("{} has PFC on these priorities: {}", port.name(), qos->lossless_text());
  const auto priority = qos->priorities.find(tos >> 2);
  if (qos->lossless == 0 || priority == qos->priorities.end() ||
      (qos->lossless >> priority->second & 1) != 0)
    return Check::passed("flow control", finding);
  return Check::warned(
      "flow control", fmt::format("{}; class {} takes priority {}", finding, tos, priority->second),
      "give jobs, and --tos, a class whose DSCP has a lossless priority; dcb app show lists them");
}

Check check_nccl_gid(const verbs::Port& port, const verbs::Gid& gid) {
  const std::string finding = fmt::format("on {} it takes GID {} ({}, {})", port.name(), gid.index,
                                          gid.address().host(), gid.type_name());
  const auto is_routable = [](const auto& own) { return !own.address.is_link_local(); };
  if (!gid.address().is_link_local() && gid.type == IBV_GID_TYPE_ROCE_V2)
    return Check::passed("NCCL", finding);
  return Check::warned("NCCL", finding + ", which crosses no router",
                       std::ranges::any_of(port.addresses, is_routable)
                           ? "unset NCCL_IB_GID_INDEX, and see NCCL_IB_ADDR_FAMILY"
                           : "leave that port out of NCCL_IB_HCA");
}

}  // namespace

void record_port(const verbs::Port& port, const host::Counters& reading, result::Result& result) {
  const auto lower = [&](const Metric& metric, double value) {
    result.set(metric, std::min(value, result.find(metric).value_or(value)));
  };
  lower(kLineRate, port.line_rate);
  lower(kMtu, port.mtu_bytes());
  const std::vector<diagnosis::Trouble> troubles = diagnosis::troubles_in(reading);
  for (const auto& [kind, metric] :
       {std::pair(Kind::flap, &kFlaps), {Kind::damage, &kLinkErrors}}) {
    if (const auto count = most_of(kind, troubles))
      result.set(*metric, std::max(*count, result.count(*metric)));
  }
  host::Counters& counters = result.counters[port.name()] = reading;
  // An adapter has thousands of those.
  std::erase_if(counters,
                [](const auto& counter) { return counter.first.starts_with("ethtool."); });
  for (const diagnosis::Trouble& trouble : troubles)
    counters.insert(trouble.counters.begin(), trouble.counters.end());
}

Checks check_links(const std::vector<verbs::Port>& ports, const Options& options, const Stop& stop,
                   result::Result& result) {
  Checks checks;
  std::vector<host::Counters> readings;
  for (const verbs::Port& port : ports) {
    checks.push_back(check_history(port, readings.emplace_back(read_counters_of(port))));
    if (auto check = check_priority(port, options.path.tos.value_or(0))) checks.push_back(*check);
    if (options.gid_rule.empty() || !port.is_roce()) continue;
    try {
      const PortOffer offer = offers_from({port}, {.gid_rule = options.gid_rule}, {}).front();
      checks.push_back(
          check_nccl_gid(port, *std::ranges::find(port.gids, offer.gid_index, &verbs::Gid::index)));
    } catch (const Error& error) {
      checks.push_back(Check::failed("NCCL", error.fault()));
    }
  }
  if (options.duration) stop.sleep_until(Deadline::after(*options.duration));
  result.set(kPorts, ports.size());
  for (size_t index = 0; const verbs::Port& port : ports) {
    host::Counters& reading = readings[index++];
    if (options.duration) {
      const host::Counters moved = host::moved(reading, read_counters_of(port));
      for (auto& [name, count] : reading) count = moved.contains(name) ? moved.at(name) : 0;
      const auto found = diagnosis::troubles_while_watching(moved, *options.duration);
      for (const diagnosis::Trouble& trouble : found)
        checks.push_back(Check::failed("watch", trouble.fault_of(port.name(), *options.duration)));
      if (found.empty()) {
        checks.push_back(
            Check::passed("watch", fmt::format("{} counted no trouble to speak of in {}",
                                               port.name(), format_duration(*options.duration))));
      }
    }
    record_port(port, reading, result);
  }
  // One port's is unknown.
  if (result.find(kLineRate) == 0.0) result.metrics.erase(std::string(kLineRate.name));

  return checks;
}

}  // namespace rdmascope::doctor
