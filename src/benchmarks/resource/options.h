#pragma once

#include "host/memory.h"
#include "memory/buffer.h"
#include "ports/common_options.h"
#include "profile/profiler.h"
#include "verbs/memory_region.h"

namespace rdmascope::benchmarks::resource {

enum class Contexts { shared, each };
enum class Pages { shared, dedicated };
enum class Destroy { verbs, ioctl, crash };
enum class Change { access, pd, translation };

/// After `all` come those of kKinds, in order.
enum class KindIndex : size_t { all };

struct Options {
  KindIndex kind{};
  uint64_t count = 100;
  uint64_t iterations = 1;
  uint32_t warm_up = 1;
  Contexts contexts = Contexts::shared;
  Destroy destroy = Destroy::verbs;
  uint32_t entries = 4;
  bool devx = false;
  Change change = Change::access;

  uint64_t size = host::page_size();
  Pages pages = Pages::shared;
  bool keep_memory = false;
  memory::Options memory;
  verbs::RegistrationOptions registration;

  std::optional<uint64_t> memlock;
  bool drop_ipc_lock = false;
  std::optional<Duration> interval;
  bool pause = false;
  profile::Options profile;
  CommonOptions common;

  void describe(options::Table& table);
  /// Those that only the kinds of memory region heed.
  void describe_memory(options::Table& table);
  /// Throws a usage error.
  void validate() const;

  bool seeks_ceiling() const { return count == options::kMax; }
};

}  // namespace rdmascope::benchmarks::resource
