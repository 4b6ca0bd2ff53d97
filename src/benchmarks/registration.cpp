#include "benchmarks/registration.h"

#include <cstring>

#include "memory/buffer.h"
#include "verbs/device.h"

namespace rdmascope::benchmarks::registration {
namespace {

/// The smallest of these rising sizes from which registering is always the cheaper.
std::optional<uint64_t> break_even_of(std::span<const result::CopyCosts> sizes) {
  std::optional<uint64_t> from;
  for (const result::CopyCosts& costs : sizes) {
    if (costs.register_ns >= costs.copy_ns) {
      from.reset();
    } else if (!from) {
      from = costs.size;
    }
  }
  return from;
}

struct Options {
  uint64_t largest = 64 * kMiB;
  uint32_t count = 100;
  std::optional<memory::HugePages> huge_pages;
  verbs::RegistrationOptions registration;
  CommonOptions common;

  void describe(options::Table& table) {
    table.size("largest", largest, "the sizes double from 1K up to this").range(kKiB, 4 * kGiB);
    table.count("count", count, "the most trials of copying and of registering at each size")
        .range(5, 1'000'000);
    table.choice("huge-pages", huge_pages, {"none", "2M", "1G", "transparent"},
                 "the memory's pages; by default as the system gives them");
    registration.describe(table);
    common.describe(table, /*has_peer=*/false);
  }
};

void validate_registration(const Json& parameters) {
  const auto options = options::from_json<Options>(parameters);
  options.registration.validate();
  if (options.common.threads > 1)
    throw usage_error("registration has one thread", "for more, use: resource mr --threads");
  if (options.registration.odp == verbs::Odp::implicit)
    throw usage_error("--odp implicit registers no buffer", "use --odp explicit");
}

/// A program's own buffer, and the registered one that it could copy a message into.
class Trials {
 public:
  Trials(Session& session, const Options& options)
      : stop_(session.stop()),
        options_(options),
        device_(session.endpoint().port.device),
        pd_(verbs::allocate_pd(device_.context())),
        message_(options.largest, {.huge_pages = options.huge_pages, .pattern = 0x5a}),
        staging_(options.largest, {.huge_pages = options.huge_pages}) {
    message_.prepare(stop_);
    staging_.prepare(stop_);
  }

  // The two ways take turns, so that drift favours neither.
  result::CopyCosts measure(uint64_t size) {
    stats::Recorder copies;
    stats::Recorder registrations;
    const Deadline enough = Deadline::after(200ms);
    // The first turn warms up, and says in full why a registration fails.
    copy(size);
    verbs::register_memory(*pd_, message_.bytes().first(size), kAccess, options_.registration);
    for (uint32_t trial = 0; trial < options_.count && (trial < 5 || !enough.expired()); ++trial) {
      stop_.check();
      copies.add(copy(size));
      registrations.add(register_and_deregister(size));
    }
    return {size, copies.distribution().percentile(50),
            registrations.distribution().percentile(50)};
  }

 private:
  static constexpr unsigned kAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ;

  uint64_t copy(uint64_t size) {
    const uint64_t start = Clock::now();
    std::memcpy(staging_.data(), message_.data(), size);
    return Clock::now() - start;
  }

  uint64_t register_and_deregister(uint64_t size) {
    const auto bytes = message_.bytes().first(size);
    const verbs::Registration registration(bytes, kAccess, options_.registration);
    const uint64_t start = Clock::now();
    auto region =
        verbs::own<verbs::Mr>(registration.attempt(*pd_), "register a buffer", registration.call());
    if (options_.registration.prefetch) verbs::prefetch(*region, bytes);
    verbs::require(ibv_dereg_mr(region.release()), "deregister a buffer", "ibv_dereg_mr");
    return Clock::now() - start;
  }

  const Stop& stop_;
  const Options& options_;
  verbs::Device device_;
  verbs::Pd pd_;
  memory::Buffer message_;
  memory::Buffer staging_;
};

void run_registration(Session& session) {
  const auto options = session.options<Options>();
  session.endpoint();
  memory::require_memory(options.largest, 2, {.huge_pages = options.huge_pages});
  result::Result& result = session.result();
  std::vector<result::CopyCosts>& sizes = result.details.sizes;
  host::run_threads(1, session.placement(), session.stop(), [&](size_t /*thread*/) {
    Trials trials(session, options);
    const uint64_t start = Clock::now();
    const Finally keep([&] { result.elapsed_ns = Clock::now() - start; });
    for (uint64_t size = kKiB; size <= options.largest; size *= 2) {
      session.progress().begin(format_size(size));
      sizes.push_back(trials.measure(size));
    }
  });
  if (const auto size = break_even_of(sizes)) result.set(kBreakEven, *size);
  result.set(kCostRatio, static_cast<double>(sizes.back().register_ns) /
                             static_cast<double>(std::max<uint64_t>(sizes.back().copy_ns, 1)));
  if (options.registration.odp != verbs::Odp::off && !options.registration.prefetch)
    result.warn(
        "the device's page faults come later, and are not in these figures; add --prefetch");
}

}  // namespace

const Benchmark kBenchmark{
    .name = "registration",
    .summary = "find the size at which registering a buffer beats copying it",
    .example = "rdmascope registration --huge-pages transparent",
    .peers = PeerCount::none,
    .describe = options::describe<Options>,
    .declared = &kDeclared,
    .validate = validate_registration,
    .run = run_registration};

}  // namespace rdmascope::benchmarks::registration
