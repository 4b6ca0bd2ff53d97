#include <fmt/format.h>

#include <algorithm>


#include "benchmarks/connect/metrics.h"
#include "catalog/schemas.h"
#include "judge/verdict.h"
#include "report/formats.h"
#include "report/html/charts.h"
#include "report/html/style_sheet.h"

namespace rdmascope::report::html {
namespace {

Subject gather(const std::string& benchmark, std::span<const NamedRun> runs) {
  Subject subject{benchmark, std::vector<std::vector<Result>>(runs.size())};
  std::vector<Result> examples;
  for (size_t run = 0; run < runs.size(); ++run) {
    subject.run_names.push_back(runs[run].name);
    std::ranges::copy_if(runs[run].document.results, std::back_inserter(subject.results[run]),
                         [&](const Result& result) { return result.benchmark == benchmark; });
    for (result::Point& point : result::points_of(subject.results[run], schema_of)) {
      examples.push_back({benchmark, point.example().parameters});
      if (!point.measured().empty()) subject.points.push_back({std::move(point), run});
    }
  }
  subject.names = PointNames(examples);
  return subject;
}

// A chart must not let a phased connection's time pass for its cost.
std::string_view caveat_for(const Subject& subject) {
  const auto is_queued = [](const RunPoint& point) {
    return schema_of(point.example()).declared == &benchmarks::connect::kDeclared &&
           is_phased(point.example());
  };
  if (std::ranges::none_of(subject.points, is_queued)) return "";
  return "<p>Without --window or --rate, full_connect includes the wait behind the other "
         "connections, so it is not one connection's cost.</p>\n";
}

std::string render_run_tables(const std::vector<Result>& results) {
  const bool has_failure = std::ranges::count(results, Status::failed, &Result::status) > 0;
  return fmt::format("{}<div class='problems{}'>{}</div>\n", to_html(tables_of(results)),
                     has_failure ? " failed" : "", to_html(problems_view(results)));
}

std::string render_verdict(const result::Verdict& verdict, const std::string& subject) {
  constexpr size_t kMostShown = 10;
  std::string items;
  for (size_t i = 0; i < std::min(verdict.reasons.size(), kMostShown); ++i)
    items += "<li>" + escape(verdict.reasons[i]) + "</li>\n";
  if (verdict.reasons.size() > kMostShown)
    items += fmt::format("<li>and {} more, in the result file</li>\n",
                         verdict.reasons.size() - kMostShown);
  return fmt::format("<div class='verdict{}'><p class='headline'>{}</p>\n{}</div>\n",
                     verdict.outcome == result::Outcome::pass ? " good" : "",
                     escape(headline_of(verdict, subject)),
                     items.empty() ? "" : "<ul>\n" + items + "</ul>\n");
}

/// What the page opens with: each run's verdict, and for two runs that of their comparison.
std::string render_summary(std::span<const NamedRun> runs) {
  std::string verdicts;
  for (const auto& [name, document] : runs)
    verdicts += render_verdict(document.verdict.value_or(result::Verdict()),
                               name + ", " + subject_of(document));
  if (runs.size() != 2) return verdicts;
  const result::Comparison comparison =
      result::compare({&runs[0].document, 1}, {&runs[1].document, 1}, {.schema_of = schema_of});
  if (comparison.figure_count() == 0) return verdicts;
  // First, since two runs that passed must not hide a regression between them.
  return render_verdict(judge::verdict_of(comparison, /*is_strict=*/false),
                        fmt::format("{} (new) against {} (old)", runs[1].name, runs[0].name)) +
         verdicts + to_html(comparison_view(comparison, /*shows_all=*/false));
}

std::string render_section(const Subject& subject) {
  std::string text = fmt::format(
      "<div class='charts'>\n{}{}{}{}{}{}{}{}</div>\n", draw_timelines(subject),
      draw_heat_maps(subject), draw_waterfalls(subject), draw_sweeps(subject), draw_curves(subject),
      draw_series_over_time(subject), draw_tails(subject), draw_flame_graphs(subject));
  text += caveat_for(subject);
  for (size_t run = 0; run < subject.results.size(); ++run) {
    if (subject.results[run].empty()) continue;
    if (subject.results.size() > 1) text += "<h3>" + escape(subject.run_names[run]) + "</h3>\n";
    text += render_run_tables(subject.results[run]);
  }
  return text;
}

}  // namespace

std::string render_page(std::span<const NamedRun> runs) {
  std::string origins;
  std::vector<std::string> benchmarks;
  for (const auto& [name, document] : runs) {
    origins += fmt::format("<h3>{}</h3>\n<div class='origin'>{}</div>\n{}", escape(name),
                           to_html(origin_view(document)), to_html(checks_view(document)));
    for (const Result& result : document.results) result::add_once(benchmarks, result.benchmark);
  }
  std::string links;
  std::string sections;
  size_t number = 0;
  for (const std::string& benchmark : benchmarks) {
    links += fmt::format("<a href='#section-{}'>{}</a>\n", ++number, escape(benchmark));
    sections += fmt::format("<h2 id='section-{}'>{}</h2>\n{}", number, escape(benchmark),
                            render_section(gather(benchmark, runs)));
  }
  return fmt::format(
      "<!doctype html>\n<html lang='en'>\n<head>\n<meta charset='utf-8'>\n"
      "<meta http-equiv='Content-Security-Policy' "
      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
      "<title>rdmascope report</title>\n<style>{}</style>\n</head>\n<body>\n"
      "<h1>rdmascope report</h1>\n{}<nav>{}</nav>\n{}{}</body>\n</html>\n",
      kStyleSheet, render_summary(runs), links, origins, sections);
}

}  // namespace rdmascope::report::html
