#pragma once

#include "cm/rdma_acceptor.h"
#include "cm/rdma_dialer.h"
#include "compat/perftest/test.h"

namespace rdmascope::compat::perftest {

/// Connections of rdma_cm to one peer. They are made one after the other, since only their order
/// pairs the QPs.
class CmLink {
 public:
  /// The supplier must outlive it.
  CmLink(const Test& test, size_t count, cm::LinkSettings settings, cm::QpSupplier& supplier,
         const Stop& stop);

  /// Tries until the timeout while nothing listens.
  void dial(const CmAddresses& route);
  void listen(const host::Address& address);
  /// Frees the port once all have come. With `is_first`, the wait for a request has no limit.
  void accept(bool is_first);

  /// Handles the events that have come.
  bool has_ended();
  /// The listener disconnects, as in perftest. An answer that is lost spoils nothing.
  void hang_up();

 private:
  const Test& test_;
  size_t count_;
  cm::LinkSettings settings_;
  cm::QpSupplier& supplier_;
  const Stop& stop_;
  std::optional<cm::RdmaDialer> dialer_;
  std::optional<cm::RdmaAcceptor> acceptor_;
};

}  // namespace rdmascope::compat::perftest
