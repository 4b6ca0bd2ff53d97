#pragma once

#include "compat/cmtime/sync_channel.h"
#include "fuzz/invariant.h"

namespace rdmascope::fuzz::old_wire {

inline void exercise_table(std::string_view table) {
  using namespace compat::cmtime;
  std::vector<host::Address> listeners;
  if (!accepts([&] { listeners = listeners_in(table); })) return;
  require(!listeners.empty() && listeners.size() < table.size() / kRecordBytes,
          "a table has a listener and a connector");
  for (const host::Address& listener : listeners) {
    require(listener.port() != 0, "a listener has a port");
    const auto again = listeners_in(encode_record(listener) + encode_record({}));
    require(again.size() == 1 && again[0].text() == listener.text(), "a record reads back");
  }
}

/// The bytes as they are, and then as whole records, of which each 32 bytes give the parts that
/// matter: an address and a role.
inline void exercise(std::string_view bytes) {
  exercise_table(bytes);
  std::string table;
  for (; bytes.size() >= 32; bytes.remove_prefix(32)) {
    table += std::string(bytes.substr(0, 28)) + std::string(100, '\0') +
             std::string(bytes.substr(28, 4)) + std::string(4, '\0');
  }
  exercise_table(table);
}

}  // namespace rdmascope::fuzz::old_wire
