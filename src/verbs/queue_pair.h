#pragma once

#include "base/json.h"
#include "verbs/provider.h"

namespace rdmascope::verbs {

/// Of Amazon's EFA. Its library is opened at run time, so that no other host needs it.
struct EfaAbilities {
  bool reads = false;
  bool writes = false;
  uint32_t largest_read_or_write = 0;
};

/// Throws if the library is missing or the query fails.
EfaAbilities query_efa(ibv_context& context);

/// Soft-iWARP's provider mistakes a queue that is mapped at offset 0x90000 for one that failed, and
/// the kernel offers that offset again and again: a context then holds only about 70 small QPs.
/// This gives a CQ that lies across the offset, to make before the queues and keep while more are
/// made. It is null on any other device, or if it cannot be made.
inline Cq cover_bad_queue_offset(ibv_context& context) {
  constexpr int kEntriesInAMebibyte = 32'768;
  if (context.device->transport_type != IBV_TRANSPORT_IWARP || !provider_of(context).is_software)
    return nullptr;
  return Cq(ibv_create_cq(&context, kEntriesInAMebibyte, nullptr, nullptr, 0));
}

/// A queue pair whose receives have one range each, and whose requests are signalled only where
/// they say so.
struct QpShape {
  ibv_qp_type type = IBV_QPT_RC;
  ibv_cq* cq = nullptr;  // for sends and receives alike
  ibv_srq* srq = nullptr;
  uint32_t send_depth = 1;
  uint32_t receive_depth = 1;
  uint32_t inline_bytes = 0;
  uint32_t send_ranges = 1;
  /// The IBV_QP_EX_WITH_* flags of one that is driven through ibv_wr_*, as IBV_QPT_DRIVER must be,
  /// which stands for EFA's SRD.
  uint64_t operations = 0;
};

Qp create_qp(ibv_pd& pd, const QpShape& shape);
/// Null, with errno set, if it fails, or if it would hold fewer bytes inline than the shape has.
ibv_qp* try_create_qp(ibv_pd& pd, const QpShape& shape);

/// The most inline bytes, up to the shape's, with which such a QP can be made. No query gives the
/// limit, so it makes and destroys a few. Throws if none can be made at all.
uint32_t inline_limit(ibv_pd& pd, QpShape shape);

Srq create_srq(ibv_pd& pd, uint32_t depth);

/// Gives the QPs of one thread a doorbell register of their own, and takes their locks away. A
/// context has only a few registers for all others.
class ThreadDomain {
 public:
  ThreadDomain(ibv_pd& pd, bool is_wanted);

  /// To make the QPs on. Where the provider has no such domain, or none left, it is the plain one.
  ibv_pd& pd() const { return parent_ ? *parent_ : plain_; }
  explicit operator bool() const { return parent_ != nullptr; }

 private:
  static int free_domain(ibv_td* domain) { return ibv_dealloc_td(domain); }

  ibv_pd& plain_;
  Handle<ibv_td, free_domain> domain_;
  Pd parent_;
};

/// Enhanced connection establishment: a vendor's options, of which two QPs use those that both
/// have. The active end offers its QP's. The passive end adopts them before RTR, and answers with
/// what is left after RTS, which the active end adopts in turn.
struct Ece {
  uint32_t vendor = 0;
  uint32_t options = 0;
  FIELDS(vendor, options)
};

/// Without options where the device has none.
Ece ece_of(ibv_qp& qp);
void adopt_ece(ibv_qp& qp, const Ece& peers);

}  // namespace rdmascope::verbs
