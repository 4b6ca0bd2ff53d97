#include "rounds/checks.h"

#include "catalog/schemas.h"

namespace rdmascope {
namespace {

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-./:,@%").find(static_cast<char>(letter)) != std::string::npos;
  };
  return !word.empty() && std::ranges::all_of(word, is_plain) ? word : quoted_for_a_shell(word);
}

std::string command_line(const std::string& start, const options::Settings& settings,
                         const options::Description& description) {
  std::string line = "rdmascope " + start;
  for (const auto& [name, text] : settings) {
    const options::Option* option = options::find(description, name);
    if (option != nullptr && option->type == options::Type::flag) {
      if (option->parse(text) == true) line += " --" + name;
      continue;
    }
    for (const std::string& value : split(text, '\n'))
      line += fmt::format(" --{} {}", name, shell_word(value));
  }
  return line;
}

/// As the host list has it.
std::string spelling_of(const std::string& name, const Run& run,
                        const options::Settings& settings) {
  const auto listed =
      std::ranges::find(run.hosts, name, [](const auto& one) { return one.address.host; });
  if (listed == run.hosts.end()) return name;
  const auto port = settings.find("port");
  const bool has_usual_port =
      std::to_string(listed->address.port) ==
      (port == settings.end() ? std::to_string(wire::kDefaultPort) : port->second);
  const bool is_ipv6 = name.find(':') != name.npos;
  return (listed->user.empty() ? "" : listed->user + "@") +
         (has_usual_port && !is_ipv6 ? name : listed->address.text());
}

}  // namespace

void add_checks(const Run& run, const Invocation& invocation, result::Result& result) {
  if (result.details.culprits.empty()) return;
  const Benchmark& benchmark = *run.jobs.front().benchmark;
  const options::Description how_to_reach =
      options::describe<LaunchOptions>() + options::describe<RunOptions>();
  const options::Description description = benchmark.describe() + how_to_reach;
  options::Settings whole = invocation.settings;
  for (const char* name : {"json", "csv", "prometheus", "junit", "live", "bad-hosts", "quiet",
                           "histogram", "rank", "ranks", "root", "allow-implicit-odp"})
    whole.erase(name);
  if (run.await_ranks) {
    std::set<std::string> hosts;
    for (const result::MeshEndpoint& endpoint : result.details.endpoints)
      hosts.insert(endpoint.host);
    whole.erase("port");
    whole.erase("bind");
    whole["hosts"] = fmt::format("{},", fmt::join(hosts, ","));
    if (hosts.size() > 1) whole["hosts"].pop_back();
    whole["launch"] = "ssh";
  }
  std::string start = invocation.command_line.at(1);
  for (const std::string& operand : invocation.operands) start += " " + shell_word(operand);

  options::Settings of_a_flow{{"benchmark", std::string(benchmark.name)}, {"pattern", "fan-out"}};
  for (const auto& [name, text] : whole) {
    const options::Option* option = options::find(description, name);
    const bool says_how_to_reach = options::find(how_to_reach, name) != nullptr;
    if ((says_how_to_reach && name != "repeat") || (option != nullptr && option->is_local))
      of_a_flow[name] = text;
  }
  // The values that this point has of the options that were given, in a plan too.
  for (const options::Option& option : benchmark.describe()) {
    const bool is_given = std::ranges::any_of(run.jobs, [&](const Job& job) {
      return job.points.front().value(option.key(), option.value) != option.value ||
             job.points.back().value(option.key(), option.value) != option.value;
    });
    if (is_given && !option.is_local && result.parameters.contains(option.key()))
      of_a_flow[option.name] = option.format(result.parameters[option.key()]);
  }
  for (result::Finding& culprit : result.details.culprits) {
    if (culprit.hosts_to_check.empty()) {
      culprit.check = command_line(start, whole, description);
      continue;
    }
    options::Settings settings = culprit.options_to_check;
    if (of_a_flow.contains("flow-label-step")) settings.erase("flow-label-step");
    settings.insert(of_a_flow.begin(), of_a_flow.end());
    settings["hosts"] = spelling_of(culprit.hosts_to_check[0], run, whole) + "," +
                        spelling_of(culprit.hosts_to_check[1], run, whole);
    culprit.check = command_line("mesh", settings, description);
  }
}

}  // namespace rdmascope
