// Which function answers which command.

#include <rdma/mlx5_user_ioctl_cmds.h>

#include "command.h"

namespace rdmascope::adapter {
namespace {

constexpr uint32_t method(uint32_t object, uint32_t id) { return object << 16 | id; }

/// The commands of the old write() interface, which travel inside an ioctl.
void invoke_write(Command& command) {
  // Most begin with their handle, or with a response's address and then their handle.
  const auto words = command.in<std::array<uint32_t, 4>>(UVERBS_ATTR_CORE_IN);
  switch (command.in(UVERBS_ATTR_WRITE_CMD)&IB_USER_VERBS_CMD_COMMAND_MASK) {
    case IB_USER_VERBS_CMD_QUERY_DEVICE: return query_device(command);
    case IB_USER_VERBS_CMD_ALLOC_PD: return allocate_pd(command);
    case IB_USER_VERBS_CMD_ALLOC_MW: return allocate_window(command);
    case IB_USER_VERBS_CMD_CREATE_AH: return create_address_handle(command);
    case IB_USER_VERBS_CMD_REG_MR: return register_memory(command);
    case IB_USER_VERBS_CMD_REREG_MR: return reregister_memory(command);
    case IB_USER_VERBS_CMD_MODIFY_QP: return modify_qp(command);
    case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL: return command.out_pipe(UVERBS_ATTR_CORE_OUT);
    case IB_USER_VERBS_CMD_QUERY_QP:
      return command.out(UVERBS_ATTR_CORE_OUT, command.object<Qp>(words[2])->attributes);
    case IB_USER_VERBS_CMD_DEALLOC_PD: command.destroy<Pd>(words[0]); return;
    case IB_USER_VERBS_CMD_DEALLOC_MW: command.destroy<PdMember>(words[0]); return;
    case IB_USER_VERBS_CMD_DEREG_MR: command.destroy<Mr>(words[0]); return;
    default: throw Refusal{EOPNOTSUPP};
  }
}

template <class Kind>
void destroy(Command& command, uint16_t handle) {
  command.destroy<Kind>(command.in(handle));
}

}  // namespace

void dispatch(Command& command) {
  switch (command.object_and_method()) {
    case method(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE): return invoke_write(command);
    case method(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT): return get_context(command);
    case method(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT): return query_port(command);
    case method(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY): return query_gid(command);
    case method(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_TABLE):
      return query_gid_table(command);
    case method(UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC):
      return command.out_pipe(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE);
    case method(UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR): return register_dmabuf(command);
    case method(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE): return create_cq(command);
    case method(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_DESTROY): return destroy_cq(command);
    case method(UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE): return create_qp(command);
    case method(UVERBS_OBJECT_QP, UVERBS_METHOD_QP_DESTROY): return destroy_qp(command);
    case method(UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_CREATE): return create_srq(command);
    case method(UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_DESTROY):
      destroy<Srq>(command, UVERBS_ATTR_DESTROY_SRQ_HANDLE);
      return command.out(UVERBS_ATTR_DESTROY_SRQ_RESP, ib_uverbs_destroy_srq_resp{});
    case method(UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY):
      return destroy<Pd>(command, UVERBS_ATTR_DESTROY_PD_HANDLE);
    case method(UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY):
      return destroy<Mr>(command, UVERBS_ATTR_DESTROY_MR_HANDLE);
    case method(UVERBS_OBJECT_MW, UVERBS_METHOD_MW_DESTROY):
      return destroy<PdMember>(command, UVERBS_ATTR_DESTROY_MW_HANDLE);
    case method(UVERBS_OBJECT_AH, UVERBS_METHOD_AH_DESTROY):
      return destroy<PdMember>(command, UVERBS_ATTR_DESTROY_AH_HANDLE);
    case method(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC): return allocate_uar(command);
    case method(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_DESTROY):
      return destroy<Uar>(command, MLX5_IB_ATTR_UAR_OBJ_DESTROY_HANDLE);
    default: throw Refusal{EPROTONOSUPPORT};  // libmlx5 then does without DEVX.
  }
}

}  // namespace rdmascope::adapter
