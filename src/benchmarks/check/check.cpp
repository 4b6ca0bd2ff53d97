#include "benchmarks/check/check.h"

#include "base/units.h"
#include "benchmarks/check/metrics.h"
#include "datapath/device_limits.h"
#include "flow/joining.h"
#include "traffic/evidence.h"

namespace rdmascope::benchmarks::check {
namespace {

Needs check_needs(const Json& parameters) {
  constexpr uint64_t kQueueBytes = 16 * kKiB;
  const auto options = options::from_json<CheckOptions>(parameters);
  Needs needs{.memory_bytes = kQueueBytes * options.connections,
              .connections = options.connections,
              .threads = options.shards()};
  for (size_t shard = 0; shard < options.shards(); ++shard) {
    needs.memory_bytes += MessageExchange::memory_bytes(options.shape_of(shard, Side::server));
  }
  return needs;
}

}  // namespace

void CheckOptions::describe(options::Table& table) {
  table.count("connections", connections, "the number of connections").range(1, 1'000'000).sweep();
  table.count("messages", messages, "messages in each direction on each connection")
      .range(0, 1'000'000'000'000);
  table.size("size", size, "bytes in a message").range(0, kGiB).sweep();
  table.flag("migrate", migrate, "move every id to a new event channel before disconnecting");
  path.describe(table);
  common.describe(table);
}

MessageExchange::Shape CheckOptions::shape_of(size_t shard, Side side) const {
  const size_t before = shard * (connections / shards()) + std::min(shard, connections % shards());
  return {.side = side,
          .connections = host::share_of(connections, shard, shards()),
          .messages = messages,
          .size = size,
          .first_index = static_cast<uint32_t>(before)};
}

CheckEnd::CheckEnd(Session& session)
    : session_(session),

      options_(session.options<CheckOptions>()),
      settings_(link_settings(session, options_.path)) {
  const ExchangedPorts ports = exchange_ports(session, 0, [&](const verbs::Endpoint& own) {
    datapath::require_within("--size", options_.size, "max_msg_sz", own.port.attributes.max_msg_sz);
    own.cm_address();  // Throws for a port that rdma_cm cannot use.
  });
  settings_.path.mtu = ports.mtu_bytes(options_.path);
  session.result().settle(PathInForce{.mtu = settings_.path.mtu});
  for (size_t shard = 0; shard < options_.shards(); ++shard) {
    exchanges_.emplace_back(options_.shape_of(shard, session.side()), session.stop());
  }
}

void CheckEnd::on_each_shard(const std::function<void(size_t)>& work) {
  host::run_threads(options_.shards(), session_.placement(), session_.stop(), work);
}

void CheckEnd::exchange_messages() {
  // iWARP needs the client to send first.
  const verbs::Port& port = session_.endpoint().port;
  const bool sends_first = session_.side() == (port.is_iwarp ? Side::client : Side::server);
  // A slow link may need longer than --timeout for the first of many large messages.
  const Duration longest_wait = datapath::silence_limit(settings_.timeout, port.is_software(),
                                                        2.0 * options_.connections * options_.size);
  try {
    on_each_shard([&](size_t shard) { exchanges_[shard].run(sends_first, longest_wait); });
  } catch (const Error& error) {
    ibv_context* context = exchanges_.front().context();
    if (context == nullptr) throw;
    throw Error(traffic::with_evidence(error.fault(), session_, *context));
  }
}

void CheckEnd::report_exchanges() {
  for (const MessageExchange& exchange : exchanges_) {
    for (const Fault& fault : exchange.faults()) {
      session_.add_error(traffic::with_evidence(fault, session_, *exchange.context()));
    }
  }
  if (const auto fault = verified().fault()) session_.add_error(*fault);
}

datapath::Verifier CheckEnd::verified() const {
  datapath::Verifier all;
  for (const MessageExchange& exchange : exchanges_) all.merge(exchange.verifier());
  return all;
}

const Benchmark kBenchmark{.name = "check",
                           .summary = "pass or fail: many connections exchange verified messages",
                           .example = "rdmascope check node7 --connections 100",
                           .describe = options::describe<CheckOptions>,
                           .declared = &kDeclared,
                           .validate =
                               [](const Json& parameters) {
                                 options::from_json<CheckOptions>(parameters).path.validate();
                               },
                           .needs = check_needs,
                           .run = run_check,
                           .serve = serve_check,
                           .runs_on_all_ports = true};

}  // namespace rdmascope::benchmarks::check
