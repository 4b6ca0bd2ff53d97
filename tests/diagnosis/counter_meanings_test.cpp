#include <gmock/gmock.h>

#include "diagnosis/suspicions.h"

namespace rdmascope::diagnosis {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(CounterMeanings, EachDriversCounterGivesTheOneWarningOfItsKind) {
  const std::map<std::string, std::vector<std::string>> planted{
      {"retransmissions",
       {"local_ack_timeout_err", "roce_adp_retrans", "to_retransmits", "tcpRetransSegs",
        "retrans_pkts", "completer_retry_err"}},
      {"out of sequence",
       {"out_of_sequence", "packet_seq_err", "oos_drop_count", "seq_err_naks_rcvd",
        "out_of_seq_request", "rcvd_seq_err"}},
      {"--receive-depth",
       {"out_of_buffer", "rnr_nak_retry_err", "rnr_naks_rcvd", "rx_out_of_buffer", "rcvd_rnr_err",
        "send_rnr_err"}},
      {"ECN slowed",
       {"np_ecn_marked_roce_packets", "np_cnp_sent", "rp_cnp_handled", "rx_ecn_marked_pkts",
        "rx_cnp_pkts", "RxECNMrkd", "cnpSent", "cnpHandled"}},
      {"was paused by",
       {"ethtool.rx_prio3_pause", "ethtool.rx_pfc_ena_frames_pri0",
        "ethtool.rx_priority_7_xoff.nic", "ethtool.rx_pause_frames", "ethtool.link_xoff_rx.nic"}},
      {"paused its switch",
       {"ethtool.tx_prio3_pause", "ethtool.tx_pause_frames", "ethtool.link_xoff_tx.nic"}},
      {"overrun", {"rx_drops", "rx_roce_discards"}},
      {"was to send", {"port_xmit_discards", "tx_roce_discards"}},
      {"transceiver",
       {"symbol_error", "port_rcv_errors", "link_error_recovery", "local_link_integrity_errors",
        "ethtool.rx_symbol_err_phy", "ethtool.rx_crc_errors.nic"}},
      {"lost its link",
       {"link_downed", "carrier_down_count", "ethtool.link_down_events_phy",
        "ethtool.link_down_events"}}};
  for (const auto& [words, names] : planted) {
    for (const std::string& name : names) {
      const host::Counters moved{{name, 1200}, {"port_xmit_bytes", 1 << 30}};
      EXPECT_THAT(counter_warnings(moved, "server"),
                  ElementsAre(AllOf(HasSubstr("the server's port"), HasSubstr(words),
                                    HasSubstr("(" + name + " +1,200)"))));
      EXPECT_EQ(shows_link_down(moved), words == "lost its link") << name;
    }
  }
}

TEST(CounterMeanings, ASoundRunAtFullRateGivesNone) {
  EXPECT_THAT(counter_warnings({{"rx_write_requests", 9},
                                {"port_xmit_wait", 9},
                                {"sent_pkts", 9},
                                {"tcpOutSegs", 9},
                                {"ethtool.rx_prio3_bytes", 9},
                                {"ethtool.rx_corrected_bits_phy", 9},
                                {"ethtool.rx_drops", 9}},
                               "client"),
              IsEmpty());
}

TEST(CounterMeanings, WaitingForCreditsCountsOnlyBesideWhatWasSent) {
  const auto warnings = [](uint64_t ticks) {
    return counter_warnings({{"port_xmit_wait", ticks}, {"port_xmit_bytes", 40'000'000'000}},
                            "client");
  };
  EXPECT_THAT(warnings(50'000'000), IsEmpty());
  EXPECT_THAT(warnings(5'000'000'000), ElementsAre(HasSubstr("was paused by")));
}

TEST(CounterMeanings, CountersOfOneEventAreNotAddedUp) {
  EXPECT_THAT(counter_warnings({{"np_cnp_sent", 5},
                                {"np_ecn_marked_roce_packets", 7},
                                {"ethtool.rx_prio3_pause", 2},
                                {"ethtool.rx_prio3_pause_duration", 900}},
                               "client"),
              ElementsAre(HasSubstr("(np_cnp_sent +5, np_ecn_marked_roce_packets +7)"),
                          HasSubstr("(ethtool.rx_prio3_pause +2)")));
}

}  // namespace
}  // namespace rdmascope::diagnosis
