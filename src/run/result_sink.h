#pragma once

#include "run/run.h"

namespace rdmascope {

/// Takes each point as it ends.
using PointSink = std::function<void(Outcome)>;

/// Adds the points and their hosts to `document`, which must outlive it.
PointSink collect_into(result::Document& document);

/// Takes the results so far from a process that is about to end.
using DocumentSink = std::function<void(const result::Document&)>;

/// Watches over `point`, a result with its benchmark and parameters. If a call never returns, it
/// gives `sink` the document, with that point as failed, and ends the process.
host::Watchdog publish_if_stuck(Duration timeout, const Interrupt& interrupt, result::Result point,
                                result::Document& document, DocumentSink sink);

}  // namespace rdmascope
