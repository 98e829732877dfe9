// ZeroMQ's publish and subscribe over a Unix socket, with queues that never drop.
#include <zmq.h>

#include <memory>

#include "cases.hpp"
#include "harness/delivery.hpp"

namespace fanwire::bench {
namespace {

[[noreturn]] void fail() { throw Error(std::string("ZeroMQ: ") + zmq_strerror(zmq_errno())); }

void require(int result) {
  if (result < 0) fail();
}

/// Made before its owner is pinned, so that its I/O thread may use either core.
class Socket : public Part {
 protected:
  explicit Socket(int type) : socket_(zmq_socket(context_.get(), type), zmq_close) {
    if (!socket_) fail();
    for (const int option : {ZMQ_SNDHWM, ZMQ_RCVHWM, ZMQ_LINGER}) {
      const int none = 0;
      require(zmq_setsockopt(socket(), option, &none, sizeof none));
    }
  }

  [[nodiscard]] void* socket() const noexcept { return socket_.get(); }

 private:
  using Handle = std::unique_ptr<void, int (*)(void*)>;
  Handle context_{zmq_ctx_new(), zmq_ctx_term};
  Handle socket_;
};

struct ZeroMq {
  explicit ZeroMq(const Scene& scene)
      : address("ipc://" + (scene.round.dir() / "socket").string()), opened(scene.stage->opened) {}

  class Sender : public Socket {
   public:
    explicit Sender(const ZeroMq& system) : Socket(ZMQ_XPUB) {
      require(zmq_bind(socket(), system.address.c_str()));
      system.opened.raise();
      char subscription = 0;
      require(zmq_recv(socket(), &subscription, 1, 0));
    }

    template <std::size_t Size>
    void send(Stamp stamp) {
      zmq_msg_t message;
      require(zmq_msg_init_size(&message, Size));
      stamp.write<Size>(static_cast<std::byte*>(zmq_msg_data(&message)));
      require(zmq_msg_send(&message, socket(), 0));
    }
  };

  class Receiver : public Socket {
   public:
    explicit Receiver(const ZeroMq& system) : Socket(ZMQ_SUB) {
      require(zmq_setsockopt(socket(), ZMQ_SUBSCRIBE, "", 0));
      system.opened.wait();
      require(zmq_connect(socket(), system.address.c_str()));
    }

    template <class Handler>
    std::size_t poll(Handler handler) {
      zmq_msg_t message;
      zmq_msg_init(&message);
      const bool received = zmq_msg_recv(&message, socket(), ZMQ_DONTWAIT) >= 0;
      if (received) {
        handler(0, Bytes(static_cast<const std::byte*>(zmq_msg_data(&message)),
                         zmq_msg_size(&message)));
      }
      zmq_msg_close(&message);
      return received ? 1 : 0;
    }

    /// Sleeps, as the I/O threads have no cores of their own.
    void wait() {
      zmq_pollitem_t item{socket(), 0, ZMQ_POLLIN, 0};
      require(zmq_poll(&item, 1, -1));
    }
  };

  std::string address;
  Signal& opened;
};

}  // namespace

void add_zeromq_cases(Catalog& catalog) {
  constexpr std::uint32_t steps = 128;
  for (const std::size_t bytes : payload_sizes) {
    catalog.add_fan_out("zeromq", one_way<ZeroMq>, latency_plan({}, bytes));
    catalog.add_fan_out("zeromq", one_way<ZeroMq>, rate_plan({}, bytes, steps));
  }
}

}  // namespace fanwire::bench
