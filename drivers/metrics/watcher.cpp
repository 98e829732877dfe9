#include "metrics/watcher.hpp"

#include "base/error.hpp"
#include "base/threads.hpp"

namespace fanwire::metrics {

std::map<std::string, Watcher::Answer> Watcher::look(const std::vector<std::string>& streams,
                                                     Clock::duration patience) {
  const auto deadline = Clock::now() + patience;
  std::map<std::string, Answer> answers;
  for (const std::string& stream : streams) {
    answers[stream].trouble = "its engine does not answer";
    if (!asked_[stream].reading.valid()) asked_[stream] = {ask(stream), deadline};
  }
  std::erase_if(asked_, [&](const auto& entry) { return !answers.contains(entry.first); });
  for (auto& [stream, question] : asked_) {
    if (question.reading.wait_until(question.deadline) != std::future_status::ready) continue;
    try {
      answers[stream] = {question.reading.get(), {}};
    } catch (const std::exception& error) {
      answers[stream].trouble = error.what();
    }
  }
  return answers;
}

std::future<Watcher::Reading> Watcher::ask(const std::string& stream) const {
  const auto task = std::make_shared<std::packaged_task<Reading()>>([stream, dir = dir_] {
    StreamStat stat = read_stat(stream, dir, Pins::skip);
    return Reading{Clock::now(), std::move(stat)};
  });
  std::future<Reading> reading = task->get_future();
  try {
    base::start_thread("fw-stat", [task] { (*task)(); }).detach();
  } catch (const Error&) {
    (*task)();  // With no thread to be had, the figures matter more than the deadline.
  }
  return reading;
}

}  // namespace fanwire::metrics
