#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <csignal>

#include "benchmarks/resource/resource.h"
#include "diagnosis/explain.h"
#include "host/process.h"
#include "host/watchdog.h"
#include "verbs/netlink.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// The same on x86-64 and aarch64. The headers of glibc 2.28 lack it.
constexpr long kPidfdOpen = 434;

void write_report(Descriptor& pipe, const result::Result& report) {
  const std::string text = encode(report).dump();
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t written = write(pipe.get(), rest.data(), rest.size());
    if (written <= 0) break;
    rest.remove_prefix(static_cast<size_t>(written));
  }
  pipe.reset();
}

// Runs in the child: it reports through `pipe`, then holds its objects until it is killed.
int hold_objects(Options options, Session& session, Descriptor& pipe) {
  Stop stop(host::ignore_interruptions());
  options.iterations = 1;
  options.pause = false;
  options.interval.reset();
  result::Result report{.benchmark = "resource"};
  Progress unseen;
  Measurement measurement(options, &session.endpoint(), stop, unseen);
  const host::Watchdog watchdog(session.common().timeout, stop.interrupt(),
                                [&](const Fault& fault) {
                                  report.add_error(diagnosis::explain(fault));
                                  write_report(pipe, report);
                                  return 1;
                                });
  try {
    measurement.run(session.placement(), [&] {
      if (measurement.has_failed()) return;
      measurement.publish(report);
      write_report(pipe, report);
      while (true) ::pause();
    });
  } catch (const std::exception&) {
    measurement.publish(report);
    report.add_error(diagnosis::explain(current_fault()));
  }
  write_report(pipe, report);
  return 1;
}

/// A child that holds objects.
class HoldingChild {
 public:
  HoldingChild(const Options& options, Session& session) : session_(session) {
    std::array<int, 2> ends{};
    verbs::require(pipe2(ends.data(), O_CLOEXEC), "make a pipe", "pipe2");
    from_child_ = Descriptor(ends[0]);
    Descriptor to_parent(ends[1]);
    child_.emplace([&] { return hold_objects(options, session, to_parent); });
    exit_watch_ = Descriptor(static_cast<int>(syscall(kPidfdOpen, child_->pid(), 0)));
    if (!exit_watch_ && errno == ENOSYS) {
      throw unsupported_error("--destroy crash needs pidfd_open", "the kernel is older than 5.3",
                              "leave --destroy out");
    }
    if (!exit_watch_) throw call_error("could not watch the child", "pidfd_open");
  }

  /// Waits until it has made them. That takes as long as it takes, as it does without a child.
  result::Result read_report() {
    std::string text;
    std::array<char, 4096> piece{};
    while (session_.stop().wait_for(from_child_.get(), Deadline::after(24h))) {
      const ssize_t received = read(from_child_.get(), piece.data(), piece.size());
      if (received <= 0) break;
      text.append(piece.data(), static_cast<size_t>(received));
    }
    if (Json::accept(text)) return decode<result::Result>(Json::parse(text));
    throw Error({.message = "the child died before it had made its objects",
                 .cause = "it was killed, perhaps for lack of memory",
                 .remedy = "read dmesg, and ask for fewer"});
  }

  void kill_and_time(stats::Recorder& recorder) {
    const uint64_t start = Clock::now();
    child_->signal(SIGKILL);
    if (!session_.stop().wait_for(exit_watch_.get(), Deadline::after(session_.common().timeout))) {
      recorder.fail();
      throw Error({.message = "the kernel has not cleaned up after the child",
                   .error_number = ETIMEDOUT,
                   .cause = "it takes longer than --timeout, or the driver is stuck",
                   .remedy = "raise --timeout, and read dmesg",
                   .step = "cleanup"});
    }
    recorder.record(start, Clock::now());
  }

 private:
  Session& session_;
  Descriptor from_child_;
  std::optional<host::Child> child_;
  Descriptor exit_watch_;
};

// Some drivers finish in the background.
verbs::ObjectCounts await_leftovers(const verbs::ObjectCounts& before, ibv_device& device,
                                    Session& session) {
  const Deadline deadline = Deadline::after(std::min<Duration>(session.common().timeout, 2s));
  while (true) {
    verbs::ObjectCounts left = host::moved(before, verbs::count_objects(device));
    if (left.empty() || deadline.expired()) return left;
    session.stop().sleep_until(Deadline::after(10ms));
  }
}

void report_leak(const verbs::ObjectCounts& left, result::Result& result) {
  std::vector<std::string> names;
  uint64_t total = 0;
  for (const auto& [name, count] : left) {
    names.push_back(fmt::format("{} {}", count, name));
    total += count;
  }
  result.set(kLeaked, total);
  result.details.leaked = left;
  if (total == 0) return;
  throw Error({.message = fmt::format("objects outlived the child: {}", fmt::join(names, ", ")),
               .cause = "the driver leaked them, or another program made as many meanwhile",
               .remedy = "see who holds them with rdma resource show, and repeat on an idle device",
               .step = "cleanup"});
}

// A child's own creating time comes back as its `elapsed_ns`.
void absorb(result::Result report, const Options& options, result::Result& result) {
  result::add_unlike_warnings(result, report.warnings);
  if (report.has(result::kDisturbed)) result.set(result::kDisturbed, 1);
  for (result::Step& step : report.steps) result.add_step(std::move(step));
  result.elapsed_ns += report.elapsed_ns;
  if (report.has(kCeiling)) {
    result.set(kCeiling, report.count(kCeiling));
    result.details.limit = report.details.limit;
  }
  if (options.iterations == 1 && !report.details.threads.empty()) {
    result.details.population = std::move(report.details.population);
    result.details.threads = std::move(report.details.threads);
  }
  if (!report.errors.empty()) throw Error(report.errors.front());
}

}  // namespace

void measure_crashes(const Options& options, Session& session) {
  result::Result& result = session.result();
  const verbs::ListedDevice device(session.endpoint().port.device);
  stats::Recorder cleanups;
  stats::Recorder empty_cleanups;
  const Finally publish([&] {
    session.add_step("cleanup", cleanups);
    session.add_step("empty_cleanup", empty_cleanups);
    if (!result.steps.empty()) derive_metrics(options, result.elapsed_ns, 0, result);
  });
  Options without_objects = options;
  without_objects.count = 0;

  for (uint64_t iteration = 0; iteration < options.iterations; ++iteration) {
    if (options.pause) wait_for_enter("create", session.progress(), session.stop());
    const verbs::ObjectCounts before = verbs::count_objects(device.get());
    HoldingChild holder(options, session);
    absorb(holder.read_report(), options, result);
    result.details.held = host::moved(before, verbs::count_objects(device.get()));
    if (options.pause) wait_for_enter("destroy", session.progress(), session.stop());
    holder.kill_and_time(cleanups);
    report_leak(await_leftovers(before, device.get(), session), result);

    HoldingChild empty(without_objects, session);
    absorb(empty.read_report(), options, result);
    empty.kill_and_time(empty_cleanups);
    if (!options.seeks_ceiling()) session.progress().advance(options.count);
  }
}

}  // namespace rdmascope::benchmarks::resource
