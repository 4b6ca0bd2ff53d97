#include "catalog/schemas.h"

#include <fmt/ranges.h>

#include "benchmarks/check.h"
#include "benchmarks/list.h"
#include "doctor/doctor.h"

namespace rdmascope {
namespace {

using result::Schema;

void add_options(Schema& schema, const options::Description& description) {
  for (const options::Option& option : description) {
    schema.options.emplace(option.key(), option);
    if (option.is_local) schema.incidental.insert(option.key());
  }
}

struct KnownSchemas {
  // By the benchmark's name. The empty name stands for any other.
  std::map<std::string, Schema, std::less<>> alone;
  std::map<std::string, Schema, std::less<>> in_a_mesh;
  std::vector<const result::Declaration*> declarations{&result::kMeshDeclared};
  result::Declaration nothing;

  KnownSchemas() {
    BenchmarkList all = benchmarks::all();
    all.push_back(&doctor::kBenchmark);
    Schema& unknown = alone[""] = {&nothing, &nothing};
    for (const Benchmark* benchmark : all) {
      Schema& schema = alone[std::string(benchmark->name)];
      // Many benchmarks have these, and none says what was measured.
      schema = {benchmark->declared,
                benchmark->declared,
                {},
                {"timeout_ns", "mtu", "peer_device", "relaxed_ordering", "no_relaxed_ordering",
                 "loopback"}};
      schema.incidental.insert(result::kWhereKeys.begin(), result::kWhereKeys.end());
      for (const std::string_view key : benchmark->declared->probed) schema.incidental.emplace(key);
      add_options(schema, benchmark->describe());
      if (benchmark->declared == &benchmarks::check::kDeclared) schema.passed_count = &kCompleted;
      unknown.incidental.insert(schema.incidental.begin(), schema.incidental.end());
      declarations.push_back(benchmark->declared);
    }
    in_a_mesh = alone;
    for (auto& [name, schema] : in_a_mesh) {
      schema.declared = &result::kMeshDeclared;
      add_options(schema, options::describe<result::MeshOptions>());
      schema.incidental.insert({"slow_factor", "topology", "suspects", "min_ceiling"});
    }
  }
};

const KnownSchemas& known_schemas() {
  static const KnownSchemas kKnown;
  return kKnown;
}

}  // namespace

const Schema& schema_of(const result::Result& result) {
  const bool is_mesh = result.benchmark == result::kMeshName;
  const auto& schemas = is_mesh ? known_schemas().in_a_mesh : known_schemas().alone;
  const Json name = is_mesh ? result.parameters.value("benchmark", Json()) : Json(result.benchmark);
  const auto found = name.is_string() ? schemas.find(name.get<std::string>()) : schemas.end();
  return found == schemas.end() ? schemas.at("") : found->second;
}

const std::vector<const result::Declaration*>& all_declarations() {
  return known_schemas().declarations;
}

Unit unit_of(const std::string& key) {
  for (const result::Declaration* declared : all_declarations()) {
    if (const Metric* metric = declared->metric(key)) return metric->unit;
  }
  return result::unit_in_name(key);
}

options::Type type_of_parameter(const result::Result& result, const std::string& key) {
  if (const options::Option* own = schema_of(result).option(key)) return own->type;
  for (const auto& [name, schema] : known_schemas().alone) {
    if (const options::Option* option = schema.option(key)) return option->type;
  }
  const Unit unit = result::unit_in_name(key);
  if (unit == Unit::nanoseconds) return options::Type::duration;
  return unit == Unit::bytes ? options::Type::size : options::Type::count;
}

bool is_phased(const result::Result& result) {
  return schema_of(result).measured == &benchmarks::connect::kDeclared &&
         std::ranges::all_of(std::array{"window", "rate", "duration_ns"}, [&](const char* key) {
           return result.parameters.value(key, Json()).is_null();
         });
}

void mark_queued_steps(result::Result& result) {
  if (!is_phased(result) || result::number_in(result.parameters, "connections") <= 1) return;
  for (result::Step& step : result.steps)
    step.is_queued = benchmarks::connect::kDeclared.step(step.name, step.side).awaits_event;
}

BenchmarkList flow_benchmarks() {
  BenchmarkList all = benchmarks::all();
  all.push_back(&doctor::kBenchmark);
  std::erase_if(all, [](const Benchmark* benchmark) { return !benchmark->declared->mesh; });
  return all;
}

std::string flow_benchmark_names() {
  std::vector<std::string_view> names;
  for (const Benchmark* benchmark : flow_benchmarks()) names.push_back(benchmark->name);
  return fmt::format("{}", fmt::join(names, ", "));
}

const Benchmark& flow_benchmark_named(const std::string& name) {
  for (const Benchmark* benchmark : flow_benchmarks()) {
    if (benchmark->name == name) return *benchmark;
  }
  throw usage_error(fmt::format("--benchmark cannot be '{:.40}'", name),
                    "choose from " + flow_benchmark_names());
}

}  // namespace rdmascope
