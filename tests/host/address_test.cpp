#include "host/address.h"

#include <gtest/gtest.h>

#include "host/cpus.h"

namespace rdmascope::host {
namespace {

TEST(Peer, EveryForm) {
  EXPECT_EQ(parse_peer("node7", 7480).text(), "node7:7480");
  EXPECT_EQ(parse_peer("192.0.2.1:80", 7480).text(), "192.0.2.1:80");
  EXPECT_EQ(parse_peer("2001:db8::1", 7480).text(), "[2001:db8::1]:7480");
  EXPECT_EQ(parse_peer("[2001:db8::1]:80", 7480).text(), "[2001:db8::1]:80");
  EXPECT_EQ(parse_peer("[::1]", 7480).host, "::1");
}

TEST(Peer, MalformedOnesAreRefused) {
  for (const char* text : {"", ":80", "a:", "a:0", "a:65536", "a:x", "[::1", "[::1]80", "a b"}) {
    EXPECT_THROW(parse_peer(text, 7480), Error) << text;
  }
}

TEST(Address, AMappedOneIsIpv4) {
  EXPECT_EQ(Address::parse("::ffff:192.0.2.1").value().with_port(7).text(), "192.0.2.1:7");
}

TEST(CpuList, RangesKeepTheirOrder) {
  EXPECT_EQ(parse_cpu_list("4-6, 0"), (CpuList{4, 5, 6, 0}));
  for (const char* text : {"", "3-1", "1-2-3", "x", "99999"})
    EXPECT_FALSE(parse_cpu_list(text)) << text;
}

}  // namespace
}  // namespace rdmascope::host
