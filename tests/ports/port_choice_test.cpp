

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
  EXPECT_EQ(client.warning, "");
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

TEST(PortChoice, FallsBackOnTheManagementPortWithAWarning) {
  Hosts hosts;
  add_gpu_nodes(hosts);
  for (size_t port = 1; port <= 8; ++port) hosts.cables.plug(hosts.server_ports[port], 99);
  hosts.parameters["timeout_ns"] = nanoseconds(100ms);
  const ChosenPorts chosen = hosts.choose().first;
  EXPECT_EQ(pair_of(chosen), "mgmt:1 (192.0.2.1) mgmt:1 (192.0.2.2)");
  EXPECT_THAT(chosen.warning, HasSubstr("mlx5_0:1 (LID 10) to mlx5_0:1 (LID 20)"));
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

TEST(PortChoice, PairsEveryRailAndNamesTheDeadPort) {
  Hosts hosts;
  add_gpu_nodes(hosts, 5);
  hosts.cables.plug(hosts.client_ports[3], 99);
  hosts.parameters["timeout_ns"] = nanoseconds(2s);
  auto served = hosts.serve();
  const PortPairs listed =
      pair_ports_with(hosts.to_server, hosts.client, hosts.parameters, hosts.stop);
  served.get();
  std::string pairs;
  for (const PortPair& pair : listed.pairs) {
    for (const std::string& port : {pair.device, pair.peer_device}) pairs += port[port.size() - 3];
    pairs += " ";
  }
  EXPECT_EQ(pairs, "05 16 30 41 52 63 74 tt ");
  ASSERT_EQ(listed.unpaired.size(), 1U);
  EXPECT_EQ(listed.unpaired.begin()->first, "mlx5_2:1");
}

}  // namespace
}  // namespace rdmascope::played
