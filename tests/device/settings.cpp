#include "settings.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace rdmascope::test_device {
namespace {

Role current_role = Role::client;

constexpr std::pair<std::string_view, bool Settings::*> kModes[] = {
    {"trace", &Settings::trace},
    {"strict", &Settings::strict},
    {"stand-ins", &Settings::stand_ins},
    {"paging", &Settings::paging},
    {"instant", &Settings::instant},
    {"instant-receives", &Settings::instant_receives},
    {"spare-cm", &Settings::spares_cm},
    {"no-wr", &Settings::no_wr_api},
    {"no-cq-ex", &Settings::no_extended_cq},
    {"in-order", &Settings::data_in_order},
    {"efa", &Settings::efa},
    {"connectx", &Settings::connectx},
    {"bnxt_re", &Settings::bnxt_re},
    {"irdma", &Settings::irdma},
    {"hns", &Settings::hns},
    {"grace", &Settings::has_grace},
    {"exclusive", &Settings::has_exclusive_gpus},
    {"no-p2p", &Settings::lacks_p2p},
    {"time-answers", &Settings::times_answers},
    {"peermem", &Settings::has_peer_memory},
    {"rocm", &Settings::has_rocm},
    {"old-gpus", &Settings::has_old_gpus},
};

Settings read_settings() {
  Settings read;
  if (const char* path = std::getenv("TEST_DEVICE_LOG")) read.log_path = path;
  for (const std::string& word : words_of("TEST_DEVICE_MODES")) {
    const auto* mode = std::find_if(std::begin(kModes), std::end(kModes),
                                    [&](const auto& known) { return known.first == word; });
    if (mode == std::end(kModes)) reject_setting(word);
    read.*mode->second = true;
  }
  read.instant |= read.instant_receives;
  if (const auto words = words_of("TEST_DEVICE_MAX_INLINE"); !words.empty()) {
    read.max_inline = static_cast<uint32_t>(number_from(words.front()));
  }
  if (const auto words = words_of("TEST_DEVICE_MAX_OBJECTS"); !words.empty()) {
    read.max_objects = number_from(words.front());
  }
  if (const auto words = words_of("TEST_DEVICE_READ_DEPTH"); !words.empty()) {
    read.client_read_depth = static_cast<int>(number_from(words.front()));
    read.server_read_depth = static_cast<int>(number_from(words.back()));
  }
  if (const auto words = words_of("TEST_DEVICE_CACHE"); !words.empty()) {
    read.cached_keys = number_from(words.front());
    read.miss_microseconds = number_from(words.back());
  }
  return read;
}

[[gnu::constructor]] void take_role() {
  for (const std::string& word : words_of("TEST_DEVICE_ROLE")) {
    if (word != "client" && word != "server") reject_setting(word);
    current_role = word == "server" ? Role::server : Role::client;
  }
  pthread_atfork(nullptr, nullptr, [] { current_role = Role::server; });
  settings();
}

}  // namespace

Role role() { return current_role; }

std::string_view role_name() { return current_role == Role::client ? "client" : "server"; }

const Settings& settings() {
  // Never destroyed, like all the device's state: the program's exit handlers may still call in.
  static const Settings& read = *new Settings(read_settings());
  return read;
}

std::vector<std::string> words_of(const char* variable) {
  const char* value = std::getenv(variable);
  std::vector<std::string> words;
  for (std::string_view rest = value ? value : ""; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find_first_of(" ,"));
    if (!word.empty()) words.emplace_back(word);
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  return words;
}

uint64_t number_from(std::string_view text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) reject_setting(text);
  return number;
}

void reject_setting(std::string_view text) {
  std::fprintf(stderr, "test device: cannot understand '%s'\n", std::string(text).c_str());
  syscall(SYS_exit_group, 125);
  std::abort();
}

}  // namespace rdmascope::test_device
