#include "agent/admission.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <filesystem>
#include <fstream>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "host/host_list.h"
#include "host/sysfs.h"

namespace rdmascope::agent {
namespace {

Error bad_allowance(const std::string& entry, std::string_view problem) {
  return usage_error(fmt::format("--allow-mesh cannot hold '{}': {}", printable(entry), problem),
                     "give subnets, addresses or names, such as 192.0.2.0/24,node[01-16]; or any");
}

uint64_t usable_memory() {
  auto bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && line.find(":memory:") == std::string::npos) continue;
    std::filesystem::path group = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    const char* file = is_unified ? "memory.max" : "memory.limit_in_bytes";
    for (const auto& part : std::filesystem::path(line.substr(line.rfind(':') + 1))) {
      group /= part.relative_path();
      bytes = std::min(bytes, host::read_number(group / file).value_or(bytes));
    }
  }
  return bytes;
}

// A client's next run may arrive a moment before its last one has let go.
constexpr int kClaimAttempts = 10;
constexpr Duration kClaimPause = 20ms;

struct Demand {
  std::atomic<uint64_t> Usage::*held;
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
std::optional<Fault> try_claim(std::span<const Demand> demands, Usage& usage,
                               std::span<Usage> entries) {
  for (const Demand& demand : demands) usage.*demand.held = demand.amount;
  for (const Demand& demand : demands) {
    Uint128 total = 0;
    for (const Usage& other : entries) total += other.*demand.held;
    if (total <= demand.limit) continue;
    usage.release();
    Fault fault = demand.refusal(", and other clients hold " +
                                 demand.format(static_cast<uint64_t>(total - demand.amount)));
    fault.remedy = "try again later, " + fault.remedy;
    return fault;
  }
  return {};
}

}  // namespace

AllowList::AllowList(const std::string& list, const Interrupt& interrupt) : text_(list) {
  if (list == "any") {
    subnets_ = {{AF_INET, {}, 0}, {AF_INET6, {}, 0}};
    return;
  }
  for (const std::string& entry : host::expand_hosts(list)) add(entry, Stop(interrupt));
}

AllowList::Subnet AllowList::subnet_of(const host::Address& address) {
  Subnet subnet{address.family(), {}, address.family() == AF_INET ? 32U : 128U};
  const std::string text = address.host();
  inet_pton(subnet.family, text.substr(0, text.find('%')).c_str(), subnet.bytes.data());
  return subnet;
}

void AllowList::add(const std::string& entry, const Stop& stop) {
  const size_t slash = entry.find('/');
  if (const auto address = host::Address::parse(entry.substr(0, slash))) {
    Subnet subnet = subnet_of(*address);
    const auto bits =
        slash == std::string::npos ? subnet.bits : parse_count(entry.substr(slash + 1));
    if (!bits || *bits > subnet.bits) throw bad_allowance(entry, "its prefix length is wrong");
    subnet.bits = *bits;
    subnets_.push_back(subnet);
    return;
  }
  try {
    for (const host::Address& address : host::resolve({entry, 1}, Deadline::after(10s), stop)) {
      subnets_.push_back(subnet_of(address));
    }
  } catch (const Error& error) {
    if (error.fault().kind == FaultKind::interrupted) throw;
    throw bad_allowance(entry, "it is no subnet and no known host");
  }
}

bool AllowList::allows(const host::Address& address) const {
  const Subnet own = subnet_of(address);
  return std::ranges::any_of(subnets_, [&](const Subnet& subnet) {
    if (subnet.family != own.family) return false;
    for (size_t bit = 0; bit < subnet.bits; ++bit) {
      if (((subnet.bytes[bit / 8] ^ own.bytes[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
    }
    return true;
  });
}

std::string AllowList::describe() const {
  if (empty()) return "no mesh is allowed";
  return "a mesh may reach " + (text_ == "any" ? "any host" : text_);
}

uint64_t Limits::memory_bytes() const { return memory ? *memory : usable_memory() / 4 * 3; }

// An implicit region spans the whole process, the token included, and so does its remote key.
void refuse_exposure(const Needs& needs, std::string_view command) {
  if (!needs.exposes_all_memory) return;
  throw Error({.message = "the server refused --odp implicit",
               .cause = "with a one-sided operation it opens all of the session's memory",
               .remedy = fmt::format("use --odp explicit, or start {} with --allow-implicit-odp",
                                     command)});
}

Fault over_limit(std::string message, std::string cause, std::string_view option) {
  return control_fault(
      {.message = std::move(message),
       .cause = std::move(cause),
       .remedy = fmt::format("ask for less, or start rdmascope serve with a higher {}", option)});
}

UsageTable::UsageTable(const Limits& limits)
    : limits_(limits), memory_limit_(limits.memory_bytes()) {
  void* pages = mmap(nullptr, limits.sessions * sizeof(Usage), PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw call_error("could not make the sessions' accounts", "mmap");
  entries_ = {static_cast<Usage*>(pages), limits.sessions};
  std::uninitialized_default_construct(entries_.begin(), entries_.end());
}

UsageTable::~UsageTable() { munmap(entries_.data(), entries_.size_bytes()); }

std::function<bool()> UsageTable::occupy(Usage& usage, const std::string& client,
                                         const std::string& port) const {
  const size_t own_port = std::hash<std::string>()(port);
  usage.client = std::hash<std::string>()(client);
  usage.port = usage.member_key == 0 ? own_port : 0;  // A mesh uses them all.
  ++usage.runs;
  return [this, &usage, own_port, start = Clock::now()] {
    usage.last_run_ended = Clock::now();
    --usage.runs;
    return std::ranges::any_of(entries_, [&](const Usage& other) {
      return &other != &usage && other.client != usage.client &&
             (other.port == 0 || other.port == own_port) &&
             (other.runs > 0 || other.last_run_ended > start);
    });
  };
}

void UsageTable::claim(Usage& usage, const Needs& needs) const {
  usage.release();
  if (needs.duration >= limits_.time) {
    throw Error(over_limit(
        "the server refused a run of " + format_duration(needs.duration),
        fmt::format("a run must end within {}, its set-up included", format_duration(limits_.time)),
        "--max-time"));
  }
  const std::array<Demand, 3> demands{
      {{&Usage::connections, needs.connections, limits_.connections, "--max-connections",
        [](uint64_t count) { return format_count(count, "connection"); }},
       {&Usage::threads, needs.threads, limits_.threads, "--max-threads",
        [](uint64_t count) { return format_count(count, "thread"); }},
       {&Usage::memory, needs.memory_bytes, memory_limit_, "--max-memory",
        [](uint64_t bytes) { return format_size(bytes) + " of memory"; }}}};
  for (const Demand& demand : demands) {
    if (demand.amount > demand.limit) throw Error(demand.refusal(""));
  }
  for (int attempt = 1; const auto refusal = try_claim(demands, usage, entries_); ++attempt) {
    if (attempt == kClaimAttempts) throw Error(*refusal);
    std::this_thread::sleep_for(kClaimPause);
  }
}

}  // namespace rdmascope::agent
