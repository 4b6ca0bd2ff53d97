#pragma once

#include "cm/link.h"
#include "compat/common.h"

namespace rdmascope::compat {

/// One end of a ucmatose run: the server sends, the client answers, and the server disconnects.
struct Ucmatose {
  /// Empty on the server.
  std::string server;
  std::string bind;
  uint16_t port = kOldPort;
  uint32_t connections = 1;
  /// Each way, on each connection.
  uint64_t messages = 10;
  uint32_t size = 100;
  bool migrate = false;
  cm::LinkSettings link;
};

enum class Stage { listening, connecting, exchanging, exchanged, migrating, disconnecting, ended };

/// Adds a result of `check` to `document`, and calls `on_stage` as each begins. It does not throw.
void run_ucmatose(const Ucmatose& ucmatose, const Interrupt& interrupt, result::Document& document,
                  const std::function<void(Stage)>& on_stage);

}  // namespace rdmascope::compat
