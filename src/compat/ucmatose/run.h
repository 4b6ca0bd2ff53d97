#pragma once

#include "cm/link.h"
#include "compat/common.h"

namespace rdmascope::compat::ucmatose {

/// One end of a ucmatose run: the server sends, the client answers, and the server disconnects.
struct Settings : SharedFlags {
  uint32_t connections = 1;
  /// Each way, on each connection.
  uint32_t messages = 10;
  uint32_t size = 100;
  bool migrate = false;
  /// `server` and `bind` are GIDs.
  bool by_gid = false;
  cm::LinkSettings link;
};

/// Adds a result of `check` to `document`, and does not throw. It prints the original's lines,
/// which scripts wait for and search for.
void run_end(const Settings& settings, const Interrupt& interrupt, result::Document& document);

}  // namespace rdmascope::compat::ucmatose
