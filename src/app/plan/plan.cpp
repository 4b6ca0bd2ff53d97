#include "app/plan/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "benchmarks/list.h"
#include "catalog/schemas.h"
#include "doctor/doctor.h"
#include "host/files.h"
#include "options/settings.h"

namespace rdmascope::app::plan {
namespace {

struct Section {
  size_t line = 1;
  std::vector<Entry> entries;  // in the file's order

  const Entry* find(std::string_view key) const {
    const auto found = std::ranges::find(entries, key, &Entry::key);
    return found == entries.end() ? nullptr : &*found;
  }
};

/// A mistake on one line of a plan.
class LineError : public Error {
 public:
  LineError(size_t line, const Error& error) : Error(error), line_(line) {}
  size_t line() const { return line_; }

 private:
  size_t line_;
};

struct Sections {
  Section top;
  Section defaults;
  std::vector<Section> runs;
};

/// Runs `action`, and gives `line` to an Error of its that has none.
template <typename Action>
auto on_line(size_t line, const Action& action) {
  try {
    return action();
  } catch (const LineError&) {
    throw;
  } catch (const Error& error) {
    throw LineError(line, error);
  }
}

constexpr size_t kMostKeys = 256;
constexpr size_t kMostRuns = 10'000;

// Text pasted from a web page brings spaces that TOML does not take for such.
std::string with_plain_spaces(std::string_view rest) {
  constexpr std::array<std::string_view, 4> kOdd{"\u00a0", "\u202f", "\u200b", "\ufeff"};
  std::string text;
  while (!rest.empty()) {
    const auto* const odd = (rest.front() & 0x80) == 0
                                ? kOdd.end()
                                : std::ranges::find_if(kOdd, [&](std::string_view space) {
                                    return rest.starts_with(space);
                                  });
    text += odd == kOdd.end() ? rest.front() : ' ';
    rest.remove_prefix(odd == kOdd.end() ? 1 : odd->size());
  }
  return text;
}

constexpr size_t kMostKeyParts = 16;
constexpr size_t kDeepestBrackets = 16;

// The place of the last character of the string that starts at `start`.
size_t end_of_string(std::string_view text, size_t start) {
  const char quote = text[start];
  const std::string three(3, quote);
  const bool has_lines = text.substr(start).starts_with(three);
  for (size_t at = start + (has_lines ? 3 : 1); at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (!has_lines && (text[at] == quote || text[at] == '\n')) {
      return at;
    } else if (text.substr(at).starts_with(three)) {
      // Its text may end in quotes of its own.
      return std::min(text.find_first_not_of(quote, at), text.size()) - 1;
    }
  }
  return text.size();
}

// It comes before the parser, which recurses once for each part of a key.
void check_toml_shape(std::string_view text) {
  size_t dots = 0;
  size_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    switch (text[at]) {
      case '"':
      case '\'': at = end_of_string(text, at); continue;
      case '#': at = std::min(text.find('\n', at), text.size()) - 1; continue;
      case '.': ++dots; break;
      case '[':
      case '{': ++depth; break;
      case ']':
      case '}': depth -= std::min<size_t>(depth, 1); break;
      case '=':
      case ',':
      case '\n': dots = 0; break;
      default: continue;
    }
    if (dots < kMostKeyParts && depth <= kDeepestBrackets) continue;
    const std::string message =
        dots < kMostKeyParts
            ? fmt::format("lists and tables nest deeper than the limit of {}", kDeepestBrackets)
            : fmt::format("a key has more than the limit of {} parts", kMostKeyParts);
    throw LineError(
        static_cast<size_t>(std::ranges::count(text.substr(0, at), '\n')) + 1,
        usage_error(message,
                    "write key = value under [defaults] or a [[run]], with text in quotes"));
  }
}

toml::table parse_toml(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    throw LineError(1, usage_error("this is not UTF-8 text", "save the plan as UTF-8, not UTF-16"));
  }
  check_toml_shape(text);
  try {
    return toml::parse(with_plain_spaces(text));
  } catch (const toml::parse_error& error) {
    throw LineError(error.source().begin.line,
                    Error({.kind = FaultKind::usage,
                           .message = "this is not TOML",
                           .cause = std::string(error.description()),
                           .remedy = "write key = value, once for each key, with text and units in "
                                     "straight quotes: size = \"4K\""}));
  }
}

Value value_of(const toml::node& node, const std::string& key) {
  const size_t line = node.source().begin.line;
  if (const auto* text = node.as_string()) return {std::string(trim(text->get())), line};
  if (const auto* flag = node.as_boolean()) return {flag->get() ? "true" : "false", line};
  if (const auto* whole = node.as_integer()) return {std::to_string(whole->get()), line};
  if (const auto* real = node.as_floating_point()) return {fmt::format("{}", real->get()), line};
  throw LineError(line, usage_error(key + " has a value of the wrong kind",
                                    "give text, a number, true or false, or a list of those"));
}

std::string normal_key(const toml::key& key) {
  std::string name = fmt::format("{:.100}", lower_case(trim(key.str())));
  std::ranges::replace(name, '_', '-');
  return name;
}

void add_entry(const toml::key& key, const toml::node& node, Section& section) {
  Entry entry{.key = normal_key(key), .line = key.source().begin.line};
  if (section.entries.size() == kMostKeys) {
    throw LineError(entry.line, usage_error("a table has more than the limit of " +
                                                format_count(kMostKeys, "key"),
                                            "remove those that no benchmark has"));
  }
  if (const Entry* twin = section.find(entry.key)) {
    throw LineError(std::max(entry.line, twin->line),
                    usage_error(entry.key + " is given twice", "remove one"));
  }
  if (const auto* list = node.as_array()) {
    for (const toml::node& item : *list) entry.values.push_back(value_of(item, entry.key));
  } else {
    entry.values.push_back(value_of(node, entry.key));
  }
  if (entry.values.empty() && entry.key != "expect") {
    throw LineError(entry.line, usage_error(entry.key + " is an empty list", "give it a value"));
  }
  const auto later = std::ranges::upper_bound(section.entries, entry.line, {}, &Entry::line);
  section.entries.insert(later, std::move(entry));
}

Section section_of(const toml::table& table) {
  Section section{.line = table.source().begin.line};
  for (const auto& [key, node] : table) add_entry(key, node, section);
  return section;
}

void add_table(const std::string& name, const toml::node& node, Sections& sections) {
  options::require_known(name, {"run", "defaults"}, "a plan has no table");
  if (name == "defaults") {
    if (!node.is_table()) throw usage_error("there is only one [defaults]", "use single brackets");
    sections.defaults = section_of(*node.as_table());
  } else if (const auto* runs = node.as_array()) {
    if (runs->size() > kMostRuns) {
      throw usage_error("the plan has more than the limit of " + format_count(kMostRuns, "run"),
                        "split it");
    }
    for (const toml::node& run : *runs) sections.runs.push_back(section_of(*run.as_table()));
  } else {
    sections.runs.push_back(section_of(*node.as_table()));
  }
}

constexpr int kPlanFormat = 1;
constexpr size_t kMostJobs = 1000;
constexpr uint64_t kMostPointsInAll = 100'000;
constexpr uint64_t kMostHostsInAll = 1'000'000;

// What a [[run]] takes beside its benchmark's options, RunOptions and `expect`.
struct RunKeys {
  std::string benchmark;
  std::string name;
  std::string peer;
  bool optional = false;

  void describe(options::Table& table) {
    table.text("benchmark", "NAME", benchmark, "what to run");
    table.text("name", "TEXT", name, "what the verdict calls it");
    table.text("peer", "PEER", peer, "the servers, with commas between");
    table.flag("optional", optional, "skip what the device lacks");
  }
};

options::Description keys_of_any_run() {
  return options::describe<RunKeys>() + options::describe<RunOptions>();
}

// What a run takes beside those if it is a mesh.
struct MeshKeys : result::MeshOptions {
  std::string hosts;

  void describe(options::Table& table) {
    table.text("hosts", "LIST", hosts, "a host file, or the hosts");
    result::MeshOptions::describe(table);
  }
};

bool is_mesh(const Section& run) {
  return run.find("hosts") != nullptr || run.find("pattern") != nullptr;
}

void require_key(const Entry& entry, std::vector<std::string> known, const std::string& owner) {
  std::ranges::sort(known);
  known.erase(std::unique(known.begin(), known.end()), known.end());
  on_line(entry.line, [&] { options::require_known(entry.key, known, owner + " has no key"); });
}

// A list is one value, with commas, for an option that takes those. Otherwise each item is one.
std::vector<std::string> alternatives(const Entry& entry, const options::Option& option) {
  std::vector<std::string> texts;
  for (const Value& value : entry.values) {
    on_line(value.line, [&] { option.parse_points(value.text); });
    texts.push_back(value.text);
  }
  // A job for each, which keeps the order of a plan's results as it was released.
  for (const char* key : {"op", "depth", "batch", "mtu"}) {
    if (entry.key == key) return texts;
  }
  if (!option.sweeps && entry.key != "cpus" && entry.key != "peer" && entry.key != "hosts")
    return texts;
  return {fmt::format("{}", fmt::join(texts, ","))};
}

std::vector<options::Settings> combine(const std::vector<Entry>& entries,
                                       const options::Description& description) {
  const options::Description general = keys_of_any_run();
  std::vector<options::Settings> combinations(1);
  for (const Entry& entry : entries) {
    const options::Option* option = options::find(description, entry.key);
    if (option == nullptr) continue;
    if (entry.key != "peer" && options::find(general, entry.key) != nullptr) entry.only();
    const std::vector<std::string> texts = alternatives(entry, *option);
    if (combinations.size() * texts.size() > kMostJobs) {
      throw LineError(entry.line,
                      usage_error("the lists make too many combinations", "shorten them"));
    }
    std::vector<options::Settings> extended;
    for (const options::Settings& settings : combinations) {
      for (const std::string& text : texts) extended.emplace_back(settings)[entry.key] = text;
    }
    combinations = std::move(extended);
  }
  return combinations;
}

const Benchmark& benchmark_of(const Section& section) {
  if (const Entry* entry = section.find("benchmark")) {
    const std::string name = lower_case(entry->only());
    BenchmarkList known = benchmarks::all();
    if (is_mesh(section)) known.push_back(&doctor::kBenchmark);
    std::vector<std::string> names;
    for (const Benchmark* benchmark : known) names.emplace_back(benchmark->name);
    on_line(entry->line, [&] { options::require_known(name, names, "a plan has no benchmark"); });
    return benchmark_named(name, known);
  }
  for (const Entry& entry : section.entries) {
    if (nearest(entry.key, {"benchmark"})) require_key(entry, {"benchmark"}, "a run");
  }
  throw usage_error("this run names no benchmark", "add a line such as benchmark = \"connect\"");
}

std::vector<std::string> peers_of(const std::string& list, const Benchmark& benchmark,
                                  uint16_t port) {
  if (list.empty() || benchmark.peers == PeerCount::none) return {};
  std::vector<std::string> peers = split(list, ',');
  for (const std::string& peer : peers) host::parse_peer(peer, port);
  if (peers.size() > 1 && benchmark.peers == PeerCount::one) {
    throw usage_error(fmt::format("{} takes one peer", benchmark.name),
                      "give each its own [[run]]");
  }
  return peers;
}

// The run's own entries, then the defaults that it leaves open.
std::vector<Entry> entries_in_force(Section section, const Section& defaults) {
  for (const Entry& entry : defaults.entries) {
    if (section.find(entry.key) == nullptr) section.entries.push_back(entry);
  }
  return section.entries;
}

void read_mesh(const Section& section, const std::vector<options::Settings>& combinations,
               Run& run) {
  flow_benchmark_named(std::string(run.jobs.front().benchmark->name));
  if (const Entry* peer = section.find("peer")) {
    throw LineError(peer->line, usage_error("a mesh has no peer", "list its hosts in hosts"));
  }
  run.peers.clear();
  for (size_t index = 0; index < run.jobs.size(); ++index) {
    const auto keys = options::from_settings<MeshKeys>(combinations[index]);
    const Json& point = run.jobs[index].points.front();
    // "all" is what a mesh does anyway, and a plan may say it for its other runs.
    const std::string devices = point.value("device", "");
    MeshJob& job = run.mesh_jobs.emplace_back(run.jobs[index], combinations[index],
                                              devices == "all" ? "" : devices);

    job.local_parameters.erase("bind");

    run.host_list = keys.hosts;
  }
  if (run.host_list.empty())
    throw usage_error("this mesh has no hosts", "add hosts = \"node[01-16]\", or give --hosts");
  run.hosts = host::read_hosts(run.host_list, run.options.port);
}

// A plan may come from anyone, and so says nothing of what lies outside the working folder.
void require_local_file(const Value& value) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path inside = fs::relative(fs::absolute(value.text, error), error);
  const bool is_stream =
      !host::is_replaced_whole(value.text) && !fs::is_block_file(value.text, error);
  if (is_stream || (!inside.empty() && *inside.begin() != "..")) return;
  throw LineError(
      value.line,
      usage_error(
          fmt::format("{:.200} is outside the working folder", value.text),
          "a plan writes only under that folder; give a path in it, or run the plan from another"));
}

/// The settings of each job of a run. It adds their points to `points`, a long one as several.
std::vector<options::Settings> settings_of(const Section& section, const Section& defaults,
                                           const options::Settings& overrides, uint64_t& points) {
  const Benchmark& benchmark = benchmark_of(section);
  const options::Description description =
      keys_of_any_run() + benchmark.describe() +
      (is_mesh(section) ? options::describe<MeshKeys>() : options::Description());
  std::vector<std::string> keys = options::names_in(description);
  keys.emplace_back("expect");
  for (const Entry& entry : section.entries) require_key(entry, keys, std::string(benchmark.name));

  const std::vector<Entry> entries = entries_in_force(section, defaults);
  for (const Entry& entry : entries) {
    if (entry.key == "trace" || entry.key == "profile")
      std::ranges::for_each(entry.values, require_local_file);
  }
  std::vector<options::Settings> combinations;
  for (options::Settings settings : combine(entries, description)) {
    for (const auto& [name, text] : overrides) settings[name] = text;
    uint64_t bytes = 0;
    for (const auto& [name, text] : settings) bytes += text.size();
    points += options::count_points(description, settings) * (1 + bytes / kKiB);
    if (points > kMostPointsInAll) {
      throw usage_error(
          "this run brings the plan past the limit of " + format_count(kMostPointsInAll, "point"),
          "sweep fewer values, or split the plan");
    }
    result::add_once(combinations, std::move(settings));
  }
  return combinations;
}

Run read_run(const Section& section, const std::vector<options::Settings>& combinations) {
  const Benchmark& benchmark = benchmark_of(section);
  Run run;
  for (const auto& settings : combinations) run.jobs.push_back(make_job(benchmark, settings));
  const auto own = options::from_settings<RunKeys>(combinations.front());
  run.name = own.name.empty() ? std::string(benchmark.name) : own.name;
  run.is_optional = own.optional;
  run.options = options::from_settings<RunOptions>(combinations.front());
  run.peers = peers_of(own.peer, benchmark, run.options.port);
  if (const Entry* expected = section.find("expect")) {
    for (const Value& value : expected->values) {
      on_line(value.line, [&] { run.expectations.emplace_back(value.text, benchmark); });
    }
  }
  if (is_mesh(section)) read_mesh(section, combinations, run);
  return run;
}

// A default applies to the runs that have such an option, and one of them must.
void check_defaults(const Sections& sections) {
  std::vector<std::string> keys{"peer", "optional"};
  std::ranges::copy(options::names_in(options::describe<RunOptions>()), std::back_inserter(keys));
  std::set<const Benchmark*> used;
  for (const Section& run : sections.runs)
    used.insert(on_line(run.line, [&] { return &benchmark_of(run); }));
  for (const Benchmark* benchmark : used) {
    std::ranges::copy(options::names_in(benchmark->describe()), std::back_inserter(keys));
  }
  if (std::ranges::any_of(sections.runs, is_mesh))
    std::ranges::copy(options::names_in(options::describe<MeshKeys>()), std::back_inserter(keys));
  for (const Entry& entry : sections.defaults.entries) require_key(entry, keys, "[defaults]");
}

Plan read_plan(const Sections& sections, const options::Settings& overrides,
               const Interrupt& interrupt) {
  const Entry* format = sections.top.find("format");
  if (format != nullptr && format->only() != std::to_string(kPlanFormat)) {
    throw LineError(format->line,
                    usage_error(fmt::format("this plan is of format {}, and this rdmascope reads "
                                            "format {}",
                                            format->only(), kPlanFormat),
                                "run it with the version that it was written for, or a later one"));
  }
  for (const Entry& entry : sections.top.entries) {
    if (entry.key == "format" || entry.key == "name") continue;
    const auto meant = nearest(entry.key, {"format", "name"});
    throw LineError(entry.line, usage_error("a plan has no key '" + entry.key + "' at its top",
                                            meant ? "did you mean " + *meant + "?"
                                                  : "put it under [defaults] or a [[run]]"));
  }
  if (sections.runs.empty()) {
    throw usage_error("the plan has no [[run]]", "see an example: rdmascope run --show");
  }
  check_defaults(sections);
  Plan plan;
  if (const Entry* name = sections.top.find("name")) plan.name = name->only();
  // All is counted before any is made, so that too much is refused at once.
  const Stop stop(interrupt);
  uint64_t points = 0;
  std::vector<std::vector<options::Settings>> settings;
  settings.reserve(sections.runs.size());
  for (const Section& section : sections.runs) {
    stop.check();
    settings.push_back(on_line(
        section.line, [&] { return settings_of(section, sections.defaults, overrides, points); }));
  }
  uint64_t hosts = 0;
  for (const Section& section : sections.runs) {
    stop.check();
    plan.runs.push_back(
        on_line(section.line, [&] { return read_run(section, settings[plan.runs.size()]); }));
    if ((hosts += plan.runs.back().hosts.size()) <= kMostHostsInAll) continue;
    throw LineError(section.line, usage_error("this run brings the plan past the limit of " +
                                                  format_count(kMostHostsInAll, "host"),
                                              "split the plan"));
  }
  return plan;
}

/// Throws a LineError.
Sections read_sections(std::string_view text) {
  Sections sections;
  const toml::table file = parse_toml(text);
  for (const auto& member : file) {
    const toml::key& key = member.first;
    const toml::node& node = member.second;
    if (node.is_table() || node.is_array_of_tables()) {
      on_line(key.source().begin.line, [&] { add_table(normal_key(key), node, sections); });
    } else {
      add_entry(key, node, sections.top);
    }
  }
  return sections;
}

}  // namespace

const std::string& Entry::only() const {
  if (values.size() == 1) return values.front().text;
  throw LineError(line, usage_error(key + " cannot be a list", "give one value"));
}

Plan parse_plan(std::string_view text, const std::string& source,
                const options::Settings& overrides, const Interrupt& interrupt) {
  try {
    Plan plan = on_line(1, [&] { return read_plan(read_sections(text), overrides, interrupt); });
    if (plan.name.empty()) plan.name = source;
    return plan;
  } catch (const LineError& error) {
    Fault fault = error.fault();
    fault.message = fmt::format("{}, line {}: {}", source, error.line(), fault.message);
    throw Error(fault);
  }
}

}  // namespace rdmascope::app::plan
