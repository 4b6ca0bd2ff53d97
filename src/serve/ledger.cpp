#include "serve/ledger.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <array>
#include <memory>
#include <thread>

namespace rdmascope::serve {
namespace {

static_assert(decltype(Account::overdue)::is_always_lock_free, "a lock would not be shared");

// A client's next run may arrive a moment before its last one has let go.
constexpr int kClaimAttempts = 10;
constexpr Duration kClaimPause = 20ms;

struct Demand {
  std::atomic<uint64_t> Account::*held;
  uint64_t amount;
  uint64_t limit;
  std::string_view option;
  std::string (*format)(uint64_t);

  Fault refusal(std::string_view because) const {
    return over_limit("the server refused a run that needs " + format(amount),
                      fmt::format("its limit is {}{}", format(limit), because), option);
  }
};

// Writing before reading means that of two claims at once, one at least sees the other.
std::optional<Fault> try_claim(std::span<const Demand> demands, Account& account,
                               std::span<Account> accounts) {
  for (const Demand& demand : demands) account.*demand.held = demand.amount;
  for (const Demand& demand : demands) {
    Uint128 total = 0;
    for (const Account& other : accounts) total += other.*demand.held;
    if (total <= demand.limit) continue;
    account.release();
    Fault fault = demand.refusal(", and other clients hold " +
                                 demand.format(static_cast<uint64_t>(total - demand.amount)));
    fault.remedy = "try again later, " + fault.remedy;
    return fault;
  }
  return {};
}

}  // namespace

Ledger::Ledger(const Limits& limits) : limits_(limits), memory_limit_(limits.memory_bytes()) {
  void* pages = mmap(nullptr, limits.sessions * sizeof(Account), PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw call_error("could not make the sessions' accounts", "mmap");
  accounts_ = {static_cast<Account*>(pages), limits.sessions};
  std::uninitialized_default_construct(accounts_.begin(), accounts_.end());
}

Ledger::~Ledger() { munmap(accounts_.data(), accounts_.size_bytes()); }

void Ledger::claim(Account& account, const Needs& needs) const {
  account.release();
  if (needs.duration >= limits_.time) {
    throw Error(over_limit(
        "the server refused a run of " + format_duration(needs.duration),
        fmt::format("a run must end within {}, its set-up included", format_duration(limits_.time)),
        "--max-time"));
  }
  const std::array<Demand, 3> demands{
      {{&Account::connections, needs.connections, limits_.connections, "--max-connections",
        [](uint64_t count) { return format_count(count, "connection"); }},
       {&Account::threads, needs.threads, limits_.threads, "--max-threads",
        [](uint64_t count) { return format_count(count, "thread"); }},
       {&Account::memory, needs.memory_bytes, memory_limit_, "--max-memory",
        [](uint64_t bytes) { return format_size(bytes) + " of memory"; }}}};
  for (const Demand& demand : demands) {
    if (demand.amount > demand.limit) throw Error(demand.refusal(""));
  }
  for (int attempt = 1; const auto refusal = try_claim(demands, account, accounts_); ++attempt) {
    if (attempt == kClaimAttempts) throw Error(*refusal);
    std::this_thread::sleep_for(kClaimPause);
  }
}

}  // namespace rdmascope::serve
