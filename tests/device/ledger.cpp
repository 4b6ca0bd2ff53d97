#include "ledger.h"

#include <pthread.h>
#include <unistd.h>

#include <cinttypes>
#include <map>
#include <mutex>
#include <unordered_map>

#include "journal.h"

namespace rdmascope::test_device::ledger {
namespace {

struct Account {
  Entry entry;
  bool made_by_program = false;
  int dependants = 0;
};

struct Book {
  std::recursive_mutex mutex;
  std::unordered_map<const void*, Account> accounts;
  std::map<std::string_view, uint64_t> populations;
  // A child of vfork shares this memory, and must not report its parent's objects.
  pid_t owner = getpid();
};

Book* book = nullptr;

[[gnu::constructor]] void open_book() {
  book = new Book;
  pthread_atfork(nullptr, nullptr, [] { book = new Book; });
}

void count_dependant(const Entry& entry, int change) {
  for (const void* parent : entry.parents) {
    const auto found = book->accounts.find(parent);
    if (found != book->accounts.end()) found->second.dependants += change;
  }
}

bool belongs_to(const Entry& entry, const void* context) {
  return !entry.parents.empty() && entry.parents.front() == context;
}

template <class Predicate>
void write_off(Predicate chosen) {
  const std::lock_guard lock(book->mutex);
  std::map<std::string_view, uint64_t> leaks;
  std::vector<const void*> objects;
  for (const auto& [object, account] : book->accounts) {
    if (!chosen(account.entry)) continue;
    objects.push_back(object);
    if (account.made_by_program) ++leaks[account.entry.kind];
  }
  for (const void* object : objects) remove(object);
  for (const auto& [kind, count] : leaks) record("leak", "%" PRIu64 " %s", count, kind.data());
}

[[gnu::destructor]] void report_leaks() {
  if (book != nullptr && book->owner == getpid()) write_off([](const Entry&) { return true; });
}

}  // namespace

void add(const void* object, Entry entry) {
  const std::lock_guard lock(book->mutex);
  remove(object);
  count_dependant(entry, 1);
  ++book->populations[entry.kind];
  book->accounts[object] = {std::move(entry), Call::made_by_program()};
}

void remove(const void* object) {
  const std::lock_guard lock(book->mutex);
  const auto found = book->accounts.find(object);
  if (found == book->accounts.end()) return;
  count_dependant(found->second.entry, -1);
  --book->populations[found->second.entry.kind];
  book->accounts.erase(found);
}

bool is_live(const void* object, std::string_view kind) {
  const std::lock_guard lock(book->mutex);
  const auto found = book->accounts.find(object);
  return found != book->accounts.end() && found->second.entry.kind == kind;
}

uint64_t population(std::string_view kind) {
  const std::lock_guard lock(book->mutex);
  return book->populations[kind];
}

int check_destroy(const void* object, std::string_view kind) {
  const std::lock_guard lock(book->mutex);
  if (!is_live(object, kind)) return violation(EINVAL, "destroyed a dead %s", kind.data());
  if (const int dependants = book->accounts[object].dependants) {
    return violation(EBUSY, "destroyed a %s that %d objects still use", kind.data(), dependants);
  }
  return 0;
}

void close_context(const void* context) {
  write_off([&](const Entry& entry) { return belongs_to(entry, context); });
}

std::vector<Handle> handles(const void* context, std::string_view kind) {
  const std::lock_guard lock(book->mutex);
  std::vector<Handle> found;
  for (const auto& [object, account] : book->accounts) {
    const Entry& entry = account.entry;
    if (entry.kind == kind && entry.handle && belongs_to(entry, context)) {
      found.push_back({object, *entry.handle});
    }
  }
  return found;
}

// Forked servers leave this way, which runs no destructor.
INTERPOSE void _exit(int status) {
  report_leaks();
  REAL(_exit)(status);
  __builtin_unreachable();
}

}  // namespace rdmascope::test_device::ledger
