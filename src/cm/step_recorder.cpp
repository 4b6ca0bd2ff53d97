#include "cm/step_recorder.h"

#include "diagnosis/explain.h"

namespace rdmascope::cm {

Error StepRecorder::step_error(Step step, Call call, int error_number) {
  const std::string name(name_of(step));
  Fault fault = call_fault(name + " failed", call, error_number);
  fault.step = name;
  return Error(fault);
}

void StepRecorder::add_unstarted(uint64_t connections, Fault why) {
  if (connections == 0) return;
  (*this)[Step::full_connect].fail(connections);
  why.step = name_of(Step::full_connect);
  why.count = connections;
  add_fault(std::move(why));
}

void StepRecorder::trace_first(size_t connections) {
  trace_.client_ports.resize(connections);
  trace_.slices.resize(connections * kStepNames.size());  // touches the pages, off the clock
  trace_.slices.clear();
}

void StepRecorder::merge(const StepRecorder& other) {
  for (size_t step = 0; step < recorders_.size(); ++step)
    recorders_[step].merge(other.recorders_[step]);
  for (const Fault& fault : other.faults()) add_fault(fault);
}

void StepRecorder::report(Side side, result::Result& result) const {
  for (size_t step = 0; step < recorders_.size(); ++step)
    result.add_step(kStepNames[step], side, recorders_[step]);
  for (Fault fault : faults()) {
    fault.side = name_of(side);
    result.add_error(diagnosis::explain(std::move(fault)));
  }
}

}  // namespace rdmascope::cm
