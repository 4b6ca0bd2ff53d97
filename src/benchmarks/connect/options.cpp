#include "benchmarks/connect/options.h"

#include <fmt/format.h>

#include "benchmarks/connect/rate_search.h"
#include "host/files.h"

namespace rdmascope::benchmarks::connect {
namespace {

// An option that would do nothing is refused, never ignored.
void refuse_if(bool is_given, std::string_view option, std::string_view because,
               std::string_view remedy = "leave it out") {
  if (is_given) throw usage_error(fmt::format("--{} {}", option, because), std::string(remedy));
}

void validate_tcp(const Options& options) {
  constexpr std::string_view kBecause = "does not apply to --transport tcp";
  refuse_if(options.qp_mode() != cm::QpMode::none, "qp", kBecause);
  refuse_if(options.private_data > 0, "private-data", kBecause);
  refuse_if(!options.common.port.device.empty(), "device", kBecause,
            "choose the interface with --bind");
  refuse_if(options.common.port.gid_index.has_value(), "gid-index", kBecause);
  refuse_if(options.path.ack_timeout.has_value(), "ack-timeout", kBecause);
  refuse_if(options.path.retry_count.has_value(), "retry-count", kBecause);
}

void validate_without_qps(const Options& options) {
  constexpr std::string_view kBecause = "is set on a QP, and this run has none";
  constexpr std::string_view kRemedy = "leave it out, or use --qp real over rdma";
  refuse_if(options.path.mtu.has_value(), "mtu", kBecause, kRemedy);
  refuse_if(options.path.sl.has_value(), "sl", kBecause, kRemedy);
  refuse_if(options.path.pkey_index.has_value(), "pkey-index", kBecause, kRemedy);
  refuse_if(options.queue_depth != 1, "queue-depth", kBecause, kRemedy);
}

void validate_pace(const Options& options) {
  refuse_if(options.connections && options.duration, "connections",
            "and --duration both say how much to do", "give one of them");
  refuse_if(options.connections && options.searches(), "connections",
            "does not apply to --rate max", "give each trial's --duration");
  refuse_if(options.arrivals && !options.rate, "arrivals", "needs --rate", "add --rate N");
  refuse_if(options.hold && !options.is_sustained(), "hold", "needs --rate or --duration",
            "add --rate N");
  refuse_if(options.searches() && options.limit.empty(), "rate", "max needs --limit",
            "add --limit 'p99<50ms'");
  refuse_if(options.searches() && !options.trace.empty(), "trace", "does not apply to --rate max",
            "trace a run at the rate that it found");
  refuse_if(options.searches() && !options.profile.profile.empty(), "profile",
            "does not apply to --rate max", "profile a run at the rate that it found");
  if (!options.limit.empty()) Limit::parse(options.limit);
}

}  // namespace

void Options::validate() const {
  path.validate();
  if (!is_rdma()) validate_tcp(*this);
  if (!has_real_qps()) validate_without_qps(*this);
  refuse_if(mimic_delay && qp_mode() != cm::QpMode::mimic, "mimic-delay", "needs --qp mimic",
            "add --qp mimic");
  validate_pace(*this);
  refuse_if(trace == "-", "trace", "cannot go to standard output", "name a file");
  if (!trace.empty()) host::check_writable(trace, "trace");
}

Options Options::in_force() const {
  Options options = *this;
  options.qp = qp_mode();
  if (searches()) options.duration = duration.value_or(2s);
  if (!options.duration) options.connections = connection_count();
  if (options.qp == cm::QpMode::mimic) options.mimic_delay = mimic_delay.value_or(100us);
  if (is_sustained()) options.hold = hold.value_or(0s);
  if (rate) options.arrivals = arrivals.value_or(cm::Arrivals::even);
  if (is_sustained() && !rate) options.window = window.value_or(common.threads);
  // A thread needs at least one connection to itself.
  const uint32_t threads = common.threads;
  options.common.threads = std::min(
      {threads, options.connections.value_or(threads), options.window.value_or(threads), batch});
  return options;
}

uint64_t Options::most_at_once() const {
  const uint64_t wanted =
      duration || searches() ? batch : std::min<uint64_t>(batch, connection_count());
  return std::max<uint64_t>(wanted, warmup);
}

cm::LinkSettings Options::link() const {
  return {.qp = qp_mode(),
          .mimic_delay = mimic_delay.value_or(0s),
          .path = path,
          .required_gid_index = common.port.gid_index,
          .resolve_timeout = resolve_timeout,
          .resolve_retries = resolve_retries,
          .timeout = common.timeout};
}

}  // namespace rdmascope::benchmarks::connect
