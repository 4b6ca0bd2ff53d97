#pragma once

#include <infiniband/mlx5dv.h>

#include "base/error.h"
#include "host/library.h"

namespace rdmascope::benchmarks::resource {

/// libmlx5's calls. The library is opened only for --devx, so that no other host needs it.
struct DevxCalls {
  /// Throws an unsupported error if the library or one of them is missing.
  static const DevxCalls& get() {
    static const DevxCalls kCalls;
    return kCalls;
  }

  template <typename Function>
  static Function* find(const char* name) {
    if (auto* found = host::function_of<Function>("libmlx5.so.1", name)) return found;
    throw unsupported_error(std::string("DEVX needs ") + name,
                            "libmlx5.so.1 is missing, or too old",
                            "install ibverbs-providers (libibverbs on RHEL), or leave --devx out");
  }

#define RDMASCOPE_MLX5DV(name) \
  decltype(mlx5dv_##name)* const name = find<decltype(mlx5dv_##name)>("mlx5dv_" #name)
  RDMASCOPE_MLX5DV(is_supported);
  RDMASCOPE_MLX5DV(open_device);
  RDMASCOPE_MLX5DV(init_obj);
  RDMASCOPE_MLX5DV(devx_alloc_uar);
  RDMASCOPE_MLX5DV(devx_free_uar);
  RDMASCOPE_MLX5DV(devx_query_eqn);
  RDMASCOPE_MLX5DV(devx_umem_reg);
  RDMASCOPE_MLX5DV(devx_umem_dereg);
  RDMASCOPE_MLX5DV(devx_obj_create);
  RDMASCOPE_MLX5DV(devx_obj_destroy);
#undef RDMASCOPE_MLX5DV
};

}  // namespace rdmascope::benchmarks::resource
