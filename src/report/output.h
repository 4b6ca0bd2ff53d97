#pragma once

#include <fmt/format.h>

#include <condition_variable>
#include <deque>
#include <thread>

#include "base/clock.h"
#include "base/stop.h"
#include "base/text.h"
#include "flow/progress.h"
#include "host/files.h"
#include "options/table.h"
#include "report/destinations.h"
#include "result/document.h"

namespace rdmascope::report {

/// Where results go.
struct OutputOptions {
  std::string json;
  std::string csv;
  std::string prometheus;
  bool quiet = false;
  bool histogram = false;
  /// All that is printed is one line with the reason, unless it passes.
  bool is_terse = false;
  /// Only `run` has this option.
  std::string junit;
  /// Only the commands with intervals have this one.
  std::string live;
  /// Only `mesh` and `run` have this one.
  std::string bad_hosts;
  /// Those that a benchmark's own options name.
  Destinations others;

  void describe(options::Table& table) {
    table.text("json", "FILE", json, "write the result as JSON; - is standard output");
    table.text("csv", "FILE", csv, "write the result as CSV; - is standard output").for_measuring();
    table
        .text("prometheus", "FILE", prometheus,
              "keep the figures in this file, for node_exporter's textfile collector")
        .for_measuring();
    table.flag("quiet", quiet, "print only errors");
    table.flag("histogram", histogram, "draw the distribution under the table").for_measuring();
  }

  Destinations files() const;
  /// Call it just before the run, so that no file passes an earlier run off as this one.
  void begin() const;
  /// Not under --quiet, nor when standard output carries a file.
  bool shows_tables() const {
    return !quiet && json != "-" && csv != "-" && junit != "-" && live != "-" &&
           prometheus != "-" && bad_hosts != "-";
  }
};

struct LiveOption {
  std::string live;

  void describe(options::Table& table) {
    table.text("live", "FILE", live,
               "write a line of JSON for each --interval, as it ends; - is standard output");
  }
};

struct BadHostsOption {
  std::string bad_hosts;

  void describe(options::Table& table) {
    table.text("bad-hosts", "FILE", bad_hosts,
               "write the hosts to take out of service, one a line");
  }
};

/// A file to write, if it has a path; "-" is standard output.
struct OutputFile {
  std::string path;
  std::function<std::string()> render;
};

/// Writes each, whatever becomes of the others. Throws the last failure, and prints any before it.
void write_files(const std::vector<OutputFile>& files);

/// For a fault outside any result.
void print_fault(const Fault& fault);

/// Prints the tables on standard output, the warnings and errors on standard error, then the checks
/// and the verdict, and writes the files. With `hides_unsupported`, what was skipped is no error,
/// unless it decides the verdict.
void publish(const result::Document& document, const OutputOptions& output,
             bool hides_unsupported = false);
/// For a stand-in, whose standard output is its old tool's: only the problems and the files.
void publish_files(const result::Document& document, const OutputOptions& output);

/// Does the writing to one place on a thread of its own, so that a full pipe, a paused terminal or
/// a slow disk holds up nobody else. When too much is waiting, the oldest is dropped.
class Outlet {
 public:
  /// It must own all that it uses, since one that is stuck is left behind. It must not throw.
  using Write = std::function<void()>;

  explicit Outlet(size_t most_waiting)
      : most_waiting_(most_waiting), thread_([queue = queue_] { work_off(*queue); }) {}

  ~Outlet() { close(); }

  void push(Write write);
  /// Waits for what is queued while the writing moves on, and gives how many were never written.
  uint64_t close();

 private:
  struct Queue {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Write> waiting;
    uint64_t pushed = 0;
    uint64_t written = 0;
    bool is_closed = false;
    bool has_ended = false;
  };

  static void work_off(Queue& queue);

  size_t most_waiting_;
  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
  std::thread thread_;
};

/// While it lives, a terminal has a line that follows a run's progress.
class ProgressLine {
 public:
  explicit ProgressLine(const Progress& progress) : progress_(progress) {
    if (isatty(STDERR_FILENO) != 0) follower_ = std::thread([this] { follow(); });
  }

  ~ProgressLine() {
    raise_event(finished_.get());
    if (follower_.joinable()) follower_.join();
  }

  /// Makes room for other text.
  static void clear() {
    if (isatty(STDERR_FILENO) != 0) std::fputs(kClearLine, stderr);
  }

 private:
  static constexpr const char* kClearLine = "\r\033[K";

  void follow() const {
    pollfd finished{finished_.get(), POLLIN, 0};
    uint64_t seconds = 0;
    while (poll(&finished, 1, 1000) <= 0) {
      const auto [stage, done, total] = progress_.read();
      std::string amount = done == 0 ? "" : ": " + format_count(done);
      if (total > 0) amount = fmt::format(": {} of {}", format_count(done), format_count(total));
      std::fputs(
          fmt::format("{}{}{} ({} s)", kClearLine, printable(stage), amount, ++seconds).c_str(),
          stderr);
    }
    if (seconds > 0) std::fputs(kClearLine, stderr);
  }

  const Progress& progress_;
  Descriptor finished_ = make_event();
  std::thread follower_;
};

/// All that is written while a run lasts: its progress, its notices and intervals, and its results
/// so far. Make it after the last fork.
class LiveOutput {
 public:
  LiveOutput(Progress& progress, OutputOptions output);
  ~LiveOutput() { progress_.listen(nullptr); }

  /// Keeps the files current. Call it between points.
  void save(result::Document& document);

  /// Ends the output, and gives why --live is not whole. Any lesser loss is a warning of the last
  /// result.
  std::optional<Fault> finish(result::Document& document);

 private:
  /// What the outlets' threads share with this one.
  struct Failure {
    std::mutex mutex;
    std::optional<Fault> first;
    std::optional<Fault> of_live;
  };

  void take(const Notice& notice);
  void refresh_prometheus();
  Outlet::Write guarded(Outlet::Write write, bool is_live = false) const;

  Progress& progress_;
  const OutputOptions output_;
  const std::shared_ptr<Failure> failure_ = std::make_shared<Failure>();
  const uint64_t started_ = Clock::now();
  uint64_t saving_ns_ = 0;
  std::optional<ProgressLine> progress_line_;
  std::optional<Outlet> terminal_;
  std::shared_ptr<host::Appender> live_file_;
  std::optional<Outlet> live_;
  std::optional<Outlet> prometheus_;

  std::mutex mutex_;  // guards those below
  size_t finished_points_ = 0;
  std::string prometheus_of_points_;
  /// The latest of each port, or of each thread.
  std::map<std::pair<std::string, uint64_t>, Interval> intervals_;
};

}  // namespace rdmascope::report
