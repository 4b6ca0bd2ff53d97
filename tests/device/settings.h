#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rdmascope::test_device {

/// The process that loaded the library is the client, and whatever it forks is the server.
enum class Role { client, server };

Role role();
std::string_view role_name();

/// What the environment asks for: docs/test-device.md describes each variable.
struct Settings {
  std::string log_path;
  bool trace = false;
  bool strict = false;
  bool stand_ins = false;
  bool paging = false;
  bool instant = false;
  bool instant_receives = false;
  bool spares_cm = false;
  bool no_wr_api = false;
  bool no_extended_cq = false;
  bool data_in_order = false;
  bool efa = false;
  bool connectx = false;
  bool bnxt_re = false;
  bool irdma = false;
  bool hns = false;
  bool times_answers = false;
  bool has_peer_memory = false;
  bool has_rocm = false;
  bool has_old_gpus = false;
  bool has_grace = false;
  bool has_exclusive_gpus = false;
  bool lacks_p2p = false;
  uint32_t max_inline = 96;
  int client_read_depth = 16;
  int server_read_depth = 16;
  uint64_t max_objects = UINT64_MAX;
  /// The memory keys that the translation cache holds, if there is one, and what a miss costs.
  uint64_t cached_keys = 0;
  uint64_t miss_microseconds = 0;

  int own_read_depth() const {
    return role() == Role::client ? client_read_depth : server_read_depth;
  }
};

const Settings& settings();

/// The words of an environment variable, which spaces or commas separate.
std::vector<std::string> words_of(const char* variable);

/// A decimal number. Anything else ends the process, as `reject_setting` does.
uint64_t number_from(std::string_view text);

/// Ends the process with status 125: a test with a misspelt setting must not pass.
[[noreturn]] void reject_setting(std::string_view text);

}  // namespace rdmascope::test_device
