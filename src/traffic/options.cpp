#include "traffic/options.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"

namespace rdmascope::traffic {
namespace {

constexpr uint64_t kMostMessages = 1'000'000'000'000'000;
constexpr uint64_t kHighestRate = 1'000'000'000;
constexpr uint64_t kDeepestQueue = 1 << 20;
// A client's list of them must fit one control message.
constexpr uint64_t kMostQps = 16'384;

// "mr" or "connect:100"; nothing for no text.
std::optional<ChurnOrder> parse_churn(const std::string& text) {
  if (text.empty()) return {};
  const std::vector<std::string> kinds{"connect", "mr", "qp"};
  const std::vector<std::string> parts = split(text, ':');
  const auto kind = std::ranges::find(kinds, parts.front());
  const uint64_t rate = parts.size() == 2 ? parse_count(parts[1]).value_or(0) : 0;
  if (kind == kinds.end() || (parts.size() > 1 && (rate == 0 || rate > kHighestRate))) {
    throw usage_error(fmt::format("--churn cannot be '{:.60}'", text),
                      "give connect, mr or qp, and optionally how many a second: mr:500");
  }
  return ChurnOrder{static_cast<ChurnKind>(kind - kinds.begin()), rate};
}

}  // namespace

void Options::describe_shared(options::Table& table) {
  table.count("iterations", iterations, "how many messages, over all QPs and threads")
      .range(1, kMostMessages);
  table.duration("duration", duration, "measure for this long (default 1s)").at_least(1000);
  table.count("warmup", warmup, "messages before the measured ones").range(0, kMostMessages);
  table.count("rate", rate, "messages a second, over all QPs; by default unpaced")
      .range(1, kHighestRate)
      .sweep();
  table.flag("verify", verify, "check every byte, and the atomics' values");
  table.text("churn", "KIND[:RATE]", churn,
             "also measure while connect, mr or qp objects come and go, RATE a second");
  table.choice("qp-type", qp_type, datapath::names_in(datapath::kTransports), "the transport");
  table.count("qps", qps, "queue pairs, over all threads").range(1, kMostQps).sweep();
  table.choice("join", join, {"cm", "manual"},
               "through rdma_cm, or without it (the default, except on iWARP)");
  table.choice("wait", wait, {"poll", "event"}, "spin for completions, or sleep");

  table.count("depth", depth, "slots in each send queue").range(1, kDeepestQueue);
  table.count("batch", batch, "work requests in one post").range(1, kDeepestQueue);
  table.count("signal-every", signal_every, "ask for a completion on every Nth request")
      .range(1, kDeepestQueue);
  table.size("inline", inline_bytes, "send messages of up to this size inline").range(0, kMiB);
  table.count("receive-depth", receive_depth, "receives kept posted for each QP")
      .range(1, kDeepestQueue);
  table.flag("srq", srq, "receive through one shared queue for each thread");
  memory.describe(table);
  table
      .text("peer-memory", "SOURCE", peer_memory,
            "the server's; by default of the same kind as --memory")
      .sweep();
  registration.describe(table);
  // It has no value unless it is given, since an older server would refuse it.
  options::Option& strict =
      table.flag("no-relaxed-ordering", no_relaxed_ordering,
                 "keep the device's writes to memory in order; by default they are relaxed");
  if (!no_relaxed_ordering) strict.value = nullptr;
  path.describe(table);
  common.describe(table);
}

Config::Config(const Options& options, datapath::Mode chosen_mode)
    : Workload(options, chosen_mode, options.common.threads), churn(parse_churn(options.churn)) {}

Needs Config::needs() const {
  return {
      .memory_bytes = server_bytes(),
      .connections = qps,
      .threads = threads,
      .duration = duration * (churn ? 2 : 1),
      .exposes_all_memory = asked.registration.odp == verbs::Odp::implicit && remote_access() != 0};
}

}  // namespace rdmascope::traffic
