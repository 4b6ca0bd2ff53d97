#include "verbs/gid_rule.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>

namespace rdmascope::verbs {
namespace {

/// As on a ConnectX, each address has a GID of RoCE v1 and then one of v2.
Port port_with(std::initializer_list<const char*> addresses) {
  Port port{.attributes = {.link_layer = IBV_LINK_LAYER_ETHERNET}};
  for (const char* address : addresses) {
    for (const ibv_gid_type type : {IBV_GID_TYPE_ROCE_V1, IBV_GID_TYPE_ROCE_V2}) {
      Gid gid{.index = static_cast<uint32_t>(port.gids.size()), .type = type};
      inet_pton(AF_INET6, address, &gid.value);
      port.gids.push_back(gid);
    }
  }
  return port;
}

TEST(GidRule, ChoosesAsNcclDoes) {
  const Port port = port_with({"fe80::1", "::ffff:10.9.0.1", "::ffff:192.0.2.1", "2001:db8::1"});
  for (const auto& [rule, index] : {std::pair("AF_INET,2,", 3),
                                    {"AF_INET,1,", 2},
                                    {"AF_INET,2,192.0.2.0/24", 5},
                                    {"AF_INET6,2,", 7},
                                    {"AF_INET,2,172.16.0.0/12", 0},
                                    {"4", 4}})
    EXPECT_EQ(GidRule(rule).index_on(port), index) << rule;
}

TEST(GidRule, RefusesWhatNcclWouldNotRead) {
  for (const char* rule : {"three", "AF_INET,3,", "INET,2,", "AF_INET,2,10.0.0.0"})
    EXPECT_THROW(GidRule{rule}, Error) << rule;
}

}  // namespace
}  // namespace rdmascope::verbs
