#include "benchmarks/resource/kind.h"

#include <algorithm>
#include <array>

namespace rdmascope::benchmarks::resource {
namespace {

constexpr std::array kKinds{
    &kDeviceContext,
    &kProtectionDomain,
    &kMemoryRegion,
    &kReregistration,
    &kMemoryWindow,
    &kCompletionChannel,
    &kCompletionQueue,
    &kQueuePair,
    &kSharedReceiveQueue,
    &kAddressHandle,
    &kCmId,
    &kXrcDomain,
    &kWorkQueue,
    &kIndirectionTable,
    &kFlowRule,
    &kNoop,
};

}  // namespace

std::vector<std::string> kind_names() {
  std::vector<std::string> names{"all"};
  for (const Kind* kind : kKinds) names.emplace_back(kind->name);
  return names;
}

std::vector<std::string> names_in_all() {
  std::vector<std::string> names;
  for (const Kind* kind : kKinds) {
    if (kind->needs_device) names.emplace_back(kind->name);
  }
  return names;
}

const Kind* find_kind(std::string_view name) {
  const auto* found = std::ranges::find(kKinds, name, &Kind::name);
  return found != kKinds.end() && (*found)->needs_device ? *found : nullptr;
}

const Kind& kind_of(const Options& options) {
  if (options.kind == KindIndex::all) throw usage_error("'all' is not one kind", "name a kind");
  const Kind& kind = *kKinds.at(static_cast<size_t>(options.kind) - 1);
  return options.devx && kind.with_devx != nullptr ? *kind.with_devx : kind;
}

}  // namespace rdmascope::benchmarks::resource
