#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "benchmarks/connect/connect.h"
#include "catalog/schemas.h"
#include "judge/verdict.h"
#include "report/formats.h"
#include "report/html/drawing.h"

namespace rdmascope::report::html {
namespace {

// c0 to c7 colour a series, d0 to d3 dash it, and h0 to h5 shade a heat map from good to bad.
constexpr std::string_view kStyleSheet = R"(
:root {
  color-scheme: light dark;
  --page: #fff; --card: #f6f7f9; --ink: #1b1f24; --soft: #505862; --rule: #d7dbe0; --bad: #b3261e;
  --c0: #0b63b6; --c1: #c8500a; --c2: #0a7d55; --c3: #a83a8c;
  --c4: #846a00; --c5: #5a4fcf; --c6: #0a7f94; --c7: #5c636b;
  --h0: #e6eef7; --h1: #c3d7ee; --h2: #94b8e0; --h3: #35699f; --h4: #1f4c7e; --h5: #0e2c52;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #14171b; --card: #1d2127; --ink: #e6e9ed; --soft: #aab2bc; --rule: #363c45;
    --bad: #ff8a80;
    --c0: #62b0ff; --c1: #ff9f57; --c2: #4fd1a0; --c3: #f08ad6;
    --c4: #e3c94a; --c5: #a9a1ff; --c6: #55d3e6; --c7: #b4bcc6;
    --h0: #232f3e; --h1: #2a4463; --h2: #335d8c; --h3: #6fa3d8; --h4: #a3c8f0; --h5: #dcecff;
  }
}
body { margin: 0 auto; padding: 16px 20px 48px; max-width: 1120px; background: var(--page);
  color: var(--ink); font: 15px/1.45 system-ui, sans-serif; }
h1 { font-size: 24px; }
h2 { font-size: 20px; margin-top: 32px; padding-bottom: 4px; border-bottom: 1px solid var(--rule); }
h3 { font-size: 15px; margin: 20px 0 4px; overflow-wrap: anywhere; }
a { color: var(--c0); margin-right: 14px; }
p { margin: 8px 0; white-space: pre-wrap; overflow-wrap: anywhere; }
.verdict { margin: 10px 0; padding: 4px 14px; border-left: 6px solid var(--bad); background: var(--card); }
.verdict.good { border-color: var(--c2); }
.headline { font-size: 17px; font-weight: 600; }
li { overflow-wrap: anywhere; }
nav { margin-top: 20px; }
.origin p { margin: 0; color: var(--soft); font-size: 13px; }
.problems p { padding-left: 10px; border-left: 3px solid var(--c4); font-size: 13px; }
.failed p { border-color: var(--bad); }
.wide { overflow-x: auto; margin: 8px 0; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 2px 10px; text-align: right; white-space: pre; border-bottom: 1px solid var(--rule); }
.text { text-align: left; }
.strong { font-weight: 600; }
.charts { display: grid; gap: 14px; grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr)); }
.across { grid-column: 1 / -1; }
figure { margin: 0; padding: 12px; border-radius: 8px; background: var(--card); break-inside: avoid; }
figcaption { margin-bottom: 6px; font-weight: 600; font-size: 14px; overflow-wrap: anywhere; }
figure > svg { display: block; width: 100%; }
text { fill: var(--soft); font-size: 11.5px; }
.grid { stroke: var(--rule); }
.line { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round; }
circle, .bar, .band { fill: currentColor; }
.band { opacity: 0.3; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 14px; font-size: 12.5px; overflow-wrap: anywhere; }
.legend svg { width: 28px; height: 12px; margin-right: 6px; }
.c0 { color: var(--c0); } .c1 { color: var(--c1); } .c2 { color: var(--c2); } .c3 { color: var(--c3); }
.c4 { color: var(--c4); } .c5 { color: var(--c5); } .c6 { color: var(--c6); } .c7 { color: var(--c7); }
.d1 { stroke-dasharray: 7 4; } .d2 { stroke-dasharray: 2 3; } .d3 { stroke-dasharray: 9 3 2 3; }
.cell rect { stroke: var(--card); }
.h0 rect { fill: var(--h0); } .h1 rect { fill: var(--h1); } .h2 rect { fill: var(--h2); }
.h3 rect { fill: var(--h3); } .h4 rect { fill: var(--h4); } .h5 rect { fill: var(--h5); }
.broken rect { fill: var(--bad); }
.cell text { fill: var(--ink); }
.h3 text, .h4 text, .h5 text, .broken text { fill: var(--page); }
)";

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
    return std::ranges::any_of(point.example().steps, &Step::is_queued);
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
