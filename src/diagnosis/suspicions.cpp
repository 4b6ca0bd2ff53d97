#include "diagnosis/suspicions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/units.h"

namespace rdmascope::diagnosis {
namespace {

using verbs::CounterNames;
using Kind = Trouble::Kind;

struct CounterMeaning {
  const char* CounterNames::*names;
  Kind kind;
  const char* finding;
  const char* advice;
};

constexpr auto kCounterMeanings = std::to_array<CounterMeaning>({
    {&CounterNames::link_down, Kind::flap, "lost its link",
     "the figures include that outage; check the cable and the switch's log"},
    {&CounterNames::retransmitted, Kind::loss, "counted retransmissions",
     "they slow the run; look for drops in the switches' counters, and check the path's flow "
     "control"},
    {&CounterNames::out_of_sequence, Kind::loss, "met packets out of sequence",
     "packets were lost or reordered on the way; look for drops in the switches' counters, and "
     "for routing that spreads one flow over several paths"},
    {&CounterNames::no_receive, Kind::other, "met a receiver with no receive posted",
     "each time the sender waits, or a datagram is lost; raise --receive-depth, or give the "
     "receiver a CPU of its own"},
    {&CounterNames::congested, Kind::other, "met congestion control",
     "a switch's queue filled, and ECN slowed the sender; look for other traffic on the path, or a "
     "slower link in it"},
    {&CounterNames::paused, Kind::pause, "was paused by its switch",
     "the path or the receiver is slower than this port; follow the pause counters from switch to "
     "switch"},
    {&CounterNames::pausing, Kind::pause, "paused its switch",
     "the host takes data more slowly than it comes; check the adapter's PCIe width and speed "
     "(lspci -vv), and its NUMA node"},
    {&CounterNames::dropped_coming_in, Kind::loss, "dropped packets that it had received",
     "the receiver is overrun; send less, or on RoCE turn on PFC for this traffic's priority"},
    {&CounterNames::dropped_going_out, Kind::loss, "dropped packets that it was to send",
     "its link was down or stalled, or they were above its MTU; read the switch's log"},
    {&CounterNames::damaged, Kind::damage, "received damaged packets",
     "clean or replace its cable or transceiver"},
});

host::Counters moved_among(const char* CounterNames::*names, host::Counters moved) {
  std::vector<std::string> patterns = split(verbs::kLinkCounters.*names, ' ');
  for (const verbs::Provider& provider : verbs::kProviders)
    std::ranges::move(split(provider.counters.*names, ' '), std::back_inserter(patterns));
  // A sound InfiniBand port waits for credits now and then. A tick is about as long as 4 B take.
  const uint64_t sent =
      std::max(moved.contains("port_xmit_bytes") ? moved["port_xmit_bytes"] : 0, kMiB);
  std::erase_if(moved, [&](const auto& counter) {
    if (counter.first == "port_xmit_wait" && counter.second < sent / 4 / 10) return true;
    return std::ranges::none_of(patterns, [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), counter.first.c_str(), 0) == 0;
    });
  });
  return moved;
}

uint64_t total_of(const host::Counters& moved, std::initializer_list<std::string_view> prefixes) {
  uint64_t total = 0;
  for (const auto& counter : moved) {
    const auto matches = [&](std::string_view prefix) { return counter.first.starts_with(prefix); };
    if (std::ranges::any_of(prefixes, matches)) total += counter.second;
  }
  return total;
}

}  // namespace

uint64_t Trouble::most() const {
  return std::ranges::max_element(counters, {}, &host::Counters::value_type::second)->second;
}

std::string Trouble::evidence() const {
  std::vector<std::string> found;
  for (const auto& [name, count] : counters)
    found.push_back(fmt::format("{} +{}", name, format_count(count)));
  return join_names(found);
}

Fault Trouble::fault_of(const std::string& port, Duration watched) const {
  return {
      .message = fmt::format("{} {} in {} of watching ({})", port, finding,
                             format_duration(watched), evidence()),
      .cause = kind == Kind::flap || kind == Kind::damage
                   ? "its cable, its transceiver or its switch's port"
                   : "the traffic of other programs has met this, at the port or on a path from it",
      .remedy = kind == Kind::flap ? "check the cable and the switch's log" : advice};
}

std::vector<Trouble> troubles_in(const host::Counters& counters) {
  std::vector<Trouble> troubles;
  for (const auto& [names, kind, finding, advice] : kCounterMeanings) {
    if (host::Counters its = moved_among(names, counters); !its.empty())
      troubles.push_back({kind, finding, advice, std::move(its)});
  }
  return troubles;
}

std::vector<Trouble> troubles_while_watching(const host::Counters& moved, Duration watched) {
  std::vector<Trouble> troubles = troubles_in(moved);
  std::erase_if(troubles, [&](const Trouble& trouble) {
    if (trouble.kind == Kind::flap || trouble.kind == Kind::other)
      return trouble.kind == Kind::other;
    // A sound link within the standard's error rate damages a packet now and then.
    const Duration usual = trouble.kind == Kind::damage ? 30s
                           : trouble.kind == Kind::loss ? 10s
                                                        : 1s;
    return trouble.most() <= static_cast<uint64_t>(std::max<int64_t>(
                                 watched / usual, trouble.kind == Kind::damage ? 0 : 1));
  });
  return troubles;
}

std::vector<std::string> counter_warnings(const host::Counters& moved, std::string_view side) {
  std::vector<std::string> warnings;
  for (const Trouble& trouble : troubles_in(moved)) {
    warnings.push_back(fmt::format("the {}'s port {} ({}): {}", side, trouble.finding,
                                   trouble.evidence(), trouble.advice));
  }
  return warnings;
}

host::Counters troubles_among(const host::Counters& moved) {
  host::Counters troubles;
  for (Trouble& trouble : troubles_in(moved)) troubles.merge(trouble.counters);
  return troubles;
}

std::optional<uint64_t> loss_events_in(const host::Counters& reading) {
  std::optional<uint64_t> sum;
  for (const verbs::Provider& provider : verbs::kProviders) {
    for (const char* names : {provider.counters.retransmitted, provider.counters.out_of_sequence}) {
      for (const std::string& name : split(names, ' ')) {
        if (const auto found = reading.find(name); found != reading.end())
          sum = sum.value_or(0) + found->second;
      }
    }
  }
  return sum;
}

bool shows_link_down(const host::Counters& moved) {
  return !moved_among(&CounterNames::link_down, moved).empty();
}

void warn_about_unknown_counters(const verbs::Port& port, const host::Counters& reading,
                                 std::string_view side, result::Result& result) {
  if (port.is_software()) return;
  const auto lacks = [&](auto... names) { return (moved_among(names, reading).empty() && ...); };
  std::vector<std::string_view> unknown;
  if (lacks(&CounterNames::retransmitted, &CounterNames::out_of_sequence))
    unknown.emplace_back("retransmissions");
  // An EFA has no link of its own to tell of.
  if (lacks(&CounterNames::damaged) && !port.is_efa()) unknown.emplace_back("link errors");
  if (unknown.empty()) return;
  result.warn(fmt::format(
      "the {}'s port shows no counters of {} here, so those are unknown; a pod or a virtual "
      "function may lack what its host has",
      side, fmt::join(unknown, " or of ")));
}

std::optional<Fault> rate_shortfall(uint64_t rate, uint64_t done, uint64_t slack,
                                    uint64_t elapsed_ns, std::string_view things) {
  if (elapsed_ns == 0 || per_second(done + slack, elapsed_ns) >= 0.9 * static_cast<double>(rate))
    return {};
  return Fault{.message = fmt::format("the run could not keep --rate {}: it reached {} {} a second",
                                      format_count(rate),
                                      format_number(per_second(done, elapsed_ns)), things),
               .cause = "the path, the device or a thread is too slow for that, or has stalled",
               .remedy = "lower the rate, or add --threads",
               .is_shortfall = true};
}

void note_starvation(const host::ThreadUsage& usage, std::string_view thread, bool has_own_rivals,
                     result::Result& result) {
  if (result.has(result::kDisturbed)) return;
  if (const auto finding = host::starvation_of(usage, has_own_rivals))
    result.disturb(fmt::format("{} on {} {}", thread, host::name(), *finding));
}

void warn_about_host(const host::Facts& host, result::Result& result) {
  if (host.device && host.device->software) {
    result.warn(
        fmt::format("{} is a software device: these are the kernel's costs, not an adapter's",
                    host.device->name));
  }
  if (!host.governor.empty() && host.governor != "performance") {
    result.warn(
        fmt::format("the CPU frequency on {} can change (governor {}); for steady figures: sudo "
                    "cpupower frequency-set -g performance",
                    host.name, host.governor));
  }
}

void report_counters(const host::Counters& moved, std::string_view side, result::Result& result) {
  if (!moved.empty()) result.counters[std::string(side)] = moved;
  if (const uint64_t retries = total_of(moved, {"cm_tx_retries"}); retries > 0) {
    result.warn(
        fmt::format("the {}'s port made {} CM retries, each seconds late and so in the tail: "
                    "messages were lost, or requests were dropped by a full listen backlog; use "
                    "--window, or raise net.rdma_ucm.max_backlog",
                    side, format_count(retries)));
  }
  if (const uint64_t dropped = total_of(moved, {"ListenOverflows", "TCPSynRetrans"}); dropped > 0) {
    result.warn(fmt::format(
        "the {}'s host counted {} dropped or repeated TCP requests, each a second late; "
        "use --window, or raise --backlog and net.core.somaxconn",
        side, format_count(dropped)));
  }
  for (std::string& warning : counter_warnings(moved, side)) result.warn(std::move(warning));
}

}  // namespace rdmascope::diagnosis
