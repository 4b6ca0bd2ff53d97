#pragma once

#include "base/fault_json.h"
#include "run/session.h"

namespace rdmascope::doctor {

/// The client asks, and the server answers each question with "answer", or with its fault in it.
/// They travel as numbers, so a new one goes at the end.
enum class Question {
  end,        // no answer
  checks,     // its host's checks
  port,       // given the client's port: its own, with its GID, address and ARP rivals
  listen,     // given the MTU: an rdma_cm listener; given a Probe too, for a new one of its own
  accepted,   // nothing, once its side of the connection is established
  probe,      // given the MTU and the client's Probe: a new one, joined to that
  neighbour,  // the hardware address that ARP gave it for the client's port
};

/// Throws the server's fault.
inline Json ask(Session& session, Question question, Json body = {}) {
  body["about"] = question;
  session.channel().send("question", body);
  Json answer = session.channel().receive("answer", session.stop());
  if (!answer.contains("fault")) return answer;
  Fault fault = fault_from_json(answer["fault"]);
  fault.side = "server";
  throw Error(fault);
}

}  // namespace rdmascope::doctor
