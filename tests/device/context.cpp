// Opening, closing and querying devices.

#include "context.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "instant.h"
#include "journal.h"
#include "ledger.h"
#include "paging.h"
#include "queues.h"
#include "stand_ins.h"
#include "work.h"

#undef ibv_query_port

namespace rdmascope::test_device {
namespace {

std::atomic<ibv_context*> context_with_event = nullptr;
std::mutex contexts_mutex;

std::map<const ibv_context*, verbs_context>& providers() {
  static auto& entry_points = *new std::map<const ibv_context*, verbs_context>;
  return entry_points;
}

std::map<int, ibv_context*>& contexts_by_fd() {
  static auto& contexts = *new std::map<int, ibv_context*>;
  return contexts;
}

void advertise(ibv_device_attr& attr) {
  if (settings().connectx) {
    attr.vendor_id = 0x02c9;
    attr.vendor_part_id = 4123;  // a ConnectX-6
  }
  if (settings().strict) {
    attr.max_qp_rd_atom = attr.max_qp_init_rd_atom = settings().own_read_depth();
  }
  if (settings().efa) attr.vendor_id = 0x1d0f;
  if (settings().bnxt_re) attr.vendor_id = 0x14e4;
  if (settings().irdma) attr.vendor_id = 0x8086;
  if (settings().hns) attr.vendor_id = 0x19e5;
  if (settings().stand_ins) {
    attr.device_cap_flags |= IBV_DEVICE_XRC | IBV_DEVICE_MANAGED_FLOW_STEERING;
  }
}

int query_device_ex(ibv_context* context, const ibv_query_device_ex_input* input,
                    ibv_device_attr_ex* attr, size_t size) {
  return intercept("ibv_query_device", [&] {
    const int error = provider(context).query_device_ex(context, input, attr, size);
    if (error != 0) return error;
    advertise(attr->orig_attr);
    if (settings().stand_ins && size >= sizeof *attr) advertise_stand_ins(*attr);
    if (settings().paging && size >= sizeof *attr) advertise_paging(attr->odp_caps);
    return 0;
  });
}

int query_port(ibv_context* context, uint8_t port, ibv_port_attr* attr, size_t size) {
  return intercept("ibv_query_port", [&] {
    const int error = provider(context).query_port(context, port, attr, size);
    if (settings().efa && Call::made_by_program()) {
      attr->link_layer = IBV_LINK_LAYER_UNSPECIFIED;
      attr->flags = 0;
    }
    return error;
  });
}

ibv_mw* alloc_mw(ibv_pd* pd, ibv_mw_type type) {
  return intercept("ibv_alloc_mw", [&] {
    return ledger::created(provider(pd->context).context.ops.alloc_mw(pd, type), [&](ibv_mw& mw) {
      return ledger::Entry{"mw", {pd->context, pd}, mw.handle};
    });
  });
}

int dealloc_mw(ibv_mw* mw) {
  return intercept("ibv_dealloc_mw", [&] {
    return ledger::destroy(mw, "mw",
                           [&] { return provider(mw->context).context.ops.dealloc_mw(mw); });
  });
}

// Its QPs rest on it, and the program frees it as it does any PD.
ibv_pd* alloc_parent_domain(ibv_context* context, ibv_parent_domain_init_attr* attr) {
  return ledger::created(provider(context).alloc_parent_domain(context, attr), [&](ibv_pd&) {
    if (settings().trace) record("attribute", "thread domain");
    return ledger::Entry{"pd", {context, attr->pd}};
  });
}

int advise_mr(ibv_pd* pd, ibv_advise_mr_advice advice, uint32_t flags, ibv_sge* ranges,
              uint32_t count) {
  return intercept("ibv_advise_mr", [&] {
    if (settings().paging) return check_advice(*pd, advice, flags, {ranges, count});
    return provider(pd->context).advise_mr(pd, advice, flags, ranges, count);
  });
}

}  // namespace

const verbs_context& provider(const ibv_context* context) {
  const std::lock_guard lock(contexts_mutex);
  return providers().at(context);
}

ibv_context* adopt(ibv_context* context) {
  if (context == nullptr) return nullptr;
  verbs_context& entry_points = *verbs_get_ctx(context);
  {
    const std::lock_guard lock(contexts_mutex);
    providers()[context] = entry_points;
    contexts_by_fd()[context->cmd_fd] = context;
  }
  ledger::add(context, {"context"});
  entry_points.query_device_ex = query_device_ex;
  entry_points.query_port = query_port;
  entry_points.alloc_parent_domain = alloc_parent_domain;
  if (entry_points.advise_mr) entry_points.advise_mr = advise_mr;
  if (context->ops.alloc_mw) context->ops.alloc_mw = alloc_mw;
  if (context->ops.dealloc_mw) context->ops.dealloc_mw = dealloc_mw;
  intercept_queue_creation(entry_points);
  if (settings().stand_ins) install_stand_ins(entry_points);
  if (settings().instant && (!settings().spares_cm || Call::made_by_program())) {
    instant::install(context->ops);
  } else {
    work::install(context->ops);
  }
  return context;
}

void plant_async_event(ibv_context& context) {
  const int event = eventfd(1, EFD_CLOEXEC);
  dup3(event, context.async_fd, O_CLOEXEC);
  close(event);
  context_with_event = &context;
}

ibv_context* context_of(int fd) {
  const std::lock_guard lock(contexts_mutex);
  const auto found = contexts_by_fd().find(fd);
  return found == contexts_by_fd().end() ? nullptr : found->second;
}

INTERPOSE ibv_device** ibv_get_device_list(int* count) {
  return intercept(__func__, [&] { return REAL(ibv_get_device_list)(count); });
}

INTERPOSE ibv_context* ibv_open_device(ibv_device* device) {
  return intercept(__func__, [&] { return adopt(REAL(ibv_open_device)(device)); });
}

INTERPOSE int ibv_close_device(ibv_context* context) {
  return intercept_posix(__func__, [&] {
    ledger::close_context(context);
    return ledger::destroy(context, "context", [&] {
      {
        const std::lock_guard lock(contexts_mutex);
        contexts_by_fd().erase(context->cmd_fd);
      }
      return REAL(ibv_close_device)(context);
    });
  });
}

INTERPOSE int ibv_query_device(ibv_context* context, ibv_device_attr* attr) {
  return intercept(__func__, [&] {
    const int error = REAL(ibv_query_device)(context, attr);
    if (error == 0) advertise(*attr);
    return error;
  });
}

INTERPOSE int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  return intercept_posix(__func__, [&] {
    eventfd_t planted = 0;
    if (context != context_with_event) return REAL(ibv_get_async_event)(context, event);
    if (eventfd_read(context->async_fd, &planted) != 0) return -1;
    *event = {.event_type = IBV_EVENT_DEVICE_FATAL};
    return 0;
  });
}

}  // namespace rdmascope::test_device
