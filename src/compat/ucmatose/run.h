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
  cm::LinkSettings link;
};

enum class Stage { listening, connecting, exchanging, exchanged, migrating, disconnecting, ended };

/// Adds a result of `check` to `document`, and calls `on_stage` as each begins. It does not throw.
void run_end(const Settings& settings, const Interrupt& interrupt, result::Document& document,
             const std::function<void(Stage)>& on_stage);

}  // namespace rdmascope::compat::ucmatose
