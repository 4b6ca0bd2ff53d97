#pragma once

#include "verbs/port.h"

namespace rdmascope::verbs {

/// How NCCL chooses the GID of a RoCE port: by its index, as "3", or else the first of a family and
/// a RoCE version within a range, as "AF_INET,2,10.0.0.0/8". The range may be empty.
class GidRule {
 public:
  /// Throws a usage error.
  explicit GidRule(const std::string& text);

  /// Nothing for a port that is not RoCE. The port may lack that GID.
  std::optional<uint8_t> index_on(const Port& port) const;

 private:
  bool is_in_range(const host::Address& address) const;

  std::optional<uint8_t> index_;
  int family_ = AF_INET;
  ibv_gid_type type_ = IBV_GID_TYPE_ROCE_V2;
  std::optional<host::Address> prefix_;
  size_t prefix_bits_ = 0;
};

/// How many leading bits two addresses of one family have in common.
size_t common_bits(const host::Address& one, const host::Address& other);

}  // namespace rdmascope::verbs
