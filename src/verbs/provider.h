#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "base/deadline.h"
#include "verbs/handles.h"

// All that differs from one driver to the next. The rest of the program asks this table.

namespace rdmascope::verbs {

/// By what they show. Each is shell patterns, separated by spaces. No two drivers use one name for
/// different things.
struct CounterNames {
  const char* link_down = "";
  const char* retransmitted = "";
  const char* out_of_sequence = "";
  const char* no_receive = "";
  const char* congested = "";
  const char* paused = "";
  const char* pausing = "";
  const char* dropped_coming_in = "";
  const char* dropped_going_out = "";
  const char* damaged = "";
};

/// Those of any InfiniBand port or Ethernet interface.
inline constexpr CounterNames kLinkCounters{
    .link_down = "link_downed carrier_down_count",
    .paused = "port_xmit_wait",
    .dropped_going_out = "port_xmit_discards",
    .damaged =
        "symbol_error port_rcv_errors link_error_recovery local_link_integrity_errors "
        "excessive_buffer_overrun_errors fec_uncorrectable_blocks"};

struct Provider {
  std::string_view name;
  std::array<uint32_t, 2> vendors{};
  bool is_software = false;
  /// As --qp-type names them, the default first. An iWARP port has only that one.
  std::string_view transports = "rc uc ud";
  bool has_cm = true;
  bool has_immediates = true;

  uint8_t retries = 7;
  /// 4.096 µs times 2^N: perftest's 67 ms, and the most that a run takes by itself, 537 ms.
  uint8_t ack_timeout = 14;
  uint8_t longest_ack_timeout = 17;

  /// `bandwidth` sends messages of up to this size inline.
  uint32_t bulk_inline_bytes = 64;
  bool prefers_builder = false;
  /// Its builder takes a list to be as many times the first range as it has ranges.
  bool builds_only_even_ranges = false;
  bool signals_every_send = false;
  /// It passes over a receive that has no range. Any other reads an empty range as 2 GiB.
  bool needs_empty_range = false;

  /// ibv_query_qp shows the PSN that a QP awaits now, and not the first.
  bool psn_moves = false;
  /// A context makes one address handle at a time, however long a neighbour takes to answer.
  bool locks_address_handles = false;
  /// Most Ethernet drivers make the lanes up from the interface's speed, and wrongly.
  bool has_true_lanes = false;
  /// Some of its adapters have a second PCIe function, for the memory of a GPU.
  bool may_have_data_direct = false;

  /// How long its counters may lag behind.
  Duration counter_delay{};
  CounterNames counters;

  std::string_view default_transport() const { return transports.substr(0, transports.find(' ')); }
  /// The longest with which a QP reports a dead path before `silence` is over. An adapter may wait
  /// twice as long as it is told.
  uint8_t ack_timeout_within(Duration silence) const {
    uint8_t exponent = longest_ack_timeout;
    while (exponent > ack_timeout && 2 * (retries + 1) * Duration(4096L << exponent) > silence)
      --exponent;
    return exponent;
  }
};

inline constexpr auto kProviders = std::to_array<Provider>({
    {.name = "other"},
    {.name = "mlx5",
     .vendors = {0x02c9, 0x15b3},
     .prefers_builder = true,
     .psn_moves = true,
     .has_true_lanes = true,
     .may_have_data_direct = true,
     .counters = {.link_down = "ethtool.link_down_events_phy",
                  .retransmitted = "local_ack_timeout_err roce_adp_retrans",
                  .out_of_sequence = "out_of_sequence packet_seq_err",
                  .no_receive = "out_of_buffer rnr_nak_retry_err",
                  .congested = "np_ecn_marked_roce_packets np_cnp_sent rp_cnp_handled",
                  .paused = "ethtool.rx_prio[0-7]_pause ethtool.rx_pause_ctrl_phy",
                  .pausing = "ethtool.tx_prio[0-7]_pause ethtool.tx_pause_ctrl_phy",
                  .dropped_coming_in = "ethtool.rx_discards_phy",
                  .damaged = "ethtool.rx_symbol_err_phy ethtool.rx_crc_errors_phy"}},
    {.name = "bnxt_re",
     .vendors = {0x14e4},
     .transports = "rc ud",
     // It pushes each inline request by itself, which undoes a batch.
     .bulk_inline_bytes = 0,
     .psn_moves = true,
     .locks_address_handles = true,
     .counter_delay = 1100ms,
     .counters = {.link_down = "ethtool.link_down_events",
                  .retransmitted = "to_retransmits",
                  .out_of_sequence = "oos_drop_count seq_err_naks_rcvd",
                  .no_receive = "rnr_naks_rcvd rx_out_of_buffer",
                  .congested = "rx_ecn_marked_pkts rx_cnp_pkts",
                  .paused = "ethtool.rx_pfc_ena_frames_pri[0-7] ethtool.rx_pause_frames",
                  .pausing = "ethtool.tx_pfc_ena_frames_pri[0-7] ethtool.tx_pause_frames",
                  .dropped_coming_in = "rx_roce_discards",
                  .dropped_going_out = "tx_roce_discards",
                  .damaged = "ethtool.rx_fcs_err_frames"}},
    {.name = "irdma",
     .vendors = {0x8086},
     .transports = "rc ud",
     .counters = {.retransmitted = "tcpRetransSegs",
                  .congested = "RxECNMrkd cnpSent cnpHandled",
                  .paused = "ethtool.rx_priority_[0-7]_xoff.nic ethtool.link_xoff_rx.nic",
                  .pausing = "ethtool.tx_priority_[0-7]_xoff.nic ethtool.link_xoff_tx.nic",
                  .damaged = "ethtool.rx_crc_errors.nic"}},
    {.name = "hns", .vendors = {0x19e5}, .transports = "rc ud", .psn_moves = true},
    {.name = "efa",
     .vendors = {0x1d0f},
     .transports = "srd ud",
     .has_cm = false,
     .signals_every_send = true,
     .needs_empty_range = true,
     .counters = {.retransmitted = "retrans_pkts", .dropped_coming_in = "rx_drops"}},
    // It acknowledges only when it gets a CPU, and takes 7 retries to mean for ever.
    {.name = "rxe",
     .vendors = {0xffffff},
     .is_software = true,
     .retries = 6,
     .ack_timeout = 16,
     .longest_ack_timeout = 16,
     .builds_only_even_ranges = true,
     .psn_moves = true,
     .counters = {.retransmitted = "completer_retry_err",
                  .out_of_sequence = "out_of_seq_request rcvd_seq_err",
                  .no_receive = "rcvd_rnr_err send_rnr_err"}},
    {.name = "siw", .vendors = {0x626d74}, .is_software = true, .has_immediates = false},
});

constexpr const Provider& provider_named(std::string_view name) {
  return *std::ranges::find(kProviders, name, &Provider::name);
}

inline const Provider& provider_of(const ibv_device_attr& device) {
  // Mellanox's adapters before Connect-IB take another driver.
  const uint32_t part = device.vendor_part_id;
  const bool may_be_mlx4 = part < 0x1011 || (part >= 0x6340 && part < 0x6800);
  for (const Provider& provider : kProviders) {
    if (std::ranges::count(provider.vendors, device.vendor_id) == 0) continue;
    if (provider.name != "mlx5" || !may_be_mlx4) return provider;
  }
  return kProviders.front();
}

inline const Provider& provider_of(ibv_context& context) {
  ibv_device_attr device{};
  require(ibv_query_device(&context, &device), "read the device's limits", "ibv_query_device");
  return provider_of(device);
}

}  // namespace rdmascope::verbs
