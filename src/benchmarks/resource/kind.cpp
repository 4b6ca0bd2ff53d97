#include "benchmarks/resource/kind.h"

#include <array>

namespace rdmascope::benchmarks::resource {
namespace {

constexpr std::array kKinds{&kDeviceContext,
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
                            &kNoop};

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

const Kind& kind_of(const Options& options) {
  const auto index = static_cast<size_t>(options.kind);
  if (index == 0) throw usage_error("'all' is not one kind", "name a kind");
  const Kind* kind = kKinds.at(index - 1);
  return kind == &kCompletionQueue && options.devx ? kDevxCompletionQueue : *kind;
}

}  // namespace rdmascope::benchmarks::resource
