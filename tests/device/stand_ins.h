#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <string_view>

/// Stand-ins for the objects that only hardware has. They do nothing, but they check their
/// arguments as the man pages and the kernel do.
namespace rdmascope::test_device {

void install_stand_ins(verbs_context& entry_points);
void advertise_stand_ins(ibv_device_attr_ex& attr);

/// A raw-packet QP is a UD QP underneath, which stays in the reset state.
bool may_use_raw_packets();
int modify_raw_qp(ibv_qp& qp, const ibv_qp_attr& attr, int mask);

/// Handles from here up are stand-ins; the kernel's count from 0.
constexpr uint32_t kFirstStandInHandle = 0x40000000;
uint32_t new_stand_in_handle();

/// False, with errno set, once TEST_DEVICE_MAX_OBJECTS of this kind exist.
bool has_room_for(std::string_view kind);

}  // namespace rdmascope::test_device
