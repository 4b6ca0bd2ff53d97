#include "agent/allow_list.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "host/host_list.h"

namespace rdmascope::agent {

namespace {

Error bad_allowance(const std::string& entry, std::string_view problem) {
  return usage_error(fmt::format("--allow-mesh cannot hold '{}': {}", printable(entry), problem),
                     "give subnets, addresses or names, such as 192.0.2.0/24,node[01-16]; or any");
}

}  // namespace

AllowList::AllowList(const std::string& list, const Interrupt& interrupt) : text_(list) {
  if (list == "any") {
    subnets_ = {{AF_INET, {}, 0}, {AF_INET6, {}, 0}};
    return;
  }
  for (const std::string& entry : host::expand_hosts(list)) add(entry, Stop(interrupt));
}

AllowList::Subnet AllowList::subnet_of(const host::Address& address) {
  Subnet subnet{address.family(), {}, address.family() == AF_INET ? 32U : 128U};
  const std::string text = address.host();
  inet_pton(subnet.family, text.substr(0, text.find('%')).c_str(), subnet.bytes.data());
  return subnet;
}

void AllowList::add(const std::string& entry, const Stop& stop) {
  const size_t slash = entry.find('/');
  if (const auto address = host::Address::parse(entry.substr(0, slash))) {
    Subnet subnet = subnet_of(*address);
    const auto bits =
        slash == std::string::npos ? subnet.bits : parse_count(entry.substr(slash + 1));
    if (!bits || *bits > subnet.bits) throw bad_allowance(entry, "its prefix length is wrong");
    subnet.bits = *bits;
    subnets_.push_back(subnet);
    return;
  }
  try {
    for (const host::Address& address : host::resolve({entry, 1}, Deadline::after(10s), stop)) {
      subnets_.push_back(subnet_of(address));
    }
  } catch (const Error& error) {
    if (error.fault().kind == FaultKind::interrupted) throw;
    throw bad_allowance(entry, "it is no subnet and no known host");
  }
}

bool AllowList::allows(const host::Address& address) const {
  const Subnet own = subnet_of(address);
  return std::ranges::any_of(subnets_, [&](const Subnet& subnet) {
    if (subnet.family != own.family) return false;
    for (size_t bit = 0; bit < subnet.bits; ++bit) {
      if (((subnet.bytes[bit / 8] ^ own.bytes[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
    }
    return true;
  });
}

std::string AllowList::describe() const {
  if (empty()) return "no mesh is allowed";
  return "a mesh may reach " + (text_ == "any" ? "any host" : text_);
}

}  // namespace rdmascope::agent
