#include "verbs/netlink.h"

#include <rdma/rdma_netlink.h>

#include "host/netlink.h"
#include "verbs/handles.h"
#include "verbs/newer_calls.h"

namespace rdmascope::verbs {
namespace {

using host::Netlink;

Error netlink_error(int error_number) {
  Fault fault =
      call_fault("could not ask the kernel about the device", "RDMA netlink", error_number);
  if (error_number == EMFILE || error_number == ENOMEM) return Error(fault);
  fault.kind = FaultKind::unsupported;
  fault.cause = "the kernel is older than 5.3, or a sandbox forbids NETLINK_RDMA";
  fault.remedy = "see whether this works here: rdma resource show";
  return Error(fault);
}

Netlink ask_kernel(uint32_t index, int command, uint8_t port) {
  Netlink call(NETLINK_RDMA, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command));
  nla_put_u32(call.request(), RDMA_NLDEV_ATTR_DEV_INDEX, index);
  if (port != 0) nla_put_u32(call.request(), RDMA_NLDEV_ATTR_PORT_INDEX, port);
  if (command == RDMA_NLDEV_CMD_GET_CHARDEV)
    nla_put_string(call.request(), RDMA_NLDEV_ATTR_CHARDEV_TYPE, "uverbs");
  if (const int error_number = call.ask(); error_number != 0) throw netlink_error(error_number);
  return call;
}

Netlink ask_kernel(ibv_device& device, int command, uint8_t port = 0) {
  newer::kGetDeviceIndex.require("asking the kernel about a device");
  const auto index = netlink_index_of(device);
  if (!index) throw netlink_error(EOPNOTSUPP);
  return ask_kernel(*index, command, port);
}

nlattr* present(nlattr* attribute) {
  if (attribute == nullptr) throw netlink_error(ENODATA);
  return attribute;
}

/// A table whose entries each have a name and a number.
ObjectCounts counts_in(const Netlink& reply, int table_type, int name_type, int value_type) {
  ObjectCounts counts;
  for (nlattr* entry : Netlink::entries_of(present(reply.find({table_type})))) {
    counts[nla_get_string(present(Netlink::nested_in(entry, name_type)))] =
        nla_get_u64(present(Netlink::nested_in(entry, value_type)));
  }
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
  const Netlink reply = ask_kernel(device, RDMA_NLDEV_CMD_GET_CHARDEV);
  return nla_get_u32(present(reply.find({RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID})));
}

uint32_t interface_index_of(ibv_device& device, uint8_t port) {
  const Netlink reply = ask_kernel(device, RDMA_NLDEV_CMD_PORT_GET, port);
  nlattr* index = reply.find({RDMA_NLDEV_ATTR_NDEV_INDEX});
  return index == nullptr ? 0 : nla_get_u32(index);
}

ObjectCounts count_objects(ibv_device& device) {
  return counts_in(ask_kernel(device, RDMA_NLDEV_CMD_RES_GET), RDMA_NLDEV_ATTR_RES_SUMMARY,
                   RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR);
}

}  // namespace rdmascope::verbs
