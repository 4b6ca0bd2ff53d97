#include "verbs/netlink.h"

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <rdma/rdma_netlink.h>

#include <cstdlib>

#include "verbs/handles.h"
#include "verbs/newer_calls.h"

namespace rdmascope::verbs {
namespace {

using NetlinkReply = Handle<nlmsghdr, std::free>;

Error netlink_error(int error_number) {
  Fault fault =
      call_fault("could not ask the kernel about the device", "RDMA netlink", error_number);
  if (error_number == EMFILE || error_number == ENOMEM) return Error(fault);
  fault.kind = FaultKind::unsupported;
  fault.cause = "the kernel is older than 5.3, or a sandbox forbids NETLINK_RDMA";
  fault.remedy = "see whether this works here: rdma resource show";
  return Error(fault);
}

// The kernel answers before the request's send returns, so nothing here waits.
NetlinkReply ask_kernel(uint32_t index, int command, uint8_t port) {
  const Handle<nl_sock, nl_socket_free> socket(nl_socket_alloc());
  const Handle<nl_msg, nlmsg_free> request(
      nlmsg_alloc_simple(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), 0));
  if (!socket || !request) throw netlink_error(ENOMEM);
  nl_socket_disable_auto_ack(socket.get());
  nla_put_u32(request.get(), RDMA_NLDEV_ATTR_DEV_INDEX, index);
  if (port != 0) nla_put_u32(request.get(), RDMA_NLDEV_ATTR_PORT_INDEX, port);
  if (command == RDMA_NLDEV_CMD_GET_CHARDEV) {
    nla_put_string(request.get(), RDMA_NLDEV_ATTR_CHARDEV_TYPE, "uverbs");
  }
  sockaddr_nl sender{};
  unsigned char* received = nullptr;
  if (nl_connect(socket.get(), NETLINK_RDMA) < 0 || nl_socket_set_nonblocking(socket.get()) < 0 ||
      nl_send_auto(socket.get(), request.get()) < 0 ||
      nl_recv(socket.get(), &sender, &received, nullptr) <= 0) {
    throw netlink_error(errno);
  }
  NetlinkReply reply(reinterpret_cast<nlmsghdr*>(received));
  if (reply->nlmsg_type == NLMSG_ERROR) {
    throw netlink_error(-static_cast<nlmsgerr*>(nlmsg_data(reply.get()))->error);
  }
  return reply;
}

NetlinkReply ask_kernel(ibv_device& device, int command, uint8_t port = 0) {
  newer::kGetDeviceIndex.require("asking the kernel about a device");
  const auto index = netlink_index_of(device);
  if (!index) throw netlink_error(EOPNOTSUPP);
  return ask_kernel(*index, command, port);
}

nlattr* present(nlattr* attribute) {
  if (attribute == nullptr) throw netlink_error(ENODATA);
  return attribute;
}

nlattr* nested_in(nlattr* parent, int type) {
  return present(nla_find(static_cast<nlattr*>(nla_data(parent)), nla_len(parent), type));
}

/// A table whose entries each have a name and a number.
ObjectCounts counts_in(const NetlinkReply& reply, int table_type, int name_type, int value_type) {
  nlattr* table = present(nlmsg_find_attr(reply.get(), 0, table_type));
  ObjectCounts counts;
  int left = nla_len(table);
  for (auto* entry = static_cast<nlattr*>(nla_data(table)); nla_ok(entry, left) != 0;
       entry = nla_next(entry, &left))
    counts[nla_get_string(nested_in(entry, name_type))] = nla_get_u64(nested_in(entry, value_type));
  return counts;
}

}  // namespace

std::optional<uint32_t> netlink_index_of(ibv_device& device) {
  const int index = newer::kGetDeviceIndex ? newer::kGetDeviceIndex(&device) : -1;
  return index < 0 ? std::nullopt : std::optional(static_cast<uint32_t>(index));
}

std::map<std::string, uint64_t> read_driver_counters(uint32_t device_index, uint8_t port) {
  return counts_in(ask_kernel(device_index, RDMA_NLDEV_CMD_STAT_GET, port),
                   RDMA_NLDEV_ATTR_STAT_HWCOUNTERS, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME,
                   RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE);
}

uint32_t driver_id_of(ibv_device& device) {
  const NetlinkReply reply = ask_kernel(device, RDMA_NLDEV_CMD_GET_CHARDEV);
  return nla_get_u32(present(nlmsg_find_attr(reply.get(), 0, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID)));
}

uint32_t interface_index_of(ibv_device& device, uint8_t port) {
  const NetlinkReply reply = ask_kernel(device, RDMA_NLDEV_CMD_PORT_GET, port);
  nlattr* index = nlmsg_find_attr(reply.get(), 0, RDMA_NLDEV_ATTR_NDEV_INDEX);
  return index == nullptr ? 0 : nla_get_u32(index);
}

ObjectCounts count_objects(ibv_device& device) {
  return counts_in(ask_kernel(device, RDMA_NLDEV_CMD_RES_GET), RDMA_NLDEV_ATTR_RES_SUMMARY,
                   RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR);
}

}  // namespace rdmascope::verbs
