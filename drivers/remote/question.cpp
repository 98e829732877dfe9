#include "remote/question.hpp"

#include "remote/search.hpp"

namespace fanwire::remote {
namespace {

class Question final : public Party {
 public:
  Question(Switchboard& its_board, const link::Query& query)
      : Party(its_board), search_(*this, its_board, query.stream, [query] { return query; }) {}

  std::string await() {
    search_.begin();
    board().call(*this);
    board().wait_for(*this, [this] { return answer_ || search_.exhausted(); });
    if (!answer_) throw Error(search_.reasons());
    return std::move(*answer_);
  }

  bool turn(Instant /*now*/) override {
    for (auto& attempt : search_.attempts()) {
      attempt->receiver.deliver(*this, link::window_datagrams_max);
      if (!end_) continue;
      search_.note_end(attempt->receiver.peer(), *std::exchange(end_, {}));
      attempt.reset();
    }
    if (!answer_) search_.advance();
    return false;
  }
  [[nodiscard]] Instant due() const override { return search_.due(); }

  void on_key(KeyId /*key*/, std::string_view /*text*/) {}
  void on_message(Sequence /*sequence*/, TimeNs /*time*/, KeyId /*key*/, Bytes /*payload*/) {}
  void on_notice(link::Notice&& notice) {
    if (auto* const answer = std::get_if<link::Answer>(&notice)) answer_ = std::move(answer->bytes);
    if (auto* const end = std::get_if<link::End>(&notice)) end_ = std::move(*end);
  }

 private:
  Search search_;
  std::optional<std::string> answer_;
  std::optional<link::End> end_;
};

}  // namespace

std::string ask(const Settings& settings, std::string_view stream, std::string_view question) {
  Switchboard board(settings);
  return Question(board, {std::string(stream), std::string(question)}).await();
}

}  // namespace fanwire::remote
