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
constexpr uint64_t kMostRegions = 1 << 20;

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

std::optional<datapath::Workload> load_of(const Options& options, datapath::Mode mode) {
  if (options.load.empty()) {
    if (!options.load_qps && !options.load_tos && !options.load_sl) return {};
    throw usage_error("there is no --load to give QPs or a class to", "give one: --load write:1M");
  }
  if (!options.churn.empty() || mode == datapath::Mode::stream)
    throw usage_error("--load goes with neither --churn nor --stream", "run each by itself");
  const datapath::Mix trial(options.load, "--load");
  datapath::WorkloadOptions load{.mix = options.load,
                                 .ece = options.ece,
                                 .qps = options.load_qps.value_or(1),
                                 .join = options.join,
                                 .wait = datapath::Wait::event,
                                 .path = options.path};
  if (options.load_tos) load.path.tos = options.load_tos;
  if (options.load_sl) load.path.sl = options.load_sl;
  return datapath::Workload(load, datapath::Mode::bandwidth, 1);
}

}  // namespace

void Options::describe_load(options::Table& table) {
  table.text("load", "SPEC", load, "also measure beside bulk traffic, given as a mix: write:1M");
  table.count("load-qps", load_qps, "the load's queue pairs (default 1)")
      .range(1, kMostQps)
      .sweep();
  table.count("load-tos", load_tos, "the load's type of service; by default --tos").sweep();
  table.count("load-sl", load_sl, "the load's service level; by default --sl").range(0, 15).sweep();
}

void Options::describe_shape(options::Table& table) {
  table.count("sge", ranges, "scatter/gather entries in each request (default 1)")
      .range(1, 1024)
      .sweep();
  table.count("regions", regions, "spread the messages over this many memory regions on each end")
      .range(1, kMostRegions)
      .sweep();
  table.size("working-set", working_set, "spread the messages over this much memory on each end")
      .range(1, 16 * kKiB * kGiB)
      .sweep();
  table
      .choice("access", access, {"sequential", "random"},
              "the order in which messages use that memory (default sequential)")
      .sweep();
  table
      .count("reads-in-flight", reads_in_flight,
             "outstanding READs and atomics for each QP; by default the devices' limit")
      .at_least(1)
      .sweep();
  table
      .count("flow-label", flow_label, "the flow label, by which switches choose among equal paths")
      .range(1, IB_GRH_FLOWLABEL_MASK)
      .sweep();
  table
      .count("flow-label-step", flow_label_step,
             "give each QP a label this much higher than the last")
      .range(1, IB_GRH_FLOWLABEL_MASK);
}

void Options::describe_shared(options::Table& table) {
  table.count("iterations", iterations, "the number of messages, over all QPs and threads")
      .range(1, kMostMessages);
  table.duration("duration", duration, "measure for this long (default 1s)").at_least(1000);
  table.duration("interval", interval, "print the figures at this interval during the run")
      .at_least(nanoseconds(100us));
  table.flag("keep-going", keep_going, "connect again after a failure, until --duration ends");
  table.number(
      "precision", precision,
      "end a point once its 95% interval is within this many percent, or at --duration (then 10s)");
  table.count("warmup", warmup, "messages to send before measuring").range(0, kMostMessages);
  table.count("rate", rate, "messages a second, over all QPs; by default unpaced")
      .range(1, kHighestRate)
      .sweep();
  table.flag("verify", verify, "check every byte, and the atomics' values");
  table.text("churn", "KIND[:RATE]", churn,
             "also measure while connect, mr or qp objects come and go, RATE a second");
  table.choice("qp-type", qp_type, datapath::names_in(datapath::kTransports),
               "the transport (default rc; srd on EFA)");
  table
      .count("qps", qps,
             "queue pairs, over all threads (default 1; for the bandwidth of a bond, 8 for each "
             "cable)")
      .range(1, kMostQps)
      .sweep();
  table.choice("join", join, {"cm", "manual"},
               "connect the QPs through rdma_cm, or without it (the default, except on iWARP)");
  table
      .choice("ece", ece, {"on", "off"},
              "negotiate the vendor's options for RC, as NCCL does; on where both ports have any")
      .sweep();
  table.choice("wait", wait, {"poll", "event"}, "spin for completions, or sleep");

  table.count("depth", depth, "slots in each send queue").range(1, kDeepestQueue).sweep();
  table.count("batch", batch, "work requests in one post").range(1, kDeepestQueue).sweep();
  table
      .choice("post", post, {"list", "builder"},
              "post lists of requests, or use ibv_wr_* (the default on mlx5)")
      .sweep();
  table.count("signal-every", signal_every, "ask for a completion on every Nth request")
      .range(1, kDeepestQueue);
  table.size("inline", inline_bytes, "send messages of up to this size inline").range(0, kMiB);
  table.count("receive-depth", receive_depth, "receives kept posted for each QP")
      .range(1, kDeepestQueue);
  table.flag("srq", srq, "receive through one shared queue for each thread");
  describe_shape(table);
  memory.describe(table);
  table
      .text("peer-memory", "SOURCE", peer_memory,
            "the server's memory; by default of the same kind as --memory")
      .sweep();
  registration.describe(table);
  table.flag("no-relaxed-ordering", no_relaxed_ordering,
             "keep the device's writes to memory in order; by default they are relaxed");
  path.describe(table, /*sweeps_mtu=*/true);
  common.describe(table);
}

Config::Config(const Options& options, datapath::Mode chosen_mode)
    : Workload(options, chosen_mode, options.common.threads),
      churn(parse_churn(options.churn)),
      load(load_of(options, chosen_mode)) {
  if (load) churn = {ChurnKind::load};
  if (churn && (options.keep_going || options.precision)) {
    throw usage_error(fmt::format("--{} goes with neither --churn nor --load",
                                  options.keep_going ? "keep-going" : "precision"),
                      "leave one of them out");
  }
}

Needs Config::needs() const {
  return {
      .memory_bytes =
          std::min(server_bytes(), options::kMax / 2) + (load ? load->server_bytes() : 0),
      .connections = qps + (load ? load->qps : 0),
      .threads = threads + (load ? 1 : 0),
      .duration = duration * (churn ? 2 : 1),
      .exposes_all_memory = asked.registration.odp == verbs::Odp::implicit && remote_access() != 0};
}

}  // namespace rdmascope::traffic
