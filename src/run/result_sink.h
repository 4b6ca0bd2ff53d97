#pragma once

#include "diagnosis/explain.h"
#include "host/facts.h"
#include "run/exit_code.h"
#include "run/run.h"

namespace rdmascope {

/// Takes each point as it ends.
using PointSink = std::function<void(Outcome)>;

/// Takes the results so far.
using DocumentSink = std::function<void(const result::Document&)>;

/// Adds the points and their hosts to `document`, which must outlive it, and gives that to `then`.
inline PointSink collect_into(result::Document& document, DocumentSink then = {}) {
  return [&document, then = std::move(then)](Outcome outcome) {
    for (const Json& host : outcome.hosts) document.record_host(host);
    document.results.push_back(std::move(outcome.result));
    if (then) then(document);
  };
}

/// Watches over `point`, a result with its benchmark and parameters. If a call never returns, it
/// gives `sink` the document, with that point as failed, and ends the process.
inline host::Watchdog publish_if_stuck(Duration timeout, const Interrupt& interrupt,
                                       result::Result point, result::Document& document,
                                       DocumentSink sink) {
  // The point's own samples are on the stacks of the threads that wait for that call.
  return {timeout, interrupt,
          [&interrupt, point = std::move(point), &document, sink = std::move(sink)](Fault fault) {
            fault.side = "client";
            if (document.hosts.empty()) document.hosts.push_back(host::facts_as("client"));
            document.results.emplace_back(point).add_error(diagnosis::explain(std::move(fault)));
            sink(document);
            return exit_code_of(document.results, interrupt);
          }};
}

}  // namespace rdmascope
