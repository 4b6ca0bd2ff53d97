#include "report/live_output.h"

#include "report/formats.h"
#include "report/views.h"
#include "result/format.h"

namespace rdmascope::report {
namespace {

constexpr size_t kMostWaitingLines = 4096;

}  // namespace

LiveOutput::LiveOutput(Progress& progress, OutputOptions output)
    : progress_(progress), output_(std::move(output)) {
  if (!output_.quiet) {
    progress_line_.emplace(progress);
    terminal_.emplace(kMostWaitingLines);
  }
  if (!output_.live.empty()) {
    if (host::is_replaced_whole(output_.live)) host::write_file(output_.live, "");
    live_file_ = std::make_shared<host::Appender>(output_.live);
    live_.emplace(kMostWaitingLines);
  }
  if (host::is_replaced_whole(output_.prometheus)) prometheus_.emplace(1);
  progress.listen([this](const Json& notice) { take(notice); });
}

Outlet::Write LiveOutput::guarded(Outlet::Write write) const {
  return [write = std::move(write), failure = failure_] {
    try {
      write();
    } catch (const std::exception&) {
      const std::lock_guard lock(failure->mutex);
      if (!failure->first) failure->first = current_fault();
    }
  };
}

void LiveOutput::take(Json notice) {
  const bool is_interval = notice.contains("metrics");
  if (terminal_ && (is_interval || notice.contains("text"))) {
    terminal_->push(guarded([notice, stream = output_.shows_tables() ? stdout : stderr] {
      const std::string text =
          notice.contains("text") ? notice.value("text", "") : render_interval(notice);
      ProgressLine::clear();
      std::fputs(printable_lines(text + '\n').c_str(), stream);
      std::fflush(stream);
    }));
  }
  if (!is_interval) return;
  for (const char* for_terminal : {"text", "is_one_of_several"}) notice.erase(for_terminal);
  const std::lock_guard lock(mutex_);
  notice["result"] = finished_points_;
  if (live_) {
    live_->push(guarded([line = notice, file = live_file_]() mutable {
      line.update(Json(line["metrics"]));
      file->write(line.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n');
    }));
  }
  if (!prometheus_) return;
  const std::string source = notice.value("device", "") + notice.value("thread", Json()).dump();
  intervals_[source] = std::move(notice);
  refresh_prometheus();
}

void LiveOutput::refresh_prometheus() {
  std::vector<Json> latest;
  latest.reserve(intervals_.size());
  for (const auto& [source, interval] : intervals_) latest.push_back(interval);
  prometheus_.value().push(
      guarded([latest, points = prometheus_of_points_, path = output_.prometheus] {
        host::write_file(path, points + render_prometheus_intervals(latest));
      }));
}

// Between points, so that it disturbs none. The file grows with each, so a sweep of thousands of
// short ones saves less often.
void LiveOutput::save(const result::Document& document) {
  const uint64_t start = Clock::now();
  const bool has_time = saving_ns_ <= nanoseconds(1s) + (start - started_) / 10;
  if (has_time && host::is_replaced_whole(output_.json)) {
    guarded([&] {
      Json file = result::to_json(document);
      file[result::kUnfinishedKey] = true;
      host::write_file(output_.json, result::to_text(file));
    })();
  }
  const std::lock_guard lock(mutex_);
  finished_points_ = document.results.size();
  intervals_.clear();
  if (has_time && prometheus_) {
    prometheus_of_points_ = render_prometheus(document, /*is_finished=*/false);
    refresh_prometheus();
  }
  saving_ns_ += Clock::now() - start;
}

void LiveOutput::finish(result::Document& document) {
  progress_.listen(nullptr);
  const uint64_t unshown = terminal_ ? terminal_->close() : 0;
  const uint64_t unwritten = live_ ? live_->close() : 0;
  prometheus_.reset();
  progress_line_.reset();
  if (document.results.empty()) return;
  result::Result& last = document.results.back();
  for (const auto& [lines, place] : {std::pair{unshown, "the output"}, {unwritten, "--live"}}) {
    if (lines == 0) continue;
    last.warn(fmt::format("{} lacks {}: its reader was too slow, and the run does not wait for it",
                          place, format_count(lines, "line")));
  }
  const std::lock_guard lock(failure_->mutex);
  if (const std::optional<Fault>& fault = failure_->first)
    last.warn(fmt::format("while the run lasted, it {}; {}", fault->headline(), fault->remedy));
}

}  // namespace rdmascope::report
