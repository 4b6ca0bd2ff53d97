#include "faults.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <map>
#include <mutex>
#include <thread>

#include "journal.h"

namespace rdmascope::test_device {
namespace {

constexpr std::pair<std::string_view, Action> kActions[] = {
    {"fail", Action::fail},       {"delay", Action::delay},   {"signal", Action::signal},
    {"swallow", Action::swallow}, {"reject", Action::reject}, {"inject", Action::inject},
    {"replace", Action::replace}, {"flip", Action::flip},     {"status", Action::status},
    {"spin", Action::spin},
};

/// Removes and returns what stands before `separator`: everything, if there is none.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

Fault parse_fault(const std::string& text) {
  Fault fault;
  fault.text = text;
  std::string_view rest = text;
  if (rest.starts_with("client/") || rest.starts_with("server/")) {
    fault.role = take_until(rest, '/') == "client" ? Role::client : Role::server;
  }
  fault.call = take_until(rest, '#');
  std::string_view when = take_until(rest, '=');
  if (when.empty()) reject_setting(text);
  const bool onwards = when.ends_with('+');
  fault.first = number_from(take_until(when, '+'));
  fault.last = onwards ? UINT64_MAX : fault.first;
  const std::string_view name = take_until(rest, ':');
  const auto* action = std::find_if(std::begin(kActions), std::end(kActions),
                                    [&](const auto& known) { return known.first == name; });
  if (action == std::end(kActions)) reject_setting(text);
  fault.action = action->second;
  if (fault.action != Action::swallow && fault.action != Action::reject) {
    fault.value = number_from(rest);
  }
  return fault;
}

[[gnu::constructor]] void check_faults() {
  for (const std::string& text : words_of("TEST_DEVICE_FAULTS")) parse_fault(text);
}

}  // namespace

Site::Site(const char* name, const char* trace_kind)
    : name_(name), trace_kind_(settings().trace ? trace_kind : nullptr) {
  for (const std::string& text : words_of("TEST_DEVICE_FAULTS")) {
    if (Fault fault = parse_fault(text); fault.call == name) faults_.push_back(std::move(fault));
  }
}

Site& Site::named(const char* name, const char* trace_kind) {
  static std::mutex mutex;
  static auto& sites = *new std::map<std::string_view, Site*>;
  const std::lock_guard lock(mutex);
  if (sites.empty()) {
    pthread_atfork(nullptr, nullptr, [] {
      for (auto& entry : sites) entry.second->passages_ = 0;
    });
  }
  Site*& site = sites[name];
  if (site == nullptr) site = new Site(name, trace_kind);
  return *site;
}

const Fault* Site::pass() {
  if (faults_.empty() && trace_kind_ == nullptr) return nullptr;
  const uint64_t passage = ++passages_;
  if (trace_kind_ != nullptr) record(trace_kind_, "%s", name_);
  const Fault* due = nullptr;
  for (const Fault& fault : faults_) {
    if (fault.role.value_or(role()) != role()) continue;
    if (passage < fault.first || passage > fault.last) continue;
    if (passage == fault.first) record("fired", "%s", fault.text.c_str());
    if (fault.action == Action::delay) {
      std::this_thread::sleep_for(std::chrono::nanoseconds(fault.value));
    } else if (fault.action == Action::spin) {
      const auto end = std::chrono::steady_clock::now() + std::chrono::nanoseconds(fault.value);
      while (std::chrono::steady_clock::now() < end) {
        for (int turn = 0; turn < 10'000; ++turn) asm volatile("");
      }
    } else if (fault.action == Action::signal) {
      kill(getpid(), static_cast<int>(fault.value));
    } else {
      due = &fault;
    }
  }
  return due;
}

}  // namespace rdmascope::test_device
