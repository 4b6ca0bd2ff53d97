#pragma once

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

#include <cstdlib>
#include <span>
#include <vector>

#include "base/handle.h"

namespace rdmascope::host {

/// One request to the kernel, and its answer. The kernel answers before the send returns, so
/// nothing here waits.
class Netlink {
 public:
  Netlink(int protocol, int type, int flags = 0)
      : protocol_(protocol), request_(nlmsg_alloc_simple(type, flags)) {
    if (!request_) throw std::bad_alloc();
  }
  template <typename Header>
  Netlink(int protocol, int type, Header header, int flags = 0) : Netlink(protocol, type, flags) {
    nlmsg_append(request(), &header, sizeof header, NLMSG_ALIGNTO);
    header_bytes_ = sizeof header;
  }

  nl_msg* request() const { return request_.get(); }

  /// Gives 0, or the errno.
  int ask() {
    const Handle<nl_sock, nl_socket_free> socket(nl_socket_alloc());
    if (!socket) return ENOMEM;
    nl_socket_disable_auto_ack(socket.get());
    if (nl_connect(socket.get(), protocol_) < 0 || nl_socket_set_nonblocking(socket.get()) < 0 ||
        nl_send_auto(socket.get(), request()) < 0)
      return errno;
    do {
      sockaddr_nl sender{};
      unsigned char* received = nullptr;
      int left = nl_recv(socket.get(), &sender, &received, nullptr);
      if (left <= 0) return errno;
      for (nlmsghdr* one = buffers_.emplace_back(reinterpret_cast<nlmsghdr*>(received)).get();
           nlmsg_ok(one, left) != 0; one = nlmsg_next(one, &left)) {
        was_refused_ = one->nlmsg_type == NLMSG_ERROR;
        if (was_refused_) return -static_cast<nlmsgerr*>(nlmsg_data(one))->error;
        if (one->nlmsg_type == NLMSG_DONE) return 0;
        answers_.push_back(one);
      }
    } while (!answers_.empty() && (answers_.back()->nlmsg_flags & NLM_F_MULTI) != 0);
    return 0;
  }

  /// The kernel was asked, and gave an error.
  bool was_refused() const { return was_refused_; }
  /// A dump has any number, and any other request one.
  size_t answers() const { return answers_.size(); }
  template <typename Header>
  const Header& header() const {
    return *static_cast<const Header*>(nlmsg_data(answers_.at(0)));
  }
  /// Each type is nested in the one before. Null if the answer lacks it.
  nlattr* find(std::initializer_list<int> types, size_t answer = 0) const {
    if (answer >= answers_.size()) return nullptr;
    nlattr* found = nlmsg_find_attr(answers_[answer], header_bytes_, *types.begin());
    for (const int type : std::span(types).subspan(1)) found = nested_in(found, type);
    return found;
  }

  static nlattr* nested_in(nlattr* parent, int type) {
    if (parent == nullptr) return nullptr;
    return nla_find(static_cast<nlattr*>(nla_data(parent)), nla_len(parent), type);
  }
  static std::vector<nlattr*> entries_of(nlattr* table) {
    std::vector<nlattr*> entries;
    if (table == nullptr) return entries;
    int left = nla_len(table);
    for (auto* entry = static_cast<nlattr*>(nla_data(table)); nla_ok(entry, left) != 0;
         entry = nla_next(entry, &left))
      entries.push_back(entry);
    return entries;
  }
  template <typename Item = uint8_t>
  static std::span<const Item> items_of(nlattr* attribute) {
    if (attribute == nullptr) return {};
    return {static_cast<const Item*>(nla_data(attribute)),
            static_cast<size_t>(nla_len(attribute)) / sizeof(Item)};
  }

 private:
  int protocol_;
  Handle<nl_msg, nlmsg_free> request_;
  int header_bytes_ = 0;
  bool was_refused_ = false;
  std::vector<Handle<nlmsghdr, std::free>> buffers_;
  std::vector<nlmsghdr*> answers_;
};

}  // namespace rdmascope::host
