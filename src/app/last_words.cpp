#include "app/last_words.h"

#include "app/exit_code.h"
#include "app/progress_line.h"
#include "diagnosis/explain.h"
#include "host/facts.h"

namespace rdmascope::app {

host::Watchdog publish_if_stuck(Duration timeout, result::Result point, result::Document& document,
                                const OutputOptions& output) {
  // The point's own samples are on the stacks of the threads that wait for that call.
  return {timeout, [point = std::move(point), &document, output](Fault fault) {
            fault.side = "client";
            if (document.hosts.empty()) document.hosts.push_back(host::facts_as("client"));
            document.results.emplace_back(point).add_error(diagnosis::explain(std::move(fault)));
            ProgressLine::clear();
            publish(document, output);
            return exit_code_of(document.results);
          }};
}

}  // namespace rdmascope::app
