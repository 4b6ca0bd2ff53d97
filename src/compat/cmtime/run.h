#pragma once

#include "cm/link.h"
#include "compat/common.h"

namespace rdmascope::compat::cmtime {

enum class Wire { of_2013, of_2024, mesh };

/// What one end's flags come to.
struct Settings {
  Wire wire = Wire::of_2024;
  Side side = Side::client;
  /// The server, or on the mesh wire the controller.
  std::string peer;
  std::string bind;
  uint16_t port = kOldPort;
  uint32_t peers = 2;
  /// To each listener.
  uint64_t connections = 100;
  uint32_t threads = 1;
  bool over_tcp = false;
  /// Of the first measured pass.
  cm::LinkSettings link;
};

using OnPass = std::function<void(const result::Result& pass, cm::QpMode qp)>;

/// Adds a result to `document` for each measured pass, and shows those that went well to `on_pass`.
/// It ends with the first pass that fails, and does not throw.
void run_passes(const Settings& settings, const Interrupt& interrupt, result::Document& document,
                const OnPass& on_pass);

/// One pass that went well, with the heading, rows and columns of its wire's cmtime.
std::string table_of(const result::Result& pass, const Settings& settings, cm::QpMode qp);

}  // namespace rdmascope::compat::cmtime
