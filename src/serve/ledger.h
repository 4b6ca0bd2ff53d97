#pragma once

#include <atomic>
#include <span>

#include "run/benchmark.h"
#include "serve/limits.h"

namespace rdmascope::serve {

/// What one session holds. Its process writes it; the server and the other sessions read it.
struct Account {
  std::atomic<uint64_t> memory = 0;
  std::atomic<uint64_t> connections = 0;
  std::atomic<uint64_t> threads = 0;
  /// When the server takes the session for stuck, and kills it.
  std::atomic<std::chrono::steady_clock::time_point> overdue;
  std::atomic<bool> has_asked = false;

  void release() { memory = connections = threads = 0; }
};

/// An account for each session, in memory that forked children share. It has no lock, so a session
/// may be killed at any moment.
class Ledger {
 public:
  explicit Ledger(const Limits& limits);
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger();

  std::span<Account> accounts() const { return accounts_; }
  /// Makes `needs` what the account holds. Throws, and leaves it nothing, if that passes a limit.
  void claim(Account& account, const Needs& needs) const;

 private:
  Limits limits_;
  uint64_t memory_limit_;
  std::span<Account> accounts_;
};

}  // namespace rdmascope::serve
