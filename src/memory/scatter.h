#pragma once

#include "memory/source.h"

namespace rdmascope::memory {

/// mlx5 puts a message of up to 64 B into its completion, and copies it to the receive's buffer
/// with the CPU. A QP that is made while one of these lives, for memory that the CPU may not touch,
/// does not. Those for host memory keep it, since it is what makes their small messages fast.
class NoScatterToCqe {
 public:
  /// Throws a usage error if the user has asked for it in the environment.
  explicit NoScatterToCqe(const Options& options);
  NoScatterToCqe(const NoScatterToCqe&) = delete;
  NoScatterToCqe& operator=(const NoScatterToCqe&) = delete;
  ~NoScatterToCqe();

 private:
  bool is_holding_ = false;
};

}  // namespace rdmascope::memory
