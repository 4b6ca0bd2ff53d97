#include "benchmarks/startup/startup.h"

#include "benchmarks/startup/metrics.h"
#include "benchmarks/startup/options.h"

namespace rdmascope::benchmarks::startup {
namespace {

void validate_startup(const Json& parameters) {
  const auto options = options::from_json<Options>(parameters);
  options.path.validate();
  options.memory.validate();
  options.memory.refuse_idle(true, options.memory.is_on_gpu(), {});
  if (options.common.threads != 1) {
    throw usage_error("startup takes no --threads but 1",
                      "it times one thread's path; for several, see resource --threads");
  }
  if (!options.process || !options.join) {
    throw usage_error("startup needs --process and --join", "use the same version on both ends");
  }
}

// Where the user has not chosen, every way is measured.
void arrange_startup(Job& job) {
  job.is_survey = !job.points.front().contains("join");
  const options::Description description = options::describe<Options>();
  for (const char* key : {"process", "join"}) {
    if (job.points.front().contains(key)) continue;
    std::vector<Json> points;
    for (const Json& point : job.points) {
      for (const std::string& choice : options::find(description, key)->choices) {
        points.emplace_back(point)[key] = choice;
      }
    }
    job.points = std::move(points);
  }
}

}  // namespace

const Benchmark kBenchmark{
    .name = "startup",
    .summary = "time each step from opening the device to the first byte",
    .example = "rdmascope startup node7\nrdmascope startup --process fresh --join cm --size 1G",
    .describe = options::describe<Options>,
    .declared = &kDeclared,
    .validate = validate_startup,
    .arrange = arrange_startup,
    .needs = [](const Json&) { return Needs{.memory_bytes = kMiB, .connections = 1}; },
    .run = run_client,
    .serve = run_server};

}  // namespace rdmascope::benchmarks::startup
