#include "report/output.h"

#include <fmt/format.h>
#include <unistd.h>

#include <map>

#include "diagnosis/explain.h"
#include "host/files.h"
#include "judge/verdict.h"
#include "report/formats.h"
#include "report/views.h"
#include "result/document.h"

namespace rdmascope::report {
namespace {

void print_problems(const result::Document& document, const OutputOptions& output,
                    bool hides_unsupported) {
  std::vector<Result> problems;
  for (const Result& result : document.results) {
    if (hides_unsupported && result.status == Status::unsupported) continue;
    problems.push_back({.errors = result.errors, .warnings = result.warnings});
    if (output.quiet) problems.back().warnings.clear();
  }
  print(problems_view(problems), stderr);
}

std::string render_folded_stacks(const result::Document& document, const std::string& path) {
  std::string text;
  for (const auto& [stack, samples] : folded_stacks_of(document.results, path))
    text += fmt::format("{} {}\n", stack, samples);
  return text;
}

std::string render_bad_hosts(const result::Document& document) {
  std::set<std::string> seen;
  std::string text;
  for (const Result& result : document.results) {
    for (const result::Finding& culprit : result.details.culprits) {
      for (const std::string& host : culprit.hosts) {
        if (result.status != Status::unsupported && seen.insert(host).second)
          text += printable(host) + '\n';
      }
    }
  }
  return text;
}

void write_result_files(const result::Document& document, const OutputOptions& output) {
  std::vector<OutputFile> files{
      {output.json, [&] { return result::to_text(result::to_json(document)); }},
      {output.csv,
       [&] {
         return render_csv(std::array{NamedRun{"", document}});
       }},
      {output.bad_hosts, [&] { return render_bad_hosts(document); }},
      {output.junit, [&] { return render_junit(document); }},
      {output.prometheus, [&] { return render_prometheus(document, output.prometheus); }}};
  for (const Result& result : document.results) {
    const std::string path = parameter_text(result, "profile");
    if (std::ranges::count(files, path, &OutputFile::path) == 0)
      files.push_back({path, [&document, path] { return render_folded_stacks(document, path); }});
  }
  write_files(files);
}

constexpr size_t kMostWaitingLines = 4096;

}  // namespace

Destinations OutputOptions::files() const {
  Destinations all{
      {"json", json, FileKind::result},  {"csv", csv, FileKind::csv},
      {"junit", junit, FileKind::junit}, {"bad-hosts", bad_hosts, FileKind::hosts},
      {"live", live, FileKind::live},    {"prometheus", prometheus, FileKind::prometheus}};
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

void OutputOptions::begin() const {
  keep_earlier_files(files());
  if (host::is_replaced_whole(live)) host::write_file(live, "");
  if (host::is_replaced_whole(prometheus))
    host::write_file(prometheus, render_prometheus({.unfinished = true}, prometheus));
}

void write_files(const std::vector<OutputFile>& files) {
  std::optional<Fault> failure;
  for (const auto& [path, render] : files) {
    try {
      if (!path.empty()) host::write_file(path, render());
    } catch (const Error& error) {
      if (failure) print_fault(*failure);
      failure = error.fault();
    }
  }
  if (failure) throw Error(*failure);
}

void print_fault(const Fault& fault) { print(fault_view(diagnosis::explain(fault)), stderr); }

void publish(const result::Document& document, const OutputOptions& output,
             bool hides_unsupported) {
  const result::Verdict verdict = document.verdict.value_or(result::Verdict());
  if (output.is_terse) {
    if (verdict.outcome != result::Outcome::pass) {
      const size_t more = verdict.reasons.size() - std::min<size_t>(verdict.reasons.size(), 1);
      fmt::print(stderr, "{}{}\n",
                 printable(headline_of(verdict, verdict.reasons.empty() ? "" : verdict.reasons[0])),
                 more == 0 ? "" : fmt::format(" (and {} more)", more));
    }
    return write_result_files(document, output);
  }
  if (output.shows_tables()) {
    Blocks tables = tables_of(document.results);
    if (output.histogram) tables += histograms_view(document.results);
    if (!tables.empty()) print(tables + Line() + hosts_view(document.hosts), stdout);
  }
  print_problems(document, output,
                 hides_unsupported && verdict.outcome != result::Outcome::unsupported);
  if (output.shows_tables() || verdict.outcome != result::Outcome::pass) {
    print(apart(checks_view(document)) + apart(culprit_checks_view(document.results)) + Line() +
              verdict_view(verdict, subject_of(document)),
          output.shows_tables() ? stdout : stderr);
  }
  write_result_files(document, output);
}

void publish_files(const result::Document& document, const OutputOptions& output) {
  print_problems(document, output, false);
  write_result_files(document, output);
}

void Outlet::work_off(Queue& queue) {
  std::unique_lock lock(queue.mutex);
  while (true) {
    queue.changed.wait(lock, [&] { return queue.is_closed || !queue.waiting.empty(); });
    if (queue.waiting.empty()) break;
    const Write write = std::move(queue.waiting.front());
    queue.waiting.pop_front();
    lock.unlock();
    write();
    lock.lock();
    ++queue.written;
    queue.changed.notify_all();
  }
  queue.has_ended = true;
  queue.changed.notify_all();
}

void Outlet::push(Write write) {
  const std::lock_guard lock(queue_->mutex);
  if (queue_->waiting.size() == most_waiting_) queue_->waiting.pop_front();
  queue_->waiting.push_back(std::move(write));
  ++queue_->pushed;
  queue_->changed.notify_all();
}

uint64_t Outlet::close() {
  if (!thread_.joinable()) return 0;
  Queue& queue = *queue_;
  std::unique_lock lock(queue.mutex);
  queue.is_closed = true;
  queue.changed.notify_all();
  for (const Deadline deadline = Deadline::after(10s); !queue.has_ended && !deadline.expired();) {
    const uint64_t before = queue.written;
    if (!queue.changed.wait_for(lock, 2s,
                                [&] { return queue.has_ended || queue.written > before; }))
      break;
  }
  queue.waiting.clear();
  queue.has_ended ? thread_.join() : thread_.detach();
  return queue.pushed - queue.written;
}

LiveOutput::LiveOutput(Progress& progress, OutputOptions output)
    : progress_(progress), output_(std::move(output)) {
  if (!output_.quiet) {
    progress_line_.emplace(progress);
    terminal_.emplace(kMostWaitingLines);
  }
  if (!output_.live.empty()) {
    live_file_ = std::make_shared<host::Appender>(output_.live);
    live_.emplace(kMostWaitingLines);
  }
  if (host::is_replaced_whole(output_.prometheus)) {
    prometheus_.emplace(1);
    prometheus_of_points_ = render_prometheus({.unfinished = true}, output_.prometheus);
  }
  progress.listen([this](const Notice& notice) { take(notice); });
}

Outlet::Write LiveOutput::guarded(Outlet::Write write, bool is_live) const {
  return [write = std::move(write), is_live, failure = failure_] {
    try {
      write();
    } catch (const std::exception&) {
      const std::lock_guard lock(failure->mutex);
      std::optional<Fault>& first = is_live ? failure->of_live : failure->first;
      if (!first) first = current_fault();
    }
  };
}

void LiveOutput::take(const Notice& notice) {
  if (terminal_) {
    terminal_->push(guarded([notice, stream = output_.shows_tables() ? stdout : stderr] {
      ProgressLine::clear();
      print(notice.interval && notice.text.empty()
                ? interval_view(*notice.interval, notice.is_of_several_ports)
                : Line{notice.text},
            stream);
    }));
  }
  if (!notice.interval) return;
  const std::lock_guard lock(mutex_);
  if (live_) {
    live_->push(guarded(
        [interval = *notice.interval, point = finished_points_, file = live_file_] {
          Json line = encode(interval);
          line["result"] = point;
          line.update(encode(interval.metrics));
          file->write(line.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n');
        },
        /*is_live=*/true));
  }
  if (!prometheus_) return;
  intervals_[{notice.interval->device, notice.interval->thread.value_or(0)}] = *notice.interval;
  refresh_prometheus();
}

void LiveOutput::refresh_prometheus() {
  std::vector<Interval> latest;
  latest.reserve(intervals_.size());
  for (const auto& [source, interval] : intervals_) latest.push_back(interval);
  prometheus_.value().push(
      guarded([latest, points = prometheus_of_points_, path = output_.prometheus] {
        host::write_file(path, points + render_prometheus_intervals(latest, path));
      }));
}

// Between points, so that it disturbs none. The file grows with each, so a sweep of thousands of
// short ones saves less often.
void LiveOutput::save(result::Document& document) {
  document.unfinished = true;
  const Finally goes_on([&] { document.unfinished = false; });
  const uint64_t start = Clock::now();
  const bool has_time = saving_ns_ <= nanoseconds(1s) + (start - started_) / 10;
  if (has_time && host::is_replaced_whole(output_.json)) {
    guarded([&] {
      judge::judge_as_it_stands(document, false, true);
      host::write_file(output_.json, result::to_text(result::to_json(document)));
    })();
  }
  const std::lock_guard lock(mutex_);
  finished_points_ = document.results.size();
  intervals_.clear();
  if (has_time && prometheus_) {
    prometheus_of_points_ = render_prometheus(document, output_.prometheus);
    refresh_prometheus();
  }
  saving_ns_ += Clock::now() - start;
}

std::optional<Fault> LiveOutput::finish(result::Document& document) {
  progress_.listen(nullptr);
  const uint64_t unshown = terminal_ ? terminal_->close() : 0;
  const uint64_t unwritten = live_ ? live_->close() : 0;
  prometheus_.reset();
  progress_line_.reset();
  if (document.results.empty()) return {};
  result::Result& last = document.results.back();
  const char* too_slow = "its reader was too slow, and the run does not wait for it";
  if (unshown > 0)
    last.warn(fmt::format("the output lacks {}: {}", format_count(unshown, "line"), too_slow));
  const std::lock_guard lock(failure_->mutex);
  if (const std::optional<Fault>& fault = failure_->first)
    last.warn(fmt::format("while the run lasted, it {}; {}", fault->headline(), fault->remedy));
  if (unwritten == 0 || failure_->of_live) return failure_->of_live;
  return Fault{.message = "--live lacks " + format_count(unwritten, "line"),
               .cause = too_slow,
               .remedy = "write it to a file, or give a longer --interval"};
}

}  // namespace rdmascope::report
