#pragma once

#include <functional>

#include "cm/dialer.h"
#include "doctor/check.h"
#include "doctor/known_path.h"

namespace rdmascope::doctor {

/// The stages that send RDMA packets. Each gives its check, without the name, or throws.
class MessageChecker {
 public:
  explicit MessageChecker(const KnownPath& path) : path_(path) {}

  Check connection_manager();
  Check small_message();
  Check full_message();

 private:
  const verbs::Port& port() const { return path_.session.endpoint().port; }
  void while_connected(const Json& listener, cm::QpSupplier& qps,
                       const std::function<void(cm::Dialer&)>& work) const;
  Duration echo(size_t bytes, Duration longest_wait) const;
  bool passes(size_t bytes, Duration longest_wait) const;
  Fault narrow_path(size_t largest) const;

  const KnownPath& path_;
  Duration small_echo_{};
};

}  // namespace rdmascope::doctor
