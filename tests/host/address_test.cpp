#include "host/address.h"

#include <gtest/gtest.h>
#include <rdma/rdma_cma.h>

#include "flow/session.h"
#include "host/threads.h"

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

TEST(Address, AGidSurvivesAsText) {
  for (const char* text : {"gid:fe80::2:c903:0:1", "gid:fec0::1@8001", "gid:::ffff:192.0.2.1"}) {
    const Address address = Address::parse(text).value();
    EXPECT_EQ(address.family(), AF_IB);
    EXPECT_EQ(Address::from(*address.get()).value().host(), text);
  }
  for (const char* text :
       {"gid:", "gid:192.0.2.1", "gid:fe80::1@", "gid:fe80::1@10000", "gid:fe80::1@1x"})
    EXPECT_FALSE(Address::parse(text)) << text;
  EXPECT_FALSE(Address::parse("gid:fe80::1").value().same_host(Address::parse("fe80::1").value()));
  EXPECT_TRUE(Address::any(AF_IB).is_any());
}

TEST(Address, AGidsServiceIdHoldsThePortSpaceAndThePort) {
  const Address address =
      Address::parse("gid:fe80::1").value().with_port(7471).in_port_space(RDMA_PS_UDP);
  const auto& raw = *reinterpret_cast<const sockaddr_ib*>(address.get());
  EXPECT_EQ(address.port(), 7471);
  EXPECT_EQ(raw.sib_pkey, 0xffff);
  EXPECT_EQ(be64toh(raw.sib_sid), RDMA_IB_IP_PS_UDP + 7471);
  EXPECT_EQ(raw.sib_sid_mask, ~0ULL);
  const Address unbound = address.with_port(0);
  EXPECT_EQ(be64toh(reinterpret_cast<const sockaddr_ib*>(unbound.get())->sib_sid_mask),
            RDMA_IB_IP_PS_MASK);
}

TEST(CpuList, RangesKeepTheirOrder) {
  EXPECT_EQ(parse_cpu_list("4-6, 0"), (CpuList{4, 5, 6, 0}));
  for (const char* text : {"", "3-1", "1-2-3", "x", "99999"})
    EXPECT_FALSE(parse_cpu_list(text)) << text;
}

}  // namespace
}  // namespace rdmascope::host
