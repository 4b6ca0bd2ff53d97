#include "memory/place.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "host/pcie.h"
#include "memory/gpu.h"

namespace rdmascope::memory {

Place Place::parse(const std::string& text, std::string_view option) {
  if (text.empty() || text == "host") return {};
  const size_t colon = text.find(':');
  Place place{.kind = text.substr(0, colon)};
  if (colon != std::string::npos) {
    place.index = parse_plain<uint16_t>(text.substr(colon + 1));
    place.address = host::parse_pci_address(text.substr(colon + 1)).value_or("");
  }
  const bool is_known =
      std::ranges::any_of(kGpuDrivers, [&](const auto& one) { return one.first == place.kind; });
  if (is_known && (colon == std::string::npos || place.index || !place.address.empty()))
    return place;
  throw usage_error(
      fmt::format("{} cannot be '{:.60}'", option, text),
      "give host, cuda or rocm; or one GPU by its number or its PCI address, as in cuda:1");
}

}  // namespace rdmascope::memory
