#include "benchmarks/resource/kind.h"

#include "base/units.h"

namespace rdmascope::benchmarks::resource {

void Options::describe(options::Table& table) {
  std::vector<std::string> kinds{"all"};
  for (const Kind* each : kKinds) kinds.emplace_back(each->name);
  table.choice("kind", kind, kinds, "the kind of object").sweep();
  table.count("count", count, "objects alive at once, over all threads; max finds the ceiling")
      .range(1, 1'000'000'000)
      .or_max()
      .sweep();
  table.count("iterations", iterations, "how often to create and destroy them all").at_least(1);
  table.count("warmup", warm_up, "objects that each thread creates before measuring");
  table.choice("contexts", contexts, {"shared", "each"}, "one context for all threads, or one each")
      .sweep();
  table
      .choice("destroy", destroy, {"verbs", "ioctl", "crash"},
              "destroy objects through the library, by a raw ioctl, or by killing the process that "
              "holds them")
      .sweep();
  table.count("entries", entries, "the length of a cq, qp, srq or wq").range(1, 1U << 30).sweep();
  table.flag("devx", devx, "create CQs through mlx5 DEVX");
  table.choice("change", change, {"access", "pd", "translation"}, "what rereg changes").sweep();
  describe_memory(table);
  table.size("memlock", memlock, "run with this limit on locked memory").or_max();
  table.flag("drop-ipc-lock", drop_ipc_lock, "give up CAP_IPC_LOCK, so that the limit binds root");
  table.duration("interval", interval, "report each thread's figures this often")
      .at_least(nanoseconds(10ms));
  table.flag("pause", pause, "wait for Enter before creating and before destroying");
  profile.describe(table);
  common.describe(table, false);
}

void Options::describe_memory(options::Table& table) {
  table.size("size", size, "the size of a memory region").range(1, kGiB * kGiB).sweep();
  table.choice("pages", pages, {"shared", "dedicated"}, "whether a thread's regions share pages")
      .sweep();
  table.flag("keep-memory", keep_memory, "use the same memory in every iteration, not fresh pages");
  memory.describe(table);
  registration.describe(table);
}

void Options::validate() const {
  memory.validate();
  registration.validate();
  const Kind& chosen = kind_of(*this);
  if (chosen.is_memory) memory.refuse_idle(!memory.is_on_gpu(), memory.is_on_gpu(), registration);
  if (chosen.is_memory && memory.is_on_gpu() &&
      (chosen.changes_regions || destroy == Destroy::crash)) {
    throw usage_error("GPU memory goes neither with rereg nor with --destroy crash",
                      "measure it with: rdmascope resource mr");
  }
  if (destroy == Destroy::crash && !profile.profile.empty())
    throw usage_error("--profile cannot follow a process that is killed",
                      "leave --destroy crash out");
  if (!chosen.needs_device && (seeks_ceiling() || destroy == Destroy::crash)) {
    throw usage_error("noop has no ceiling, and leaves nothing to clean up", "name a real kind");
  }
  if (chosen.changes_regions && registration.odp != verbs::Odp::off &&
      (registration.odp == verbs::Odp::implicit || registration.prefetch)) {
    throw usage_error("rereg takes neither --odp implicit nor --prefetch", "measure those with mr");
  }
}

}  // namespace rdmascope::benchmarks::resource
