// A link's two ends, joined by a network that the fuzzer's input scripts.
#pragma once

#include <deque>
#include <set>

#include "drivers/link/journal.hpp"
#include "fuzz.hpp"
#include "link/fields.hpp"
#include "link/receiver.hpp"

namespace fanwire::fuzz {

/// Without a secret, so that changed datagrams reach the parsers.
class LinkPair {
 public:
  enum class Target : std::uint8_t { sender, receiver };

  /// Only what goes to `target` is changed. A sender that hears lies must still send the truth.
  static void run(Target target, const std::uint8_t* data, std::size_t size) {
    link::wire::Reader script(std::as_bytes(std::span(data, size)));
    LinkPair pair(target);
    for (int steps = 0; steps < 200 && script.sound(); ++steps) pair.step(script);
  }

  /// Scripts that only let the two talk.
  static std::vector<std::string> seeds() { return {std::string(12, '\0'), std::string(60, '\0')}; }

  void on_key(KeyId key, std::string_view) { keys_.insert(key); }
  void on_message(Sequence sequence, TimeNs time, KeyId key, Bytes payload) {
    require(keys_.contains(key) && payload.size() <= payload_bytes_max, "a message is sound");
    const std::string copy(as_text(payload));
    if (target_ == Target::receiver) return;
    const Message expected = journal_.at(++delivered_);
    require(sequence == delivered_ && time == expected.time && copy == expected.text(),
            "messages arrive exactly");
  }
  void on_notice(link::Notice&& notice) {
    require(!std::exchange(ended_, std::holds_alternative<link::End>(notice)), "an end is last");
  }

 private:
  struct Queue final : port::Port {
    std::span<const port::Datagram> receive() override { return {}; }
    std::size_t send(std::span<const port::Outgoing> outgoing) override {
      for (const port::Outgoing& each : outgoing) {
        require(each.payload.size() <= payload_bytes_max(), "a datagram fits the port");
        datagrams.emplace_back(as_text(each.payload));
      }
      return outgoing.size();
    }
    Input::Wakeup wakeup() override { return {}; }
    port::PortCounters counters() override { return {}; }

    std::deque<std::string> datagrams;
  };

  explicit LinkPair(Target target) : target_(target) {}

  void step(link::wire::Reader& script) {
    const auto next = [&] {
      std::uint8_t byte = 0;
      script(byte);
      return std::size_t{byte};
    };
    std::deque<std::string>& aimed = (target_ == Target::sender ? up_ : down_).datagrams;
    const auto action = next() % 8;
    if (action == 1) {
      now_ += std::chrono::milliseconds(next());
    } else if (action == 2 && sender_) {
      sender_->add(Event{Event::Kind::gap}, now_, down_out_);
      sender_->add(link::Standing{.path = {added_}}, now_, down_out_);
    } else if (action == 3) {
      receiver_.change_keys({.texts = {3, std::string(key_bytes_max, 'k')}});
    } else if (action == 4 && !down_.datagrams.empty()) {
      down_.datagrams.pop_front();
    } else if (action > 4 && !aimed.empty()) {
      std::string& datagram = aimed[next() % aimed.size()];
      const std::size_t near = next();
      const std::size_t at = (near + 256 * (next() / 32)) % (datagram.size() + 1);
      std::string bytes(next() % 16, '\0');
      for (char& byte : bytes) script(byte);
      datagram.replace(at, action == 7 ? std::string::npos : bytes.size(), bytes);
    } else {
      exchange();
    }
  }

  void exchange() {
    now_ += std::chrono::milliseconds(3);
    for (const std::string& datagram : std::exchange(down_.datagrams, {})) {
      receiver_.on_packet(as_bytes(datagram), now_);
    }
    const std::deque<std::string> for_sender = std::exchange(up_.datagrams, {});
    receiver_.deliver(*this);
    receiver_.flush(now_, up_out_);
    up_out_.send();

    for (const std::string& datagram : for_sender) {
      if (sender_) {
        sender_->on_packet(as_bytes(datagram), address, now_);
      } else if (auto admission =
                     acceptor_.on_packet(as_bytes(datagram), address, now_, down_out_)) {
        sender_.emplace(*admission,
                        link::SenderOptions{.window_datagrams = 16, .key_memory_bytes = 8}, now_);
        sender_->set_source(journal_);
      }
    }
    if (sender_) {
      while (sender_->next_ask()) {
      }
      const int burst = sender_->wants_more(now_) ? 20 : 0;
      for (int count = 0; count < burst; ++count)
        sender_->add(link::test::Burst(std::array{journal_.at(++added_)}), now_, down_out_);
      sender_->add(link::Progress{{.at = {added_ + 1}}, added_}, now_, down_out_);
      sender_->flush(now_, down_out_);
      require(sender_->unacknowledged_from() <= added_, "only what was added is on its way");
    }
    down_out_.send();
  }

  static constexpr port::Endpoint address{0x0A00'0001, 7000};

  Target target_;
  link::Instant now_ = std::chrono::hours(1);
  Queue up_;
  Queue down_;
  link::Outbox up_out_{up_, 2};
  link::Outbox down_out_{down_, 2};
  link::test::Journal journal_{{.keys = 80, .varied = true}};
  link::Acceptor acceptor_{std::nullopt, link::Key::from("sender")};
  std::optional<link::Sender> sender_;
  link::Receiver receiver_{address,
                           link::Subscribe{.stream = "s", .keys = {"A"}},
                           {.window_datagrams = 8},
                           link::Key::from("receiver"),
                           now_};
  std::set<KeyId> keys_;
  Sequence added_ = 0;
  Sequence delivered_ = 0;
  bool ended_ = false;
};

}  // namespace fanwire::fuzz
