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

struct CounterMeaning {
  const char* finding;
  const char* advice;
  /// Shell patterns, separated by spaces. No two drivers use one name for different things.
  const char* counters;
};

constexpr CounterMeaning kLinkDown{
    "lost its link", "the figures include that outage; check the cable and the switch's log",
    "link_downed carrier_down_count "  // InfiniBand and rxe; any Ethernet interface
    "ethtool.link_down_events_phy "    // mlx5
    "ethtool.link_down_events"};       // Broadcom

constexpr auto kCounterMeanings = std::to_array<CounterMeaning>({
    kLinkDown,
    {"counted retransmissions",
     "they slow the run; look for drops in the switches' counters, and check the path's flow "
     "control",
     "local_ack_timeout_err roce_adp_retrans "  // mlx5
     "to_retransmits "                          // bnxt_re
     "tcpRetransSegs "                          // irdma, on iWARP
     "retrans_pkts "                            // efa
     "completer_retry_err"},                    // rxe
    {"met packets out of sequence",
     "packets were lost or reordered on the way; look for drops in the switches' counters, and "
     "for routing that spreads one flow over several paths",
     "out_of_sequence packet_seq_err "    // mlx5
     "oos_drop_count seq_err_naks_rcvd "  // bnxt_re
     "out_of_seq_request rcvd_seq_err"},  // rxe
    {"met a receiver with no receive posted",
     "each time the sender waits, or a datagram is lost; raise --receive-depth, or give the "
     "receiver a CPU of its own",
     "out_of_buffer rnr_nak_retry_err "  // mlx5
     "rnr_naks_rcvd "                    // bnxt_re
     "rcvd_rnr_err send_rnr_err"},       // rxe
    {"met congestion control",
     "a switch's queue filled, and ECN slowed the sender; look for other traffic on the path, or a "
     "slower link in it",
     "np_ecn_marked_roce_packets np_cnp_sent rp_cnp_handled "  // mlx5
     "rx_ecn_marked_pkts rx_cnp_pkts "                         // bnxt_re
     "RxECNMrkd cnpSent cnpHandled"},                          // irdma
    {"was paused by its switch",
     "the path or the receiver is slower than this port; follow the pause counters from switch to "
     "switch",
     "ethtool.rx_prio[0-7]_pause ethtool.rx_pause_ctrl_phy "  // mlx5
     "ethtool.rx_pfc_ena_frames_pri[0-7] "                    // Broadcom
     "ethtool.rx_priority_[0-7]_xoff.nic"},                   // Intel
    {"paused its switch",
     "the host takes data more slowly than it comes; check the adapter's PCIe width and speed "
     "(lspci -vv), and its NUMA node",
     "ethtool.tx_prio[0-7]_pause ethtool.tx_pause_ctrl_phy "  // mlx5
     "ethtool.tx_pfc_ena_frames_pri[0-7] "                    // Broadcom
     "ethtool.tx_priority_[0-7]_xoff.nic"},                   // Intel
    {"dropped packets that it had received",
     "the receiver is overrun; send less, or on RoCE turn on PFC for this traffic's priority",
     "rx_drops "                  // efa
     "ethtool.rx_discards_phy"},  // mlx5
    {"received damaged packets", "clean or replace its cable or transceiver",
     "symbol_error "                                         // InfiniBand
     "ethtool.rx_symbol_err_phy ethtool.rx_crc_errors_phy "  // mlx5
     "ethtool.rx_fcs_err_frames "                            // Broadcom
     "ethtool.rx_crc_errors.nic"},                           // Intel
});

host::Counters moved_among(const char* counters, host::Counters moved) {
  const std::vector<std::string> patterns = split(counters, ' ');
  std::erase_if(moved, [&](const auto& counter) {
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

std::vector<std::string> counter_warnings(const host::Counters& moved, std::string_view side) {
  std::vector<std::string> warnings;
  for (const CounterMeaning& meaning : kCounterMeanings) {
    // Each by itself, since two counters may count the same packet.
    std::vector<std::string> found;
    for (const auto& [name, count] : moved_among(meaning.counters, moved))
      found.push_back(fmt::format("{} +{}", name, format_count(count)));
    if (found.empty()) continue;
    warnings.push_back(fmt::format("the {}'s port {} ({}): {}", side, meaning.finding,
                                   fmt::join(found, ", "), meaning.advice));
  }
  return warnings;
}

host::Counters troubles_among(const host::Counters& moved) {
  host::Counters troubles;
  for (const CounterMeaning& meaning : kCounterMeanings)
    troubles.merge(moved_among(meaning.counters, moved));
  return troubles;
}

bool shows_link_down(const host::Counters& moved) {
  return !moved_among(kLinkDown.counters, moved).empty();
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
