#pragma once

#include <infiniband/verbs.h>

namespace rdmascope::test_device {

/// The provider's own entry points, as they were before the device took their places.
const verbs_context& provider(const ibv_context* context);

/// Takes over the calls that the headers make through a context. Returns it; null stays null.
ibv_context* adopt(ibv_context* context);

/// The open context whose command descriptor is `fd`, or null.
ibv_context* context_of(int fd);

/// The device reports a fatal error, as hardware does beside such a completion.
void plant_async_event(ibv_context& context);

}  // namespace rdmascope::test_device
