#include "ports/rails.h"

#include <gmock/gmock.h>

#include "agent/member.h"
#include "ports/simulated_cluster.h"

namespace rdmascope {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

TEST(Rails, SoundRailsWithSubnetsCostNoWait) {
  SimulatedCluster cluster(1250, 8, true);
  const Rails rails = cluster.discover();
  EXPECT_THAT(rails.rails, AllOf(SizeIs(8), Each(SizeIs(1250))));
  EXPECT_TRUE(rails.is_sound());
  EXPECT_THAT(cluster.findings, IsEmpty());
  EXPECT_THAT(cluster.result.warnings, IsEmpty());
  EXPECT_EQ(cluster.waited, 0s);
}

TEST(Rails, WithoutSubnetsTheyCostOneShortWait) {
  SimulatedCluster cluster(64, 8, false);
  EXPECT_THAT(cluster.discover().rails, AllOf(SizeIs(8), Each(SizeIs(64))));
  EXPECT_THAT(cluster.findings, IsEmpty());
  EXPECT_EQ(cluster.waited, 300ms);
}

TEST(Rails, OneFabricIsOneRail) {
  SimulatedCluster cluster(5, 8, false);
  for (auto& ports : cluster.hosts) {
    for (auto& port : ports) port.plugged_into = "fat tree";
  }
  EXPECT_THAT(cluster.discover().rails, ElementsAre(SizeIs(40)));
}

TEST(Rails, ARoutedRailMayHaveASubnetForEachLeafOrPort) {
  for (const uint32_t hosts_of_a_subnet : {1U, 4U}) {
    SimulatedCluster cluster(256, 8, true);
    cluster.is_routed = true;
    for (uint32_t host = 0; host < 256; ++host) {
      for (auto& port : cluster.hosts[host])
        port.subnet += std::to_string(host / hosts_of_a_subnet);
    }
    EXPECT_THAT(cluster.discover().rails, AllOf(SizeIs(8), Each(SizeIs(256))));
    EXPECT_THAT(cluster.findings, IsEmpty());
  }
}

TEST(Rails, EachCableOfASwitchlessRingIsOne) {
  for (const bool has_subnets : {false, true}) {
    for (const uint32_t hosts : {3U, 4U, 5U}) {
      SimulatedCluster cluster(hosts, 2, false);
      for (uint32_t host = 0; host < hosts; ++host) {
        // The second port of each host leads to the first of the next.
        for (auto* port :
             {&cluster.hosts[host].back(), &cluster.hosts[(host + 1) % hosts].front()}) {
          port->plugged_into = "cable " + std::to_string(host);
          if (has_subnets) port->subnet = port->plugged_into;
        }
      }
      const Rails rails = cluster.discover();
      EXPECT_THAT(rails.rails, AllOf(SizeIs(hosts), Each(SizeIs(2))));
      EXPECT_TRUE(rails.is_sound());
      EXPECT_THAT(cluster.findings, IsEmpty());
    }
  }
}

TEST(Rails, SwappedCablesNameTheirHostsAlone) {
  for (const bool has_subnets : {false, true}) {
    SimulatedCluster cluster(16, 8, has_subnets);
    for (const uint32_t host : {3U, 4U})
      std::swap(cluster.hosts[host][1].plugged_into, cluster.hosts[host][6].plugged_into);
    const Rails rails = cluster.discover();
    EXPECT_THAT(
        cluster.findings,
        ElementsAre(AllOf(HasSubstr("node3 is miscabled"),
                          testing::ContainsRegex(
                              "its mlx5_1:1 reaches node[0-9]+/mlx5_6:1 and not node0/mlx5_1:1")),
                    HasSubstr("node4 is miscabled")));
    EXPECT_TRUE(rails.is_sound());
  }
}

TEST(Rails, ADeadPortStaysOnItsRailAndIsCutOff) {
  for (const bool has_subnets : {false, true}) {
    SimulatedCluster cluster(16, 2, has_subnets);
    for (const uint32_t host : {0U, 5U, 6U, 11U, 12U}) cluster.hosts[host][1].plugged_into = "";
    const Rails rails = cluster.discover();
    EXPECT_THAT(rails.rails, AllOf(SizeIs(2), Each(SizeIs(16))));
    EXPECT_TRUE(rails.is_cut({11, 3}) && rails.is_cut({1, 11}));
    EXPECT_FALSE(rails.is_cut({3, 15}) || rails.is_cut({3, 31}) || rails.is_cut({10, 0}));
    EXPECT_THAT(cluster.findings, IsEmpty());
  }
}

TEST(Rails, ADeadFabricTakesThreeRoundsWhateverItsSize) {
  SimulatedCluster cluster(2000, 1, false);
  for (auto& ports : cluster.hosts) ports[0].plugged_into = "";
  const Rails rails = cluster.discover();
  EXPECT_THAT(rails.rails, ElementsAre(SizeIs(2000)));
  EXPECT_TRUE(rails.is_cut({7, 1999}));
  EXPECT_EQ(cluster.probe_rounds, 3U);
}

TEST(Rails, HalvesThatAreSoundInThemselvesAreNoSoundCluster) {
  SimulatedCluster cluster(4, 1, false);
  for (const uint32_t host : {2U, 3U}) cluster.hosts[host][0].plugged_into = "another leaf";
  cluster.discover();
  EXPECT_THAT(cluster.findings, ElementsAre(HasSubstr("no rail connects node2, node3 to node0")));
}

TEST(Rails, APortOfItsOwnIsOnlyWarnedOf) {
  SimulatedCluster cluster(4, 2, true);
  cluster.hosts[2].push_back({"storage", "another switch", "192.0.2.0/24"});
  EXPECT_THAT(cluster.discover().rails, SizeIs(2));
  EXPECT_THAT(cluster.findings, IsEmpty());
  EXPECT_THAT(cluster.result.warnings, ElementsAre(HasSubstr("node2/storage")));
}

TEST(Rails, PortsThatAreDownSlowerOrMissingAreNamed) {
  SimulatedCluster cluster(6, 4, false);
  for (uint32_t host = 0; host < 6; ++host) cluster.down[host] = {{"never_cabled:1"}};
  cluster.hosts[1].pop_back();
  cluster.down[1].push_back({"mlx5_3:1"});
  cluster.hosts[2][0].line_rate = 100e9;
  cluster.hosts[4].pop_back();
  cluster.discover();
  EXPECT_THAT(
      cluster.findings,
      ElementsAre(
          HasSubstr("node1/mlx5_3:1 is down"),
          "node4 brings 3 ports, and most hosts of its kind 4; it lacks mlx5_3:1",
          HasSubstr(
              "node2/mlx5_0:1 is slow: its link runs at 100 Gb/s, and others of its rail at 400")));
}

TEST(Rails, ARailThatIsDownEverywhereIsNamedAsOne) {
  for (const bool is_routed : {false, true}) {
    SimulatedCluster cluster(3, 2, true);
    for (uint32_t host = 0; host < 3; ++host)
      cluster.down[host] = {{"dark:1", true, fmt::format("10.9.{}.0/24", is_routed ? host : 0)}};
    cluster.discover();
    EXPECT_THAT(cluster.findings,
                ElementsAre("the rail dark:1 is down: node0/dark:1, node1/dark:1, node2/dark:1"));
    EXPECT_THAT(cluster.remedy, testing::EndsWith("--device ^dark:1"));
  }
}

TEST(Rails, APortWithoutItsAddressIsNamedWhateverThePortsAreCalled) {
  for (const auto& [subnet, finding] :
       {std::pair{"none", "has no address"}, {"10.11.0.0/16", "reaches no other port"}}) {
    for (const bool names_differ : {false, true}) {
      SimulatedCluster cluster(4, 2, true);
      for (uint32_t host = 0; host < 4; ++host) {
        cluster.hosts[host].push_back({"unused", "", "none"});
        if (names_differ) cluster.hosts[host][1].device += std::to_string(host);
      }
      cluster.hosts[2][1].subnet = subnet;
      cluster.discover();
      EXPECT_THAT(cluster.findings,
                  ElementsAre(AllOf(HasSubstr("node2"), HasSubstr("mlx5_1"),
                                    testing::AnyOf(HasSubstr(finding), HasSubstr("miscabled")))));
    }
  }
}

TEST(Rails, HostsOfAnotherKindMayHaveFewerPorts) {
  SimulatedCluster cluster(8, 4, true);
  for (const uint32_t host : {5U, 6U, 7U}) {
    cluster.names[host] = "storage";
    cluster.hosts[host].resize(host == 7 ? 1 : 2);
    cluster.down[host] = {{"mlx5_3:1"}};
  }
  cluster.discover();
  EXPECT_THAT(cluster.findings,
              ElementsAre(HasSubstr("storage7 brings 1 port, and most hosts of its kind 2")));
}

TEST(Rails, ARecheckFindsAllThatHaveDiedSince) {
  SimulatedCluster cluster(12, 1, true);
  Rails rails = cluster.discover();
  for (const uint32_t host : {4U, 9U}) cluster.hosts[host][0].plugged_into = "";
  cluster.recheck(rails, {{4, 7}});
  EXPECT_TRUE(rails.is_cut({0, 4}) && rails.is_cut({9, 1}));
  EXPECT_FALSE(rails.is_cut({7, 0}) || rails.is_cut({3, 5}));
}

PortOffer offer_at(const std::string& device, const std::string& address, double line_rate) {
  const auto parsed = host::Address::parse(address);
  const bool has_subnet = parsed && !parsed->is_link_local();
  return {.port = device,
          .line_rate = line_rate,
          .address = parsed,
          .subnet = has_subnet ? address.substr(0, address.size() - 1) : ""};
}

/// Three hosts that reach the root from 192.0.2.N, but the first, which is the root's own.
std::vector<std::string> chosen_on_first_host(
    const std::function<PortOffers(std::string)>& offers_of, bool are_named = false) {
  std::array<Survey, 3> members;
  for (size_t host = 0; host < 3; ++host) {
    const std::string number = members[host].machine = std::to_string(host + 1);
    members[host].control_address =
        host::Address::parse(host == 0 ? "127.0.0.1" : "192.0.2." + number);
    members[host].offers = offers_of(number);
  }
  choose_offers(std::array{members.data(), &members[1], &members[2]}, are_named);
  std::vector<std::string> chosen;
  for (const PortOffer& offer : members[0].offers)
    chosen.push_back(offer.device() + " " + offer.dialled_at());
  return chosen;
}

TEST(OfferChoice, AManagementPortStaysOutBesideFasterOnes) {
  const auto beside = [](double rail_rate) {
    return [=](const std::string& host) {
      return std::vector{offer_at("rail", "198.51.100." + host, rail_rate),
                         offer_at("idle", "fe80::" + host, 1e9),
                         offer_at("management", "192.0.2." + host, 25e9)};
    };
  };
  EXPECT_THAT(chosen_on_first_host(beside(400e9)), ElementsAre("rail 198.51.100.1"));
  EXPECT_THAT(chosen_on_first_host(beside(25e9)), SizeIs(2));
  EXPECT_THAT(chosen_on_first_host(beside(400e9), true), SizeIs(3));
}

TEST(OfferChoice, APortTakesTheAddressThatTheOthersGoWith) {
  EXPECT_THAT(chosen_on_first_host([](const std::string& host) {
                return std::vector{offer_at("port", "fe80::" + host, 1),
                                   offer_at("port", "10.0." + host + ".1", 1),
                                   offer_at("port", "198.51.100." + host, 1)};
              }),
              ElementsAre("port 198.51.100.1"));
}

TEST(MemberPorts, TooFewCpusAreWarnedOf) {
  EXPECT_THAT(agent::too_few_cpus_warning(1, 8), HasSubstr("srun --cpus-per-task 8"));
  EXPECT_EQ(agent::too_few_cpus_warning(8, 8), "");
}

}  // namespace
}  // namespace rdmascope
