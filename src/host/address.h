#pragma once

#include <infiniband/ib.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/stop.h"

namespace rdmascope::host {

/// The default partition, as a full member.
constexpr uint16_t kDefaultPartitionKey = 0xffff;

/// An IPv4 or IPv6 address and a port. An IPv4-mapped IPv6 address becomes the IPv4 one.
/// For rdma_cm on InfiniBand without IPoIB it is a GID and a partition key, of the family AF_IB.
class Address {
 public:
  /// Nothing for another family.
  static std::optional<Address> from(const sockaddr& address);
  /// A numeric address without a port: "192.0.2.1", "fe80::1%eth0". Or what host() gives for a GID.
  static std::optional<Address> parse(const std::string& text);
  static Address of_gid(std::span<const uint8_t, 16> gid,
                        uint16_t partition_key = kDefaultPartitionKey);
  static Address any(int family);
  static std::optional<Address> local_end(int socket);
  static std::optional<Address> remote_end(int socket);

  int family() const { return address_.sin6_family; }
  bool is_gid() const { return family() == AF_IB; }
  uint16_t port() const;
  Address with_port(uint16_t port) const;
  /// A GID's service id names rdma_cm's port space too, at first RDMA_PS_TCP. Others stay as they
  /// are.
  Address in_port_space(uint16_t port_space) const;
  /// A link-local address as reached through `interface`; any other as it is.
  Address on_interface(const std::string& interface) const;
  bool is_loopback() const;
  bool is_link_local() const {
    return family() == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address_.sin6_addr);
  }
  bool is_any() const { return same_host(any(family())); }
  /// Whatever the ports.
  bool same_host(const Address& other) const;

  /// "2001:db8::1"; for a GID "gid:fe80::1", or outside the default partition "gid:fe80::1@8001".

  std::string host() const;
  /// "[2001:db8::1]:7480"
  std::string text() const;

  /// Not const, only because librdmacm's parameters are not; it never writes through them.
  sockaddr* get() const {
    return reinterpret_cast<sockaddr*>(const_cast<sockaddr_in6*>(&address_));
  }
  socklen_t size() const;

 private:
  Address() = default;
  static std::optional<Address> parse_gid(std::string_view text);
  in_addr ipv4() const;
  Address with_service(uint16_t port_space, uint16_t port) const;

  union {  // which all start with the family
    sockaddr_ib gid_{};
    sockaddr_in6 address_;  // or a sockaddr_in, which has its port in the same place
  };
};

/// As host() gives it, without the port. What is no address reads as none.
inline Json encode_own(const Address& address) { return address.host(); }
inline void decode_own(const Json& sent, std::optional<Address>& address) {
  address = Address::parse(decode<std::string>(sent));
}

struct HostAndPort {
  std::string host;
  uint16_t port = 0;
  FIELDS(host, port)

  std::string text() const;
};

/// "node7", "192.0.2.1:7480", "2001:db8::1" or "[2001:db8::1]:7480". Throws a usage error.
HostAndPort parse_peer(std::string_view text, uint16_t default_port);

/// At least one address. Throws when the name is unknown, or its look-up passes the deadline.
std::vector<Address> resolve(const HostAndPort& name, Deadline deadline, const Stop& stop);

}  // namespace rdmascope::host
