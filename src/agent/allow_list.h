#pragma once

#include "host/address.h"

namespace rdmascope::agent {

/// The hosts that a mesh may have a server reach. An empty list allows no mesh at all.
class AllowList {
 public:
  AllowList() = default;
  /// "192.0.2.0/24,2001:db8::/64,node[01-16]", or "any". Names are looked up now, once. Throws a
  /// usage error.
  AllowList(const std::string& list, const Interrupt& interrupt);

  bool empty() const { return subnets_.empty(); }
  bool allows(const host::Address& address) const;
  /// For the operator: "no mesh is allowed", "a mesh may reach 192.0.2.0/24".
  std::string describe() const;

 private:
  struct Subnet {
    int family;
    std::array<uint8_t, 16> bytes;
    size_t bits;
  };

  static Subnet subnet_of(const host::Address& address);
  void add(const std::string& entry, const Stop& stop);

  std::string text_;
  std::vector<Subnet> subnets_;
};

}  // namespace rdmascope::agent
