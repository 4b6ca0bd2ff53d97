#include "judge/drift.h"

#include <gmock/gmock.h>

namespace rdmascope::judge {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// One rail, with a port of each host.
struct Rail {
  explicit Rail(uint32_t hosts) : membership(members(hosts)), rails{.rails = {{}}} {
    for (uint32_t host = 0; host < hosts; ++host) {
      rails.rails[0].push_back(host);
      membership.endpoints[host].opened.facts = port;
    }
  }
  static std::vector<Member> members(uint32_t hosts) {
    std::vector<Member> all(hosts);
    for (uint32_t host = 0; host < hosts; ++host) {
      all[host].survey.machine = all[host].host = "node" + std::to_string(host);
      all[host].survey.offers = {{.port = "mlx5_0:1"}};
    }
    return all;
  }

  void change(uint32_t host, const std::function<void(host::PortFacts&)>& how) {
    host::PortFacts odd = port;
    how(odd);
    membership.endpoints[host].opened.facts = odd;
  }
  void set(uint32_t host, const std::string& name, const std::string& value) {
    auto own = settings;
    own[name] = value;
    change(host, [&](host::PortFacts& odd) { odd.settings = own; });
  }
  std::vector<std::string> blamed() {
    std::vector<std::string> names;
    for (const result::Finding& one : find_drift(membership, rails, result))
      names.push_back(one.names.at(0));
    return names;
  }

  std::map<std::string, std::string> settings{
      {"lossless_priorities", "3"},  {"dscp_map", "the default"}, {"traffic_class", "none"},
      {"pcie_read_request", "4096"}, {"memlock", "unlimited"},    {"neighbour_table", "1024"},
      {"driver", "24.10"},           {"arp", "arp_ignore=0"}};
  host::PortFacts port{.link_bits_per_second = 400e9, .mtu_bytes = 4096, .settings = settings};
  Membership membership;
  Rails rails;
  result::Result result;
};

TEST(Drift, WhatAffectsTrafficIsACulprit) {
  for (const auto& [name, value] :
       std::map<std::string, std::string>{{"lossless_priorities", "none"},
                                          {"dscp_map", "none"},
                                          {"traffic_class", "106"},
                                          {"pcie_read_request", "512"},
                                          {"memlock", "65536"},
                                          {"neighbour_table", "4"}}) {
    Rail rail(8);
    rail.set(5, name, value);
    EXPECT_THAT(rail.blamed(), ElementsAre("node5")) << name;
  }
}

TEST(Drift, AnyOtherDifferenceIsANote) {
  for (const auto& [name, value] :
       std::map<std::string, std::string>{{"driver", "25.01"},
                                          {"arp", "arp_ignore=1"},
                                          {"memlock", "68719476736"},
                                          {"neighbour_table", "512"},
                                          {"pcie_read_request", "8192"}}) {
    Rail rail(8);
    rail.set(5, name, value);
    EXPECT_THAT(rail.blamed(), IsEmpty()) << name;
    EXPECT_THAT(rail.result.warnings, ElementsAre(HasSubstr("note: node5"))) << name;
  }
}

TEST(Drift, OfTwoHostsOnlyALowerValueIsBlamed) {
  Rail rail(2);
  rail.set(1, "lossless_priorities", "none");
  rail.change(0, [](host::PortFacts& odd) { odd.mtu_bytes = 1024; });
  EXPECT_THAT(rail.blamed(), ElementsAre("node0"));
}

}  // namespace
}  // namespace rdmascope::judge
