// The uverbs ioctls that a program makes itself, to destroy objects behind the library's back.

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstdarg>
#include <span>

#include "context.h"
#include "journal.h"
#include "ledger.h"
#include "stand_ins.h"

namespace rdmascope::test_device {
namespace {

struct DestroyMethod {
  std::string_view kind;
  int object;
  int method;
  int handle_attribute;
  bool is_stand_in;
};

constexpr DestroyMethod kDestroyMethods[] = {
    {"pd", UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY, UVERBS_ATTR_DESTROY_PD_HANDLE, false},
    {"mr", UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY, UVERBS_ATTR_DESTROY_MR_HANDLE, false},
    {"mw", UVERBS_OBJECT_MW, UVERBS_METHOD_MW_DESTROY, UVERBS_ATTR_DESTROY_MW_HANDLE, false},
    {"ah", UVERBS_OBJECT_AH, UVERBS_METHOD_AH_DESTROY, UVERBS_ATTR_DESTROY_AH_HANDLE, false},
    {"xrcd", UVERBS_OBJECT_XRCD, UVERBS_METHOD_XRCD_DESTROY, UVERBS_ATTR_DESTROY_XRCD_HANDLE, true},
    {"rqit", UVERBS_OBJECT_RWQ_IND_TBL, UVERBS_METHOD_RWQ_IND_TBL_DESTROY,
     UVERBS_ATTR_DESTROY_RWQ_IND_TBL_HANDLE, true},
    {"flow", UVERBS_OBJECT_FLOW, UVERBS_METHOD_FLOW_DESTROY, UVERBS_ATTR_DESTROY_FLOW_HANDLE, true},
    {"devx object", MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_DESTROY,
     MLX5_IB_ATTR_DEVX_OBJ_DESTROY_HANDLE, true},
};

const DestroyMethod* method_for(uint64_t object) {
  for (const DestroyMethod& known : kDestroyMethods) {
    if (static_cast<uint64_t>(known.object) == object) return &known;
  }
  return nullptr;
}

const ib_uverbs_attr* attribute(const ib_uverbs_ioctl_hdr& request, int id) {
  for (const ib_uverbs_attr& attr : std::span(request.attrs, request.num_attrs)) {
    if (attr.attr_id == id) return &attr;
  }
  return nullptr;
}

int refuse_ioctl(int error, const char* reason) {
  violation(error, "ioctl: %s", reason);
  return -1;
}

bool is_well_formed(const ib_uverbs_ioctl_hdr& request) {
  return request.length == sizeof request + request.num_attrs * sizeof(ib_uverbs_attr) &&
         request.reserved1 == 0 && request.reserved2 == 0 && request.driver_id == RDMA_DRIVER_RXE;
}

int list_stand_ins(const ibv_context* context, const ib_uverbs_ioctl_hdr& request,
                   std::string_view kind) {
  const ib_uverbs_attr* total = attribute(request, UVERBS_ATTR_INFO_TOTAL_HANDLES);
  const ib_uverbs_attr* list = attribute(request, UVERBS_ATTR_INFO_HANDLES_LIST);
  if (!is_well_formed(request) || !total || total->len != sizeof(uint32_t) || !list ||
      list->len == 0 || list->len % sizeof(uint32_t) != 0) {
    return refuse_ioctl(EINVAL, "a malformed request for handles");
  }
  auto handles = ledger::handles(context, kind);
  // Like the kernel: the newest first, and silent about those that do not fit.
  std::sort(handles.begin(), handles.end(), [](auto a, auto b) { return a.handle > b.handle; });
  handles.resize(std::min(handles.size(), list->len / sizeof(uint32_t)));
  auto* out = reinterpret_cast<uint32_t*>(list->data);
  for (const ledger::Handle& found : handles) *out++ = found.handle;
  *reinterpret_cast<uint32_t*>(total->data) = static_cast<uint32_t>(handles.size());
  return 0;
}

template <class Forward>
int destroy_by_handle(const ibv_context* context, const ib_uverbs_ioctl_hdr& request,
                      const DestroyMethod& method, Forward forward) {
  const ib_uverbs_attr* handle = attribute(request, method.handle_attribute);
  if (!is_well_formed(request) || handle == nullptr || handle->len != 0) {
    return refuse_ioctl(EINVAL, "a malformed request to destroy, or another driver's id");
  }
  for (const ledger::Handle& found : ledger::handles(context, method.kind)) {
    if (found.handle != handle->data) continue;
    const int error = ledger::destroy(found.object, method.kind, [&] {
      return method.is_stand_in || forward() == 0 ? 0 : errno;
    });
    return error == 0 ? 0 : -1;
  }
  return refuse_ioctl(ENOENT, "no such handle in this context");
}

}  // namespace

INTERPOSE int ioctl(int fd, unsigned long command, ...) noexcept {
  va_list arguments;
  va_start(arguments, command);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  const auto forward = [&] { return REAL(ioctl)(fd, command, argument); };
  const ibv_context* context =
      command == RDMA_VERBS_IOCTL && !Call::in_progress() ? context_of(fd) : nullptr;
  if (context == nullptr) return forward();

  const auto& request = *static_cast<const ib_uverbs_ioctl_hdr*>(argument);
  if (const DestroyMethod* method = method_for(request.object_id);
      method != nullptr && method->method == request.method_id) {
    return intercept_posix("ioctl",
                           [&] { return destroy_by_handle(context, request, *method, forward); });
  }
  if (request.object_id == UVERBS_OBJECT_DEVICE &&
      request.method_id == UVERBS_METHOD_INFO_HANDLES) {
    return intercept_posix("ioctl", [&] {
      const ib_uverbs_attr* object = attribute(request, UVERBS_ATTR_INFO_OBJECT_ID);
      const DestroyMethod* method = object ? method_for(object->data) : nullptr;
      return method && method->is_stand_in ? list_stand_ins(context, request, method->kind)
                                           : forward();
    });
  }
  return forward();
}

}  // namespace rdmascope::test_device
