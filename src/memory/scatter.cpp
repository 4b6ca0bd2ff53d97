#include "memory/scatter.h"

#include <cstdlib>
#include <mutex>

namespace rdmascope::memory {
namespace {

// The provider reads the variable for each QP, and heeds only a 0. Other threads may be reading the
// environment, so it gains this string once, and then only its last character changes.
std::array scatter_setting = std::to_array("MLX5_SCATTER_TO_CQE=-");
char& scatter_value = scatter_setting[scatter_setting.size() - 2];
std::mutex scatter_mutex;
size_t scatter_holders = 0;

}  // namespace

NoScatterToCqe::NoScatterToCqe(const Options& options) {
  if (options.source().cpu_may_touch) return;
  const std::lock_guard lock(scatter_mutex);
  const char* value = std::getenv("MLX5_SCATTER_TO_CQE");
  if (value != &scatter_value) {
    if (value != nullptr && std::string_view(value) == "0") return;
    if (value != nullptr && std::string_view(value) != "-") {
      throw Error(
          {.kind = FaultKind::usage,
           .message = "MLX5_SCATTER_TO_CQE does not go with GPU memory",
           .cause = "with it the CPU copies small messages, and it cannot write to this memory",
           .remedy = "unset MLX5_SCATTER_TO_CQE"});
    }
    putenv(scatter_setting.data());
  }
  is_holding_ = true;
  if (scatter_holders++ == 0) scatter_value = '0';
}

NoScatterToCqe::~NoScatterToCqe() {
  if (!is_holding_) return;
  const std::lock_guard lock(scatter_mutex);
  if (--scatter_holders == 0) scatter_value = '-';
}

}  // namespace rdmascope::memory
