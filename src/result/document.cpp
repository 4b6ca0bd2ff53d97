#include "result/document.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "base/text.h"

namespace rdmascope::result {

void Document::record_host(const host::Facts& host) {
  for (host::Facts& known : hosts) {
    if (known.role != host.role || known.name != host.name) continue;
    if (!known.device) known = host;
    if (!known.device || !host.device || known.device->name == host.device->name) return;
  }
  hosts.push_back(host);
}

Document start_document(const std::vector<std::string>& command_line) {
  return {.tool = {"rdmascope", std::string(kVersion), command_line,
                   fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)))}};
}

}  // namespace rdmascope::result
