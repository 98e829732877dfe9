#include "relay/keeper.hpp"

#include <unistd.h>

#include <utility>

#include "base/error.hpp"
#include "fanwire/folders.hpp"
#include "gateway/gateway.hpp"

namespace fanwire::relay {

Keeper::Keeper(Engine& engine, const RelayOptions& options) : engine_(engine), options_(options) {
  // Now, since a new replica is made only when its upstream has answered.
  create_folder(engine.dir());
  if (!has_stream(options.stream, engine.dir()) && access(engine.dir().c_str(), W_OK) != 0) {
    const int error = errno;
    throw base::SystemError("cannot create a stream in " + engine.dir().string(), error);
  }
  open_as_it_is();
}

void Keeper::open_as_it_is() {
  if (!has_stream(options_.stream, engine_.dir())) return;
  replica_ = std::make_unique<Replica>(engine_, options_.stream, options_.journal);
}

Keeper::~Keeper() {
  withdraw();
  if (busy()) thread_.join();
}

void Keeper::offer() {
  if (!replica_) return;
  has_opened_ = true;
  if (options_.on_open) options_.on_open(replica_->stream());
  try {
    if (options_.gateway != nullptr) options_.gateway->add(replica_->stream());
  } catch (const Error&) {
    if (options_.on_close) options_.on_close(replica_->stream());
    throw;
  }
  offered_ = replica_.get();
}

void Keeper::withdraw() {
  if (std::exchange(offered_, nullptr) == nullptr) return;
  if (options_.gateway != nullptr) options_.gateway->remove(options_.stream);
  if (options_.on_close) options_.on_close(replica_->stream());
}

void Keeper::reopen(Original original) {
  withdraw();
  thread_ = engine_.start_thread("fw-relay", [this, original = std::move(original)] {
    replica_.reset();
    try {
      replica_ = std::make_unique<Replica>(engine_, options_.stream, options_.journal, original);
    } catch (const std::exception& error) {
      failure_ = error.what();
    }
    try {
      if (!replica_) open_as_it_is();
    } catch (const std::exception& error) {
      failure_ = error.what();
    }
    finished_ = true;
    engine_.wake();
  });
}

std::string Keeper::conclude() {
  thread_.join();
  finished_ = false;
  try {
    offer();
  } catch (const Error& error) {
    failure_ = error.what();  // It must not end the engine's other streams.
  }
  return std::exchange(failure_, {});
}

void Keeper::close() {
  if (busy()) thread_.join();
  if (const auto closing = std::move(replica_)) closing->close();
}

}  // namespace fanwire::relay
