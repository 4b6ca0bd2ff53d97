#include "host/ethernet.h"

#include <fmt/ranges.h>
#include <linux/dcbnl.h>
#include <linux/genetlink.h>
#include <linux/rtnetlink.h>

#include "host/netlink.h"

namespace rdmascope::host {

std::string Qos::lossless_text() const {
  std::vector<int> with_pfc;
  for (int priority = 0; priority < IEEE_8021QAZ_MAX_TCS; ++priority) {
    if ((lossless >> priority & 1) != 0) with_pfc.push_back(priority);
  }
  return with_pfc.empty() ? "none" : fmt::format("{}", fmt::join(with_pfc, ", "));
}

std::optional<Qos> qos_of(const std::string& interface) {
  Netlink call(NETLINK_ROUTE, RTM_GETDCB, dcbmsg{.cmd = DCB_CMD_IEEE_GET});
  nla_put_string(call.request(), DCB_ATTR_IFNAME, interface.c_str());
  call.ask();
  // Its counters are 8 bytes each, and an attribute is aligned to 4.
  const auto pfc = Netlink::items_of(call.find({DCB_ATTR_IEEE, DCB_ATTR_IEEE_PFC}));
  if (pfc.size() < sizeof(ieee_pfc)) return {};
  Qos qos{pfc[offsetof(ieee_pfc, pfc_en)]};
  for (nlattr* entry : Netlink::entries_of(call.find({DCB_ATTR_IEEE, DCB_ATTR_IEEE_APP_TABLE}))) {
    for (const dcb_app& rule : Netlink::items_of<dcb_app>(entry)) {
      if (rule.selector == IEEE_8021QAZ_APP_SEL_DSCP) qos.priorities[rule.protocol] = rule.priority;
    }
  }
  return qos;
}

Counters read_fec_counters(const std::string& interface) {
  // Those of <linux/ethtool_netlink.h>, which is newer than the headers of the portable build.
  constexpr uint8_t kFecGet = 29;
  constexpr int kHeader = 1;
  constexpr int kName = 2;
  constexpr int kFlags = 3;
  constexpr uint32_t kWithStatistics = 1 << 2;
  constexpr int kStatistics = 5;
  constexpr std::array kCounts{std::pair(2, "fec_corrected_blocks"),
                               std::pair(3, "fec_uncorrectable_blocks")};

  Netlink family(NETLINK_GENERIC, GENL_ID_CTRL, genlmsghdr{CTRL_CMD_GETFAMILY, 1});
  nla_put_string(family.request(), CTRL_ATTR_FAMILY_NAME, "ethtool");
  if (family.ask() != 0) return {};
  Netlink call(NETLINK_GENERIC, nla_get_u16(family.find({CTRL_ATTR_FAMILY_ID})),
               genlmsghdr{kFecGet, 1});
  nlattr* header = nla_nest_start(call.request(), kHeader | NLA_F_NESTED);
  nla_put_string(call.request(), kName, interface.c_str());
  nla_put_u32(call.request(), kFlags, kWithStatistics);
  nla_nest_end(call.request(), header);
  call.ask();
  Counters counters;
  for (const auto& [type, name] : kCounts) {
    // The total comes first, and then each lane's.
    nlattr* counts = call.find({kStatistics, type});
    if (Netlink::items_of(counts).size() >= sizeof(uint64_t)) counters[name] = nla_get_u64(counts);
  }
  return counters;
}

}  // namespace rdmascope::host
