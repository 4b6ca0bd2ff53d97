#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "ports/played_hosts.h"

namespace rdmascope::played {
namespace {

PortOffers some_ports(int host) {
  PortOffers ports;
  for (int port = *rc::gen::inRange(1, 10); port > 0; --port) {
    const std::string name = fmt::format("mlx5_{}:1", port);
    const double rate = *rc::gen::element(0, 25, 100, 400);
    const auto key = [] { return *rc::gen::element<uint16_t>(0, 0x7fff, 0xffff, 0x0001, 0x8001); };
    // One address in four is the same on both hosts.
    const int last_byte = *rc::gen::element(host, host, host, 9);
    ports.push_back(
        *rc::gen::arbitrary<bool>()
            ? roce(name, fmt::format("10.0.{}.{}", port, last_byte), rate)
            : infiniband(name, static_cast<uint16_t>(16 * host + port), rate, {key(), key()}));
  }
  return ports;
}

bool has_address_of(const PortOffers& ports, const PortOffer& port) {
  return std::ranges::count(ports, port.title(), &PortOffer::title) > 0;
}

bool might_talk(const Hosts& hosts, const PortOffer& from, const PortOffer& to) {
  if (from.fabric != to.fabric) return false;
  if (from.address)
    return !has_address_of(hosts.server_ports, from) && !has_address_of(hosts.client_ports, to);
  for (const uint16_t one : from.partition_keys) {
    for (const uint16_t other : to.partition_keys) {
      if ((one & 0x7fff) != 0 && ((one ^ other) & 0x7fff) == 0 && (one | other) > 0x7fff)
        return true;
    }
  }
  return false;
}

RC_GTEST_PROP(PortRanking, HasEveryPairThatMightTalkAndTheFastestFirst, ()) {
  Hosts hosts;
  const PortOffers& own = hosts.client_ports = some_ports(1);
  const PortOffers& peer = hosts.server_ports = some_ports(2);
  const auto ranked =
      rank_pairs(own, peer,
                 {.control_source = own[*rc::gen::inRange<size_t>(0, own.size())].address,
                  .control_target = peer[*rc::gen::inRange<size_t>(0, peer.size())].address,
                  .reach_of = hosts.client.reach_of});
  size_t expected = 0;
  for (const PortOffer& from : own) {
    for (const PortOffer& to : peer) expected += might_talk(hosts, from, to) ? 1U : 0U;
  }
  RC_ASSERT(ranked.size() == expected);
  double last_rate = 1e15;
  for (const PortCandidate& pair : ranked) {
    RC_ASSERT(might_talk(hosts, own[pair.own], peer[pair.peer]));
    const double rate = std::min(own[pair.own].line_rate, peer[pair.peer].line_rate);
    RC_ASSERT(rate <= std::exchange(last_rate, rate));
  }
}

TEST(PortRanking, PartitionsGoByValue) {
  const PortOffers own{infiniband("a:1", 1, 100, {0x7fff, 0x0002, 0x8001})};
  const PortOffers peer{infiniband("a:1", 2, 100, {0x0001, 0x7fff, 0x8002})};
  EXPECT_EQ(rank_pairs(own, peer, {}).at(0).partition, 1);
  EXPECT_EQ(rank_pairs(own, peer, {.partition_index = 1}).at(0).partition, 2);
  EXPECT_TRUE(rank_pairs(own, peer, {.partition_index = 0}).empty());  // two limited members
  EXPECT_EQ((verbs::Port{.partition_keys = {0x7fff, 0x0001, 0x8001}}.index_of_partition(1)), 2);
}

TEST(PortRanking, InfiniBandGoesByGidUnlessBothHaveIpoib) {
  Hosts hosts;
  hosts.add(infiniband("a:1", 1, 100), infiniband("a:1", 2, 100), 1);
  hosts.client_ports[0].address = address("10.0.0.1");
  EXPECT_FALSE(hosts.choose().first.own.value().address);
  hosts.server_ports[0].address = address("10.0.0.2");
  EXPECT_TRUE(hosts.choose().second.own.value().address);
}

TEST(PortRanking, AnAdapterComesBeforeSoftware) {
  PortOffers ports{roce("rxe0:1", "10.0.0.1", 100), roce("mlx5_0:1", "10.0.1.1", 25)};
  ports[0].is_software = true;
  const PortCandidate best = rank_pairs(ports, ports, {.is_one_host = true}).at(0);
  EXPECT_TRUE(best.own == 1 && best.peer == 1 && best.is_certain);
}

}  // namespace
}  // namespace rdmascope::played
