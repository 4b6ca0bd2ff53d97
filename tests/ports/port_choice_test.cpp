

#include <gmock/gmock.h>

#include "ports/played_hosts.h"

namespace rdmascope::played {
namespace {

using testing::HasSubstr;

/// A management port that speaks RoCE and carries the control connection, and eight rails. With
/// `shift`, the server's port K + shift is on rail K.
void add_gpu_nodes(Hosts& hosts, int shift = 0) {
  hosts.add(roce("mgmt:1", "192.0.2.1", 25), roce("mgmt:1", "192.0.2.2", 25), -1);
  hosts.connect("192.0.2.1", "192.0.2.2");
  for (int rail = 0; rail < 8; ++rail) {
    hosts.add(infiniband(fmt::format("mlx5_{}:1", rail), static_cast<uint16_t>(10 + rail), 400),
              infiniband(fmt::format("mlx5_{}:1", (rail + shift) % 8),
                         static_cast<uint16_t>(20 + rail), 400),
              rail);
  }
}

std::string pair_of(const ChosenPorts& chosen) {
  return chosen.own && chosen.peer ? chosen.own->title() + " " + chosen.peer->title() : "none";
}

TEST(PortChoice, TakesAFastRailAndNotTheManagementPort) {
  Hosts hosts;
  add_gpu_nodes(hosts);
  const auto [client, server] = hosts.choose();
  EXPECT_THAT(pair_of(client), testing::MatchesRegex("mlx5_.:1 .LID 1.. mlx5_.:1 .LID 2.."));
  EXPECT_TRUE(server.is_proven);
  EXPECT_EQ(client.others.size(), 8U);
  EXPECT_FALSE(client.fault || client.is_loopback);
}

TEST(PortChoice, FindsTheRailWhateverThePortsAreCalled) {
  Hosts hosts;
  add_gpu_nodes(hosts, 3);
  const auto [client, server] = hosts.choose();
  ASSERT_TRUE(client.own && server.own && server.is_proven);
  EXPECT_EQ(client.own->lid + 10, server.own->lid);
}

TEST(PortChoice, ASweepProbesOnce) {
  Hosts hosts;
  add_gpu_nodes(hosts);
  const std::string first = pair_of(hosts.choose().first);
  hosts.cables.opened.clear();
  const auto [client, server] = hosts.choose();
  EXPECT_EQ(pair_of(client), first);
  EXPECT_TRUE(server.is_proven);
  EXPECT_THAT(hosts.cables.opened, testing::IsEmpty());
}

TEST(PortChoice, TheControlConnectionsOwnPairNeedsNoProbe) {
  Hosts hosts;
  for (const char* rail : {"1", "2", "3"}) {
    const std::string port = fmt::format("mlx5_{}:1", rail);
    hosts.add(roce(port, fmt::format("10.0.{}.1", rail), 100),
              roce(port, fmt::format("10.0.{}.2", rail), 100), *rail);
  }
  hosts.connect("10.0.2.1", "10.0.2.2");
  // As --allow-mesh would; a socket pair has no caller's address.
  auto served = std::async(std::launch::async, [&] {
    return answer_port_choice(hosts.to_client, {}, hosts.server, nullptr, hosts.stop);
  });
  EXPECT_EQ(pair_of(choose_ports_with(hosts.to_server, hosts.client, hosts.parameters, hosts.stop)),
            "mlx5_2:1 (10.0.2.1) mlx5_2:1 (10.0.2.2)");
  served.get();
  EXPECT_THAT(hosts.cables.opened, testing::IsEmpty());
}

TEST(PortChoice, NeverFallsBackOnTheManagementPort) {
  Hosts hosts;
  add_gpu_nodes(hosts);
  for (size_t port = 1; port <= 8; ++port) hosts.cables.plug(hosts.server_ports[port], 99);
  hosts.parameters["timeout_ns"] = nanoseconds(100ms);
  EXPECT_THAT(
      hosts.choose().first.fault.value_or(Fault()).message,
      testing::ContainsRegex("mlx5_0:1 .LID 10. to mlx5_0:1 .LID 20.*--device mgmt:1 takes"));
}

TEST(PortChoice, NorWhereTheFastPortIsDown) {
  const auto fault_with = [](bool is_down_here, bool is_down_there, bool should_work) {
    Hosts hosts;
    hosts.add(roce("mgmt:1", "192.0.2.1", 25), roce("mgmt:1", "192.0.2.2", 25), 1);
    hosts.connect("192.0.2.1", "192.0.2.2");
    is_down_here ? hosts.down_on_client.push_back({"fast:1", should_work})
                 : hosts.client_ports.push_back(infiniband("fast:1", 1, 400));
    is_down_there ? hosts.down_on_server.push_back({"fast:1", should_work})
                  : hosts.server_ports.push_back(infiniband("fast:1", 2, 400));
    return hosts.choose().first.fault.value_or(Fault()).message;
  };
  EXPECT_EQ(fault_with(true, false, true), "fast:1 is down");
  EXPECT_EQ(fault_with(false, true, true), "the server's fast:1 is down");
  EXPECT_EQ(fault_with(true, true, true), "fast:1 is down");
  EXPECT_EQ(fault_with(true, true, false), "");
}

TEST(PortChoice, BehindNatTheDialledAddressProvesNothing) {
  Hosts hosts;
  hosts.add(roce("a:1", "10.0.0.1", 100), roce("a:1", "10.0.0.2", 100), 1);
  hosts.add(roce("b:1", "10.0.1.1", 100), roce("b:1", "10.0.1.2", 100), 2);
  hosts.cables.plug(hosts.server_ports[0], 3);  // another site's 10.0.0.0/24
  hosts.connect("10.0.0.1", "10.0.0.2");
  hosts.server.control_remote = address("203.0.113.9");
  EXPECT_EQ(pair_of(hosts.choose().first), "b:1 (10.0.1.1) b:1 (10.0.1.2)");
}

TEST(PortChoice, BehindAProxyTheDialledAddressStillChoosesAmongEquals) {
  Hosts hosts;
  hosts.add(roce("a:1", "10.0.0.1", 100), roce("a:1", "10.0.0.2", 100), 1);
  hosts.add(roce("b:1", "10.0.1.1", 100), roce("b:1", "10.0.1.2", 100), 2);
  hosts.connect("10.0.1.1", "10.0.1.2");
  hosts.server.control_remote = hosts.server.control_local = address("127.0.0.1");
  EXPECT_EQ(pair_of(hosts.choose().first), "b:1 (10.0.1.1) b:1 (10.0.1.2)");
}

TEST(PortChoice, AnAddressThatBothImagesHaveIsPassedOver) {
  Hosts hosts;
  hosts.add(roce("fast:1", "192.168.100.1", 400), roce("fast:1", "192.168.100.1", 400), 1);
  hosts.add(roce("slow:1", "10.0.0.1", 100), roce("slow:1", "10.0.0.2", 100), 2);
  const auto [client, server] = hosts.choose();
  EXPECT_EQ(pair_of(client), "slow:1 (10.0.0.1) slow:1 (10.0.0.2)");
  EXPECT_EQ(hosts.cables.sent_to.count("fast:1 (192.168.100.1)"), 0U);
}

TEST(PortChoice, WhenNothingAnswersItListsWhatWasTried) {
  Hosts hosts;
  hosts.add(roce("a:1", "10.0.0.1", 100), roce("b:1", "10.0.0.2", 100), 1);
  hosts.cables.plug(hosts.server_ports[0], 2);
  hosts.parameters["timeout_ns"] = nanoseconds(100ms);
  const auto [client, server] = hosts.choose();
  ASSERT_TRUE(client.fault);
  EXPECT_THAT(client.fault->message, HasSubstr("a:1 (10.0.0.1) to b:1 (10.0.0.2)"));
  EXPECT_EQ(client.fault->symptom, Symptom::no_answer);
  EXPECT_FALSE(server.is_proven);
}

TEST(PortChoice, AClientThatNamesAThirdHostGetsNothingSentThere) {
  for (const auto& [own, third, of_server] :
       {std::array{roce("a:1", "10.0.0.1", 1), roce("a:1", "10.0.0.3", 1),
                   roce("a:1", "10.0.0.2", 1)},
        std::array{infiniband("a:1", 1, 1), infiniband("a:1", 3, 1), infiniband("a:1", 2, 1)}}) {
    Hosts hosts;
    hosts.add(third, of_server, 1);
    hosts.cables.plug(own, 1);
    // It shows the right secret, from the port that it really has.
    hosts.client.open_socket = [&, &own = own](const PortOffer&, std::optional<uint16_t>) {
      return hosts.cables.open(own);
    };
    hosts.parameters["timeout_ns"] = nanoseconds(400ms);
    EXPECT_FALSE(hosts.choose().second.is_proven);
    EXPECT_GT(hosts.cables.sent_to.count(of_server.title()), 0U);
    EXPECT_EQ(hosts.cables.sent_to.count(third.title()), 0U);
  }
}

TEST(PortChoice, TheFirstSecretIsNoProof) {
  Hosts hosts;
  hosts.add(roce("a:1", "10.0.0.3", 1), roce("a:1", "10.0.0.2", 1), 1);
  auto served = hosts.serve();
  wire::Channel& server = hosts.to_server;
  server.send(ClientPorts{.offers = hosts.client_ports, .network = "server"});
  server.receive<ServerPorts>(hosts.stop);
  server.send(ProbePairs{{{PortCandidate(), 1}}});
  const std::string secret = server.receive<ProbeTargets>(hosts.stop).targets.at(0).second;
  server.send(PortChoice{.holds = true, .answer = secret});
  EXPECT_FALSE(served.get().is_proven);
}

PortPairs every_pair_of(Hosts& hosts) {
  hosts.parameters["timeout_ns"] = nanoseconds(2s);
  auto served = hosts.serve();
  return pair_ports_with(hosts.to_server, hosts.client, hosts.parameters, hosts.stop);
}

TEST(PortChoice, APortThatIsDownIsAFaultIfItOrItsTwinIsInUse) {
  Hosts hosts;
  hosts.add(infiniband("a:1", 1, 400), infiniband("a:1", 2, 400), 1);
  hosts.client_ports.push_back(roce("b:1", "10.0.0.1", 400));
  hosts.server_ports.push_back(roce("c:1", "10.9.9.2", 400));
  hosts.client_ports.push_back(roce("c:1", "10.0.1.1", 400));
  hosts.client_ports.push_back(roce("no_twin:1", "10.0.2.1", 400));
  hosts.down_on_server = {{"b:1"}, {"never_cabled:1"}};
  hosts.down_on_client = {{"d:1", true}, {"never_cabled:1"}};
  const PortPairs listed = every_pair_of(hosts);
  using testing::Pair;
  EXPECT_THAT(listed.faulty, testing::ElementsAre(Pair("b:1", "the server's b:1 is down"),
                                                  Pair("c:1", HasSubstr("c:1 (10.9.9.2)")),
                                                  Pair("d:1", "it is down")));
  EXPECT_THAT(listed.unused,
              testing::ElementsAre(testing::Key("never_cabled:1"), testing::Key("no_twin:1")));
}

TEST(PortChoice, PairsEveryRailAndNamesTheDeadPort) {
  Hosts hosts;
  add_gpu_nodes(hosts, 5);
  hosts.cables.plug(hosts.client_ports[3], 99);
  const PortPairs listed = every_pair_of(hosts);
  std::string pairs;
  for (const PortPair& pair : listed.pairs) {
    for (const std::string& port : {pair.device, pair.peer_device}) pairs += port[port.size() - 3];
    pairs += " ";
  }
  EXPECT_EQ(pairs, "05 16 30 41 52 63 74 tt ");
  ASSERT_EQ(listed.faulty.size(), 1U);
  EXPECT_EQ(listed.faulty.begin()->first, "mlx5_2:1");
}

}  // namespace
}  // namespace rdmascope::played
