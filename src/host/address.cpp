#include "host/address.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <net/if.h>
#include <netdb.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <charconv>
#include <cstring>
#include <future>
#include <thread>

#include "base/text.h"

namespace rdmascope::host {
namespace {

constexpr std::string_view kGidPrefix = "gid:";

struct LookUp {
  int status = 0;
  std::vector<Address> addresses;
};

LookUp look_up(const std::string& name, int flags) {
  const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  LookUp found{.status = getaddrinfo(name.c_str(), nullptr, &hints, &first)};
  const Handle<addrinfo, freeaddrinfo> list(first);
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    if (const auto address = Address::from(*entry->ai_addr)) found.addresses.push_back(*address);
  }
  return found;
}

// getaddrinfo has no deadline, so it gets a thread that can be left behind.
LookUp look_up_until(const std::string& name, Deadline deadline, const Stop& stop) {
  std::packaged_task<LookUp()> task([name] { return look_up(name, 0); });
  auto answer = task.get_future();
  std::thread(std::move(task)).detach();
  while (answer.wait_for(50ms) != std::future_status::ready) {
    stop.check();
    if (deadline.expired()) return {.status = EAI_AGAIN};
  }
  return answer.get();
}

template <auto Query>
std::optional<Address> end_of(int socket) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  return Query(socket, address, &size) == 0 ? Address::from(*address) : std::nullopt;
}

}  // namespace

std::optional<Address> Address::from(const sockaddr& address) {
  if (address.sa_family != AF_INET && address.sa_family != AF_INET6 && address.sa_family != AF_IB)
    return {};
  Address copy = any(address.sa_family);
  std::memcpy(&copy.gid_, &address, copy.size());
  if (copy.family() == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&copy.address_.sin6_addr)) {
    const sockaddr_in ipv4{
        AF_INET, copy.address_.sin6_port, {copy.address_.sin6_addr.s6_addr32[3]}};
    copy.address_ = {};
    std::memcpy(&copy.address_, &ipv4, sizeof ipv4);
  }
  return copy;
}

std::optional<Address> Address::parse(const std::string& text) {
  if (text.starts_with(kGidPrefix))
    return parse_gid(std::string_view(text).substr(kGidPrefix.size()));
  const LookUp found = look_up(text, AI_NUMERICHOST);
  if (found.addresses.empty()) return {};
  return found.addresses.front();
}

std::optional<Address> Address::parse_gid(std::string_view text) {
  const size_t at = text.find('@');
  std::array<uint8_t, 16> gid{};
  if (inet_pton(AF_INET6, std::string(text.substr(0, at)).c_str(), gid.data()) != 1) return {};
  if (at == std::string_view::npos) return of_gid(gid);
  const auto key = parse_plain<uint16_t>(text.substr(at + 1), 16);
  return key ? std::optional(of_gid(gid, *key)) : std::nullopt;
}

Address Address::of_gid(std::span<const uint8_t, 16> gid, uint16_t partition_key) {
  Address address;
  address.gid_.sib_family = AF_IB;
  address.gid_.sib_pkey = htons(partition_key);
  std::memcpy(&address.gid_.sib_addr, gid.data(), gid.size());
  return address.with_service(RDMA_PS_TCP, 0);
}

Address Address::any(int family) {
  if (family == AF_IB) return of_gid(std::array<uint8_t, 16>{});
  Address address;
  address.address_.sin6_family = static_cast<sa_family_t>(family);
  return address;
}

std::optional<Address> Address::local_end(int socket) { return end_of<getsockname>(socket); }
std::optional<Address> Address::remote_end(int socket) { return end_of<getpeername>(socket); }

socklen_t Address::size() const {
  if (is_gid()) return sizeof(sockaddr_ib);
  return family() == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

uint16_t Address::port() const {
  return is_gid() ? static_cast<uint16_t>(be64toh(gid_.sib_sid)) : ntohs(address_.sin6_port);
}

// The kernel chooses the bits that the mask leaves out.
Address Address::with_service(uint16_t port_space, uint16_t port) const {
  Address copy = *this;
  copy.gid_.sib_sid = htobe64(uint64_t{port_space} << 16 | port);
  copy.gid_.sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK | (port == 0 ? 0 : RDMA_IB_IP_PORT_MASK));
  return copy;
}

Address Address::in_port_space(uint16_t port_space) const {
  return is_gid() ? with_service(port_space, port()) : *this;
}

Address Address::with_port(uint16_t port) const {
  if (is_gid()) return with_service(static_cast<uint16_t>(be64toh(gid_.sib_sid) >> 16), port);
  Address copy = *this;
  copy.address_.sin6_port = htons(port);
  return copy;
}

Address Address::on_interface(const std::string& interface) const {
  Address copy = *this;
  // Asked for a name that it does not know, the kernel runs modprobe.
  if (is_link_local() && !interface.empty())
    copy.address_.sin6_scope_id = if_nametoindex(interface.c_str());
  return copy;
}

in_addr Address::ipv4() const {
  sockaddr_in address{};
  std::memcpy(&address, &address_, sizeof address);
  return address.sin_addr;
}

bool Address::is_loopback() const {
  if (is_gid()) return ib_addr_loopback(&gid_.sib_addr) != 0;
  if (family() == AF_INET) return ntohl(ipv4().s_addr) >> 24 == IN_LOOPBACKNET;
  return IN6_IS_ADDR_LOOPBACK(&address_.sin6_addr);
}

bool Address::same_host(const Address& other) const {
  if (family() != other.family()) return false;
  if (is_gid()) return ib_addr_cmp(&gid_.sib_addr, &other.gid_.sib_addr) == 0;
  if (family() == AF_INET) return ipv4().s_addr == other.ipv4().s_addr;
  return IN6_ARE_ADDR_EQUAL(&address_.sin6_addr, &other.address_.sin6_addr);
}

std::string Address::host() const {
  std::array<char, INET6_ADDRSTRLEN> name{};
  if (is_gid()) {
    inet_ntop(AF_INET6, &gid_.sib_addr, name.data(), name.size());
    const uint16_t key = ntohs(gid_.sib_pkey);
    return fmt::format("{}{}{}", kGidPrefix, name.data(),
                       key == kDefaultPartitionKey ? "" : fmt::format("@{:04x}", key));
  }
  Address unscoped = *this;  // a scope means nothing on another host
  unscoped.address_.sin6_scope_id = 0;
  getnameinfo(unscoped.get(), size(), name.data(), name.size(), nullptr, 0, NI_NUMERICHOST);
  return name.data();
}

std::string Address::text() const { return HostAndPort{host(), port()}.text(); }

std::string HostAndPort::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

HostAndPort parse_peer(std::string_view text, uint16_t default_port) {
  const auto malformed = [&] {
    return usage_error(fmt::format("'{}' is not a peer", text),
                       "give a name or an address, with an optional port from 1 to 65535: node7, "
                       "192.0.2.1:7480, [2001:db8::1]:7480");
  };
  std::string_view name = trim(text);
  std::string_view after_name;
  if (name.starts_with('[')) {
    const size_t bracket = name.find(']');
    if (bracket == std::string_view::npos) throw malformed();
    after_name = name.substr(bracket + 1);
    name = name.substr(1, bracket - 1);
  } else if (const size_t colon = name.find(':');
             colon != std::string_view::npos && colon == name.rfind(':')) {
    after_name = name.substr(colon);
    name = name.substr(0, colon);
  }
  if (name.empty() || name.find_first_of(" \t/[]") != std::string_view::npos) throw malformed();
  if (after_name.empty()) return {std::string(name), default_port};
  const auto port = parse_plain<uint16_t>(after_name.substr(1));
  if (after_name[0] != ':' || after_name.size() > 6 || !port || *port == 0) throw malformed();
  return {std::string(name), *port};
}

std::vector<Address> resolve(const HostAndPort& name, Deadline deadline, const Stop& stop) {
  LookUp found = look_up(name.host, AI_NUMERICHOST);
  if (found.addresses.empty()) found = look_up_until(name.host, deadline, stop);
  if (found.addresses.empty()) {
    throw Error({.message = "could not find the address of " + name.host,
                 .call = "getaddrinfo",
                 .status = gai_strerror(found.status),
                 .cause = "neither /etc/hosts nor a name server gave an address for that name",
                 .remedy = "check the spelling, or give the address itself"});
  }
  for (Address& address : found.addresses) address = address.with_port(name.port);
  return found.addresses;
}

}  // namespace rdmascope::host
