#pragma once

#include <infiniband/verbs.h>

// Posting a chain of work requests through ibv_wr_*, in place of ibv_post_send.
namespace rdmascope::datapath {

using PostFunction = decltype(&ibv_post_send);

/// For any chain. A QP that is not connected has its Destination as its `qp_context`.
int post_through_builder(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused);
/// One without any choice in its loop, for a connected QP whose requests all have this opcode and
/// one range, and are all inline or none.
PostFunction builder_for(ibv_wr_opcode opcode, bool is_inline);

}  // namespace rdmascope::datapath
