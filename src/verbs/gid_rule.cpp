#include "verbs/gid_rule.h"

#include <bit>

#include "base/text.h"

namespace rdmascope::verbs {

size_t common_bits(const host::Address& one, const host::Address& other) {
  const std::span<const uint8_t> own = host::bytes_in(one.get(), one.family());
  const std::span<const uint8_t> others = host::bytes_in(other.get(), one.family());
  const auto [first, second] = std::ranges::mismatch(own, others);
  return 8 * static_cast<size_t>(first - own.begin()) +
         (first == own.end() ? 0 : std::countl_zero(static_cast<uint8_t>(*first ^ *second)));
}

GidRule::GidRule(const std::string& text) : index_(parse_plain<uint8_t>(text)) {
  if (index_) return;
  const std::vector<std::string> parts = split(text, ',');
  const std::vector<std::string> range = split(parts.back(), '/');
  prefix_ = host::Address::parse(range[0]);
  const auto bits = parse_plain<uint8_t>(range.back());
  if (parts.size() != 3 || (parts[0] != "AF_INET" && parts[0] != "AF_INET6") ||
      (parts[1] != "1" && parts[1] != "2") || (!parts[2].empty() && !(prefix_ && bits))) {
    throw usage_error("'" + text + "' is no rule for NCCL's choice of a GID",
                      "it takes an NCCL_IB_GID_INDEX, or else an NCCL_IB_ADDR_FAMILY, an "
                      "NCCL_IB_ROCE_VERSION_NUM and an NCCL_IB_ADDR_RANGE: AF_INET,2,10.0.0.0/8");
  }
  family_ = parts[0] == "AF_INET" ? AF_INET : AF_INET6;
  type_ = parts[1] == "1" ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
  prefix_bits_ = bits.value_or(0);
}

bool GidRule::is_in_range(const host::Address& address) const {
  return address.family() == family_ && !address.is_link_local() &&
         (!prefix_ || prefix_->family() != family_ ||
          common_bits(address, *prefix_) >= prefix_bits_);
}

std::optional<uint8_t> GidRule::index_on(const Port& port) const {
  if (!port.is_roce() || port.gids.empty()) return {};
  if (index_) return index_;
  // Where none fits, it stays at the first of the table.
  return std::ranges::max_element(
             port.gids, {},
             [&](const Gid& gid) {
               return is_in_range(gid.address()) ? 1 + (gid.type == type_ ? 1 : 0) : 0;
             })
      ->index;
}

}  // namespace rdmascope::verbs
