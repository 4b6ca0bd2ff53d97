#include <fmt/format.h>
#include <fmt/ranges.h>

#include <initializer_list>

#include "base/text.h"
#include "base/units.h"
#include "benchmarks/resource/kind.h"
#include "benchmarks/resource/resource.h"
#include "compat/common.h"
#include "flow/run.h"
#include "report/output.h"
#include "result/details.h"
#include "result/result.h"

namespace rdmascope::compat {
namespace {

/// To the largest unit that fits: no decimals if exact, one from ten up, else two.
std::string scaled(uint64_t value, uint64_t base, std::initializer_list<std::string_view> units) {
  uint64_t divisor = 1;
  const auto* unit = units.begin();
  for (; unit + 1 != units.end() && value / divisor >= base; ++unit) divisor *= base;
  const double amount = static_cast<double>(value) / static_cast<double>(divisor);
  const int inexact_decimals = amount >= 10 ? 1 : 2;
  return fmt::format("{:.{}f}{}", amount, value % divisor == 0 ? 0 : inexact_decimals, *unit);
}

std::string scaled_size(uint64_t bytes) {
  return scaled(bytes, kKiB, {" B", " KiB", " MiB", " GiB", " TiB"});
}

std::string scaled_count(uint64_t count) { return scaled(count, 1000, {"", " k", " M", " G"}); }

std::string scaled_time(uint64_t time_ns) {
  return scaled(time_ns, 1000, {" ns", " us", " ms", " s"});
}

std::string latency_line(const std::string& label, const result::Times& times) {
  if (times.count == 0) return "";
  return fmt::format("{} lat:  min={}, max={}, avg={}, tot={}\n", label,
                     scaled_time(times.min_ns.value_or(0)), scaled_time(times.max_ns.value_or(0)),
                     scaled_time(times.sum_ns / times.count), scaled_time(times.sum_ns));
}

/// The lines of one thread's figures, or of one interval's. `prefix` is "size: 4 KiB " or empty.
std::string thread_lines(const result::ThreadTimes& figures, const std::string& prefix) {
  const std::string lines = latency_line(prefix + "alloc", figures.create) +
                            latency_line(prefix + "free ", figures.destroy);
  if (lines.empty()) return "";
  return lines + fmt::format("issued:  {}\n", scaled_count(figures.iterations));
}

/// Those of every thread that measured anything, and after a crash the kernel's clean-up.
std::string result_lines(const result::Result& result, const std::string& prefix) {
  std::string lines;
  for (const result::ThreadTimes& figures : result.details.threads) {
    lines += thread_lines(figures, prefix);
  }
  if (const result::Step* cleanup = result.find_step("cleanup");
      cleanup != nullptr && result.has(benchmarks::resource::kLeaked)) {
    lines += fmt::format("cleanup: {}\nleaked:  {}\n", scaled_time(cleanup->samples.max),
                         scaled_count(result.count(benchmarks::resource::kLeaked)));
  }
  return lines;
}

using namespace benchmarks::resource;

struct ResourceLatFlags {
  std::string resource = "mr";
  std::string device;
  uint64_t count = 1;
  uint64_t iterations = 1;
  uint32_t threads = 1;
  uint64_t size = host::page_size();
  uint64_t align = host::page_size();
  bool all_sizes = false;
  bool assign = false;
  bool huge = false;
  bool mmap = false;
  bool odp = false;
  bool lock = false;
  bool fault = false;
  std::string pattern;
  std::optional<uint64_t> rlimit;
  bool drop_ipc = false;
  Duration interval{};
  bool wait = false;
  bool segfault = false;
  bool ioctl = false;
  bool devx = false;
  bool version = false;
  Duration timeout = 10s;
  std::string json;

  void describe(options::Table& table) {
    table.text("resource", "KIND", resource, "the kind of object, as for resource").letter('R');
    table.text("ibdev", "NAME", device, "the RDMA device").letter('d');
    table.count("count", count, "objects for each thread").range(1, 1'000'000'000).letter('c');
    table.count("iter", iterations, "how often to create and destroy them").at_least(1).letter('i');
    table.count("threads", threads, "threads that start together").range(1, 1024).letter('t');
    table.size("size", size, "the size of a memory region").range(1, kGiB * kGiB).letter('s');
    table.size("align", align, "the memory's alignment").letter('l');
    table.flag("all", all_sizes, "every size from a page, doubling, up to --size").letter('A');
    table.flag("assign", assign, "give each region pages of its own").letter('a');
    table.flag("huge", huge, "use huge pages of 2 MiB").letter('u');
    table.flag("mmap", mmap, "take the memory from mmap").letter('m');
    table.flag("odp", odp, "on-demand paging").letter('o');
    table.flag("lock", lock, "lock the pages before registering").letter('L');
    table.flag("fault", fault, "read each page before registering").letter('f');
    table.text("pattern", "CHAR", pattern, "fill the memory with this character").letter('p');
    table.size("rlimit", rlimit, "set the limit on locked memory").letter('r');
    table.flag("drop_ipc", drop_ipc, "give up CAP_IPC_LOCK").letter('D');
    table.duration("interval", interval, "report every so many seconds").letter('I');
    table.flag("wait", wait, "wait for Enter before creating and before destroying").letter('W');
    table.flag("segfault", segfault, "time the kernel's clean-up after a crash").letter('F');
    table.flag("ioctl", ioctl, "destroy by a raw ioctl").letter('O');
    table.flag("devx", devx, "create CQs through mlx5 DEVX").letter('x');
    table.flag("version", version, "print the version").letter('v');
    table.duration("timeout", timeout, "the longest wait for the kernel's clean-up");
    table.text("json", "FILE", json, "write the result as JSON; - is standard output");
  }
};

const Kind& parse_kind(const std::string& name) {
  const auto* found = std::ranges::find(kKinds, name, &Kind::name);
  if (found != kKinds.end() && (*found)->needs_device) return **found;
  throw usage_error(fmt::format("--resource cannot be '{:.40}'", name),
                    fmt::format("give one of {}", fmt::join(names_in_all(), ", ")));
}

// As the original does, though a window has no size.
bool shows_size(const Kind& kind) { return &kind == &kMemoryRegion || &kind == &kMemoryWindow; }

std::vector<uint64_t> sizes_of(const ResourceLatFlags& flags, const Kind& kind) {
  std::vector<uint64_t> sizes;
  if (flags.all_sizes && shows_size(kind)) {
    for (uint64_t size = host::page_size(); size < flags.size; size *= 2) sizes.push_back(size);
  }
  sizes.push_back(flags.size);
  return sizes;
}

options::Settings memory_settings(const ResourceLatFlags& flags, uint64_t size) {
  options::Settings settings{{"size", std::to_string(size)},
                             {"align", std::to_string(flags.align)},
                             {"pages", flags.assign ? "dedicated" : "shared"},
                             {"prefault", flags.fault ? "read" : "none"},
                             {"odp", flags.odp ? "explicit" : "off"},
                             {"keep-memory", "true"}};
  if (flags.huge) settings["huge-pages"] = "2M";
  if (flags.mmap) settings["mmap"] = "true";
  if (flags.lock) settings["lock"] = "true";
  if (!flags.pattern.empty()) {
    settings["fill"] = std::to_string(static_cast<uint8_t>(flags.pattern.front()));
  }
  return settings;
}

options::Settings settings_of(const ResourceLatFlags& flags, const Kind& kind, uint64_t size) {
  options::Settings settings{{"kind", flags.resource},
                             {"count", std::to_string(flags.count * flags.threads)},
                             {"iterations", std::to_string(flags.iterations)},
                             {"threads", std::to_string(flags.threads)},
                             {"timeout", format_duration(flags.timeout)}};
  if (kind.is_memory) settings.merge(memory_settings(flags, size));
  if (!flags.device.empty()) settings["device"] = flags.device;
  if (flags.rlimit) settings["memlock"] = std::to_string(*flags.rlimit);
  if (flags.drop_ipc) settings["drop-ipc-lock"] = "true";
  if (flags.interval > 0s) settings["interval"] = format_duration(flags.interval);
  if (flags.wait) settings["pause"] = "true";
  if (flags.devx) settings["devx"] = "true";
  if (flags.ioctl) settings["destroy"] = "ioctl";
  if (flags.segfault) {
    // The original does not survive its first iteration.
    settings["destroy"] = "crash";
    settings["iterations"] = "1";
  }
  return settings;
}

std::string configuration_lines(const ResourceLatFlags& flags) {
  const auto state = [](bool enabled) { return enabled ? "enabled" : "disabled"; };
  return fmt::format(
      "Configuration\npid     = {}\nalign   = {}\ncount   = {}\nhugetlb = {}\nodp     = {}\n"
      "mmap    = {}\n",
      getpid(), scaled_size(flags.align), scaled_count(flags.count), state(flags.huge),
      state(flags.odp), state(flags.mmap));
}

int run_resource_lat(const Invocation& invocation) {
  const auto flags = options::from_settings<ResourceLatFlags>(invocation.settings);
  if (flags.version) {
    fmt::print("rdma_resource_lat (rdmascope) {}\n", kVersion);
    return 0;
  }
  const Kind& kind = parse_kind(flags.resource);
  std::vector<std::pair<uint64_t, Job>> jobs;
  for (const uint64_t size : sizes_of(flags, kind)) {
    jobs.emplace_back(size, make_job(kBenchmark, settings_of(flags, kind, size)));
  }
  const report::OutputOptions output{.json = flags.json};

  const auto print = [stream = output.shows_tables() ? stdout : stderr](const std::string& text) {
    std::fputs(text.c_str(), stream);
    std::fflush(stream);
  };

  const auto measure = [&](result::Document& document) {
    print(configuration_lines(flags));
    Progress progress;
    for (const auto& [size, job] : jobs) {
      const std::string prefix = shows_size(kind) ? "size: " + scaled_size(size) + " " : "";
      progress.listen([&print, prefix](const Notice& notice) {
        const std::optional<Interval>& interval = notice.interval;
        print(interval && interval->create && interval->destroy
                  ? thread_lines({{},
                                  {},
                                  interval->iterations.value_or(0),
                                  *interval->create,
                                  *interval->destroy},
                                 prefix)
                  : notice.text + '\n');
      });
      RunResult run =
          run_as_client(kBenchmark, job.points.front(), {}, {invocation.interrupt, progress});
      document.record_host(run.hosts.front());
      const result::Result& result = document.results.emplace_back(std::move(run.result));
      print(result_lines(result, prefix));
      if (result.status != result::Status::ok) break;
    }
  };
  return run_and_publish(
      invocation, {.timeout = timeout_of(jobs.front().second.points.front()), .json = flags.json},
      "resource", measure);
}

}  // namespace

Command resource_lat_command() {
  return {.name = "rdma_resource_lat",
          .summary = "resource, with the flags and the table of rdma_resource_lat",
          .example = "rdmascope rdma_resource_lat -R qp -c 1k",
          .options = options::describe<ResourceLatFlags>(),
          .run = run_resource_lat,
          .is_stand_in = true};
}

}  // namespace rdmascope::compat
