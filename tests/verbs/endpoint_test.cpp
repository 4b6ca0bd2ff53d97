#include "verbs/endpoint.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>

#include "ports/offer.h"

// Tables such as hardware has and Soft-RoCE has not: RoCE v1, holes, several ports, InfiniBand.
namespace rdmascope::verbs {
namespace {

Port active_port(const std::string& device, uint8_t link_layer) {
  return {.device = device, .attributes = {.state = IBV_PORT_ACTIVE, .link_layer = link_layer}};
}

Port roce_port(const std::string& device, const std::vector<std::string>& addresses) {
  Port port = active_port(device, IBV_LINK_LAYER_ETHERNET);
  uint32_t index = 0;
  for (const std::string& address : addresses) {
    for (const ibv_gid_type type : {IBV_GID_TYPE_ROCE_V1, IBV_GID_TYPE_ROCE_V2}) {
      Gid& gid = port.gids.emplace_back(Gid{.index = index++, .type = type});
      inet_pton(AF_INET6, address.c_str(), gid.value.raw);
    }
    port.addresses.push_back({"eth0", port.gids.back().address()});
    index += 2;
  }
  return port;
}

std::vector<Port> two_adapters() {
  return {roce_port("mlx5_0", {"fe80::1", "2001:db8::1", "::ffff:192.0.2.1"}),
          roce_port("mlx5_1", {"fe80::2", "::ffff:198.51.100.1"})};
}

TEST(Endpoint, PrefersRoceV2InTheFamilyAndNotLinkLocal) {
  EXPECT_EQ(choose_endpoint(two_adapters(), {}).gid.index, 9U);
  EXPECT_EQ(choose_endpoint(two_adapters(), {}, {}, AF_INET6).gid.index, 5U);
}

TEST(Endpoint, FollowsTheRouteToThePeer) {
  const Endpoint endpoint =
      choose_endpoint(two_adapters(), {}, host::Address::parse("198.51.100.1"));
  EXPECT_EQ(endpoint.port.device, "mlx5_1");
  EXPECT_EQ(endpoint.gid.index, 5U);
}

TEST(Endpoint, ANamedDeviceWinsOverTheRoute) {
  EXPECT_EQ(choose_endpoint(two_adapters(), {.device = "mlx5_1"}, host::Address::parse("192.0.2.1"))
                .cm_address()
                .host(),
            "198.51.100.1");
}

TEST(Endpoint, ContradictionsAreRefused) {
  EXPECT_THROW(choose_endpoint(two_adapters(), {.device = "mlx5_1", .bind = "192.0.2.1"}), Error);
  EXPECT_THROW(choose_endpoint(two_adapters(), {.gid_index = 5, .bind = "192.0.2.1"}), Error);
  EXPECT_THROW(choose_endpoint(two_adapters(), {.gid_index = 2}), Error);
  EXPECT_THROW(choose_endpoint(two_adapters(), {.device = "mlx5_0:2"}), Error);
}

TEST(Endpoint, APortThatIsDownIsPassedOver) {
  std::vector<Port> ports = two_adapters();
  ports[0].attributes.state = IBV_PORT_DOWN;
  EXPECT_EQ(choose_endpoint(ports, {}).port.device, "mlx5_1");
}

TEST(Endpoint, InfiniBandWithoutAnAddressGoesByGid) {
  Port port = active_port("mlx5_0", IBV_LINK_LAYER_INFINIBAND);
  port.gids.emplace_back();
  const Endpoint endpoint = choose_endpoint({port}, {}, host::Address::parse("203.0.113.9"));
  EXPECT_FALSE(endpoint.address);
  EXPECT_TRUE(endpoint.cm_address().is_gid());
}

}  // namespace
}  // namespace rdmascope::verbs
