// How a session has an aide's thread make its calls to the engine, and keep its readers' keys.
#include "base/error.hpp"
#include "client/session.hpp"
#include "client/start.hpp"

namespace fanwire {
namespace client {
namespace {

/// What a slow job leaves for the poller's thread.
struct Outcome {
  /// A session acts only on an Error.
  void attempt(const std::function<void()>& job) noexcept {
    try {
      job();
    } catch (const Error&) {
      failure = std::current_exception();
    } catch (const std::exception& error) {
      failure = std::make_exception_ptr(EngineRefusal(error.what()));
    }
  }

  std::exception_ptr failure;
  std::shared_ptr<Reader> reader;
  base::Mapping ring;
  bool differs = false;
  std::size_t keys = 0;
};

}  // namespace

void Session::miss_engine() const {
  throw EngineRefusal(fmt::format("'{}' is closing, or its engine does not answer",
                                  monitor_->directory().stream()));
}

void Session::take_aide(Aided::Aide aide) {
  if (!link_) miss_engine();
  link_->connection.spin_for_reply = {};  // The aide has no core to itself.
  aide_ = std::move(aide);
}

base::Mapping Session::demand_ring(const Reader& reader, bool is_placed) {
  std::optional<base::Mapping> ring = ask_for_ring(reader, is_placed);
  if (!ring) miss_engine();
  return std::move(*ring);
}

// The doorbell may have rung for it already, so it starts as one that has been paused does.
void Session::read_ring_late(Reader& reader, base::Mapping ring) {
  read_ring(reader, std::move(ring));
  gatherer_.shelve(reader);
}

void Session::subscribe_aided(std::function<SubscribeOptions()> make_options,
                              std::function<void(std::shared_ptr<Reader>)> on_start,
                              std::function<void(const std::exception_ptr&)> on_refusal) {
  const auto outcome = std::make_shared<Outcome>();
  const std::uint16_t index = next_index();
  free_indexes_.pop_back();
  aide_(
      [this, outcome, index, make_options = std::move(make_options)] {
        outcome->attempt([&] {
          const SubscribeOptions options = make_options();
          auto reader = make_reader(options, index);
          place_reader(*reader, options, *gatherer_.view());
          outcome->ring = demand_ring(*reader, places_exactly(options));
          outcome->reader = std::move(reader);
        });
      },
      [this, outcome, index, on_start = std::move(on_start), on_refusal = std::move(on_refusal)] {
        if (outcome->failure) {
          free_indexes_.push_back(index);
          return on_refusal(outcome->failure);
        }
        read_ring_late(*outcome->reader, std::move(outcome->ring));
        enter(outcome->reader);
        on_start(outcome->reader);
      });
}

// It reads on from its old ring until the keys are ready.
void Session::change_aided(std::shared_ptr<Reader> reader, std::vector<Aided::KeyChange> changes,
                           std::function<void(std::size_t)> on_change) {
  const auto outcome = std::make_shared<Outcome>();
  outcome->reader = std::move(reader);
  aide_(
      [outcome, changes = std::move(changes)] {
        outcome->attempt([&] {
          for (const auto& [add, prefixes, texts] : changes) {
            for (const std::string& text : texts)
              outcome->differs = outcome->reader->edit(text, prefixes, add) || outcome->differs;
          }
        });
        outcome->keys = outcome->reader->key_count();
      },
      [this, outcome, on_change = std::move(on_change)] {
        on_change(outcome->keys);
        Reader& changed = *outcome->reader;
        if (changed.ended) return;
        if (outcome->failure) changed.failure = outcome->failure;
        changed.restart = changed.restart || outcome->differs || outcome->failure;
        changed.changed = true;
        touch(changed);
      });
}

void Session::start_aided(Reader& reader) {
  const auto outcome = std::make_shared<Outcome>();
  outcome->reader = readers_[reader.index];
  outcome->ring = std::move(reader.memory);  // For the aide to unmap.
  reader.starting = true;
  aide_(
      [this, outcome] {
        outcome->attempt([&] { outcome->ring = demand_ring(*outcome->reader, false); });
      },
      [this, outcome] {
        Reader& started = *outcome->reader;
        started.starting = false;
        if (started.ended) return;
        touch(started);
        if (outcome->failure) started.failure = outcome->failure;
        // After a change meanwhile, the ring is for keys that it has yet to be told of.
        if (started.failure || started.restart) return;
        read_ring_late(started, std::move(outcome->ring));
        gatherer_.note_drained(started);  // A gap at its start has been delivered.
      });
}

// Jobs keep their order, so its index can be used again at once.
void Session::remove_aided(Reader& reader) {
  aide_(
      [this, gone = readers_[reader.index]] {
        gone->memory = {};
        gone->drop_keys();
        Outcome().attempt([&] { ask({stream::Request::Kind::unsubscribe, 0, gone->index}); });
      },
      [] {});
}

}  // namespace client

namespace detail {

bool AidedPoller::has_engine() const noexcept { return session_.has_engine(); }

void AidedPoller::subscribe(std::function<SubscribeOptions()> make_options,
                            std::function<void(Subscription)> on_start,
                            std::function<void(const std::exception_ptr&)> on_refusal) {
  session_.subscribe_aided(
      std::move(make_options),
      [on_start = std::move(on_start)](std::shared_ptr<client::Reader> reader) {
        on_start(Subscription(std::move(reader)));
      },
      std::move(on_refusal));
}

void AidedPoller::change(const Subscription& subscription, std::vector<KeyChange> changes,
                         std::function<void(std::size_t)> on_change) {
  session_.change_aided(std::static_pointer_cast<client::Reader>(subscription.state_),
                        std::move(changes), std::move(on_change));
}

Sequence AidedPoller::lacks_before(const Subscription& subscription) noexcept {
  return static_cast<const client::Reader&>(*subscription.state_).lacks_before;
}

bool AidedPoller::met_shortage(const Subscription& subscription) noexcept {
  return static_cast<const client::Reader&>(*subscription.state_).met_shortage;
}

bool is_shortage(const std::exception& error) noexcept {
  if (const auto* const failed = dynamic_cast<const base::SystemError*>(&error)) {
    constexpr std::array wants{EMFILE, ENFILE, ENOMEM};
    return std::ranges::count(wants, failed->code()) != 0;
  }
  return dynamic_cast<const client::EngineRefusal*>(&error) != nullptr ||
         dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
}

}  // namespace detail
}  // namespace fanwire
