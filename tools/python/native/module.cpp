// fanwire._native, which the package wraps. The only file that compiles pybind11, which is slow to.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "capi/route.hpp"
#include "collector.hpp"
#include "feed/feed_number.hpp"
#include "interpreter.hpp"
#include "message.hpp"
#include "offer.hpp"
#include "records.hpp"

namespace fanwire::python {
namespace {

using Unlocked = py::call_guard<WithoutGil>;

/// A stream, on this host or another.
struct Source {
  std::string stream;
  std::string dir;
  std::shared_ptr<capi::Route> route;
};

/// Lends one column to NumPy, and keeps its batch alive meanwhile.
struct ColumnView {
  std::shared_ptr<const Batch> batch;
  Bytes bytes;
};

/// A batch that can still grow, since nothing views it.
struct Joiner {
  std::shared_ptr<Batch> whole;
};

ColumnView column_of(const std::shared_ptr<Batch>& batch, std::string_view name) {
  if (name == "sequences") return {batch, std::as_bytes(batch->sequences.items())};
  if (name == "times") return {batch, std::as_bytes(batch->times.items())};
  if (name == "key_indexes") return {batch, std::as_bytes(batch->key_indexes.items())};
  if (name == "offsets") return {batch, std::as_bytes(batch->offsets.items())};
  if (name == "data") return {batch, batch->data.items()};
  throw py::key_error(std::string(name));
}

py::dict dtype_of(const Records& records) {
  py::list names;
  py::list formats;
  py::list offsets;
  for (const Records::Member& member : records.members()) {
    names.append(member.name);
    formats.append(member.format);
    offsets.append(member.offset);
  }
  return py::dict(py::arg("names") = names, py::arg("formats") = formats,
                  py::arg("offsets") = offsets, py::arg("itemsize") = records.row_bytes());
}

void bind_batches(py::module_& module) {
  module.attr("Message") = owned(make_message_type());
  py::enum_<Feed>(module, "Feed").value("itch", Feed::itch).value("iex", Feed::iex);

  py::class_<ColumnView>(module, "ColumnView", py::buffer_protocol())
      .def_buffer([](const ColumnView& view) {
        return py::buffer_info(reinterpret_cast<const std::uint8_t*>(view.bytes.data()),
                               static_cast<py::ssize_t>(view.bytes.size()));
      });

  py::class_<Batch, std::shared_ptr<Batch>>(module, "Columns")
      .def("__len__", &Batch::size)
      .def("column", column_of)
      .def("messages",
           [](const Batch& batch, const py::list& keys, std::size_t start, std::size_t stop) {
             return owned(messages_of(batch, keys.ptr(), start, stop));
           })
      .def("key_bytes", &Batch::key_bytes, Unlocked())
      .def("slice",
           [](const Batch& batch, std::size_t start, std::size_t stop) {
             auto part = std::make_shared<Batch>(batch.keys);
             part->add(batch, start, stop);
             return part;
           })
      .def("write_keys", [](const Batch& batch, py::handle array, std::size_t width) {
        Borrowed borrowed;
        const std::span<std::byte> into = borrowed.write(array);
        const WithoutGil unlocked;
        batch.write_keys(into, width);
      });

  py::class_<Sorted>(module, "Sorted")
      .def(py::init([](const Batch& batch, Feed feed) {
             const WithoutGil unlocked;
             return Sorted(batch, feed);
           }),
           py::keep_alive<1, 2>())
      .def("types", &Sorted::types);

  py::class_<Records>(module, "Records")
      .def(py::init(
               [](const Sorted& sorted, const std::string& type) { return Records(sorted, type); }),
           py::keep_alive<1, 2>())
      .def("rows", &Records::rows)
      .def("dtype", dtype_of)
      .def("write", [](const Records& records, py::handle array) {
        Borrowed borrowed;
        const std::span<std::byte> into = borrowed.write(array);
        const WithoutGil unlocked;
        records.write(into);
      });
}

const char* name_of(Event::Kind kind) {
  using enum Event::Kind;
  static const std::map<Event::Kind, const char*> names = {{subscribed, "subscribed"},
                                                           {caught_up, "caught_up"},
                                                           {changed, "changed"},
                                                           {gap, "gap"},
                                                           {engine_lost, "engine_lost"},
                                                           {engine_back, "engine_back"},
                                                           {stalled, "stalled"},
                                                           {resumed, "resumed"},
                                                           {end, "end"},
                                                           {failed, "failed"}};
  return names.at(kind);
}

const char* name_of(Gap::Cause cause) {
  using enum Gap::Cause;
  static const std::map<Gap::Cause, const char*> names = {
      {feed, "feed"}, {removed, "removed"}, {damaged, "damaged"}, {torn, "torn"}};
  return names.at(cause);
}

py::tuple to_python(const Event& event) {
  if (event.kind != Event::Kind::gap) {
    return py::make_tuple(name_of(event.kind), event.sequence,
                          text_of(event.reason, "backslashreplace"), py::none());
  }
  return py::make_tuple(name_of(event.kind), event.sequence, describe(event.gap),
                        py::make_tuple(name_of(event.gap.cause), event.gap.first, event.gap.count));
}

/// Straight into the subscriber's own containers, where Ctrl-C cannot make it drop them.
bool collect(Collector& collector, std::size_t size, py::handle items, py::list& keys) {
  const Collector::Found found = [&] {
    const WithoutGil unlocked;
    return collector.collect(size);
  }();
  for (const std::string& key : found.new_keys) keys.append(text_of(key));
  for (const auto& item : found.items) {
    if (const Event* event = std::get_if<Event>(&item)) {
      items.attr("append")(to_python(*event));
    } else {
      items.attr("append")(std::get<std::shared_ptr<Batch>>(item));
    }
  }
  return found.drained;
}

std::vector<std::string> keys_of(const py::list& given) {
  std::vector<std::string> keys;
  for (const py::handle key : given) keys.emplace_back(Borrowed().key(key));
  return keys;
}

std::unique_ptr<Collector> subscribe(const Source& source, const py::list& keys,
                                     const py::list& prefixes, const Position& from,
                                     const std::optional<Position>& until, double speed,
                                     OnLag on_lag, const std::string& cursor,
                                     const std::string& name) {
  SubscribeOptions options{.keys = keys_of(keys),
                           .prefixes = keys_of(prefixes),
                           .from = from,
                           .until = until,
                           .speed = speed,
                           .on_lag = on_lag,
                           .cursor = cursor,
                           .name = name,
                           .dir = source.dir};
  const WithoutGil unlocked;
  if (source.route) options.remote = source.route->to_subscribe(source.stream);
  return std::make_unique<Collector>(source.stream, options);
}

template <void (Subscription::*Add)(std::string_view),
          void (Subscription::*Remove)(std::string_view)>
void change(Collector& collector, py::handle key, bool wanted) {
  const std::string text(Borrowed().key(key));
  const WithoutGil unlocked;
  collector.with_subscriber([&](Subscription& each) { (each.*(wanted ? Add : Remove))(text); });
}

void commit(Collector& collector, std::optional<Sequence> last) {
  collector.with_subscriber([&](Subscriber& each) { last ? each.commit(*last) : each.commit(); });
}

void bind_subscribing(py::module_& module) {
  py::enum_<OnLag>(module, "OnLag")
      .value("lossless", OnLag::lossless)
      .value("conflate", OnLag::conflate)
      .value("disconnect", OnLag::disconnect);
  py::enum_<Position::Kind>(module, "PositionKind")
      .value("now", Position::Kind::now)
      .value("earliest", Position::Kind::earliest)
      .value("sequence", Position::Kind::sequence)
      .value("time", Position::Kind::time)
      .value("snapshot", Position::Kind::snapshot)
      .value("source", Position::Kind::source);
  py::class_<Position>(module, "Position")
      .def(py::init<Position::Kind, std::uint64_t, TimeNs>())
      .def_readonly("kind", &Position::kind)
      .def_readonly("value", &Position::value)
      .def_readonly("at", &Position::at);

  py::class_<Collector>(module, "Collector")
      .def(py::init(&subscribe))
      .def("collect", collect)
      .def("change_key", change<&Subscription::add_key, &Subscription::remove_key>)
      .def("change_prefix", change<&Subscription::add_prefix, &Subscription::remove_prefix>)
      .def("commit", commit, Unlocked())
      .def("descriptor", &Collector::descriptor, Unlocked())
      .def("done", &Collector::done, Unlocked())
      .def("close", &Collector::close, Unlocked());

  py::class_<Joiner>(module, "Joiner")
      .def(py::init([](const Collector& of) { return Joiner{std::make_shared<Batch>(of.keys())}; }))
      .def(
          "add", [](Joiner& joiner, const Batch& part) { joiner.whole->add(part, 0, part.size()); },
          Unlocked())
      .def("finish", [](Joiner& joiner) {
        return std::exchange(joiner.whole, std::make_shared<Batch>(joiner.whole->keys));
      });
}

auto range_of(const Source& source) {
  const Range range = source.route ? read_range(source.stream, *source.route->to_ask(source.stream))
                                   : read_range(source.stream, source.dir);
  return std::tuple(range.first_seq, range.last_seq, range.first_time, range.last_time,
                    range.bytes);
}

feed::notes::Notes notes_of(const Source& source) {
  return source.route ? read_notes(source.stream, *source.route->to_ask(source.stream))
                      : read_notes(source.stream, source.dir);
}

std::string time_zone_of(const Source& source) {
  return std::string(feed::notes::find(notes_of(source), feed::notes::time_zone));
}

std::optional<Position> feed_position(const Source& source, const std::string& text) {
  std::optional<feed::FeedNumber> place;
  try {
    place = feed::read_feed_number(text);
  } catch (const Error& error) {
    throw std::invalid_argument(error.what());
  }
  if (!place) return std::nullopt;
  return feed::position_of(*place, source.stream, notes_of(source));
}

void bind_sources(py::module_& module) {
  using cascade::EtcdOptions;
  py::class_<EtcdOptions>(module, "EtcdOptions")
      .def(py::init())
      .def_readwrite("endpoints", &EtcdOptions::endpoints)
      .def_readwrite("prefix", &EtcdOptions::prefix)
      .def_readwrite("user", &EtcdOptions::user)
      .def_readwrite("password", &EtcdOptions::password)
      .def("set_files", [](EtcdOptions& etcd, const std::string& ca, const std::string& cert,
                           const std::string& key) {
        etcd.ca_file = ca;
        etcd.cert_file = cert;
        etcd.key_file = key;
      });

  py::class_<capi::Route, std::shared_ptr<capi::Route>>(
      module, "Remote", "The way to streams on other hosts; `connect` makes one.")
      .def(py::init([](const std::vector<std::string>& addresses, const EtcdOptions& etcd,
                       const std::string& secret_file, std::int64_t timeout_ns, bool keep_trying) {
        const WithoutGil unlocked;
        return std::make_shared<capi::Route>(
            addresses, etcd,
            ConnectOptions{.secret_file = secret_file,
                           .timeout = std::chrono::nanoseconds(timeout_ns),
                           .keep_trying = keep_trying});
      }));

  py::class_<Source>(module, "Source")
      .def(py::init<std::string, std::string, std::shared_ptr<capi::Route>>())
      .def("range", range_of, Unlocked())
      .def("feed_position", feed_position, Unlocked())
      .def("time_zone", time_zone_of, Unlocked());

  module.def("default_dir", [] { return py::bytes(default_dir().string()); });
}

/// A stream that this process hosts.
struct Hosted {
  std::shared_ptr<SharedEngine> engine;
  std::size_t number;
};

void publish(const Hosted& stream, Offer& offer, py::handle time) {
  offer.take_time(time);
  const WithoutGil unlocked;
  stream.engine->publish(stream.number, offer.messages());
}

void publish(SharedPublisher& publisher, const Offer& offer, py::handle /*time*/) {
  const WithoutGil unlocked;
  publisher.publish(offer.messages(), WithoutGil::check_signals);
}

template <class Outlet>
void bind_offers(py::class_<Outlet>& type) {
  using py::handle;
  type.def("publish", [](Outlet& outlet, handle key, handle payload, handle time) {
    Offer offer;
    offer.take_one(key, payload);
    publish(outlet, offer, time);
  });
  type.def("publish_pairs", [](Outlet& outlet, handle pairs, handle time) {
    Offer offer;
    offer.take_pairs(pairs);
    publish(outlet, offer, time);
  });
  type.def("publish_rows",
           [](Outlet& outlet, handle keys, handle payloads, std::size_t count, handle time) {
             Offer offer;
             offer.take_rows(keys, payloads, count);
             publish(outlet, offer, time);
           });
}

Hosted open_stream(const std::shared_ptr<SharedEngine>& engine, const std::string& name,
                   std::size_t segment_bytes, bool sync_always, std::uint64_t retain_bytes,
                   std::uint64_t retain_count, std::int64_t retain_age_ns,
                   std::uint64_t retain_free, bool recorded_time, bool accept_publishers,
                   unsigned workers) {
  return {engine, engine->open(name, {.segment_bytes = segment_bytes,
                                      .retain = {.bytes = retain_bytes,
                                                 .count = retain_count,
                                                 .age = std::chrono::nanoseconds(retain_age_ns),
                                                 .free_bytes = retain_free},
                                      .sync = sync_always ? Sync::always : Sync::background,
                                      .recorded_time = recorded_time,
                                      .accept_publishers = accept_publishers,
                                      .workers = workers})};
}

void bind_publishing(py::module_& module) {
  module.attr("SEGMENT_BYTES") = StreamOptions().segment_bytes;

  py::class_<SharedEngine, std::shared_ptr<SharedEngine>>(module, "Engine")
      .def(py::init([](const std::string& dir, std::optional<unsigned> cpu,
                       const std::vector<unsigned>& worker_cpus) {
        const WithoutGil unlocked;
        return std::make_shared<SharedEngine>(
            EngineOptions{.dir = dir, .cpu = cpu, .worker_cpus = worker_cpus});
      }))
      .def("open", open_stream, Unlocked())
      .def(
          "run", [](SharedEngine& engine) { engine.run(WithoutGil::check_signals); }, Unlocked())
      .def("stop", &SharedEngine::stop)
      .def("close", &SharedEngine::close, Unlocked());

  py::class_<Hosted> hosted(module, "Stream");
  bind_offers(hosted);
  hosted
      .def(
          "flush", [](const Hosted& each) { each.engine->flush(each.number); }, Unlocked())
      .def(
          "last_sequence",
          [](const Hosted& each) { return each.engine->last_sequence(each.number); }, Unlocked());

  py::class_<SharedPublisher> publisher(module, "Publisher");
  bind_offers(publisher);
  publisher
      .def(py::init([](const std::string& stream, const std::string& dir, std::int64_t wait_ms) {
        const WithoutGil unlocked;
        return std::make_unique<SharedPublisher>(
            stream, PublisherOptions{.dir = dir, .patience = std::chrono::milliseconds(wait_ms)});
      }))
      .def(
          "flush", [](SharedPublisher& each) { each.flush(WithoutGil::check_signals); }, Unlocked())
      .def("published", &SharedPublisher::published, Unlocked())
      .def("journalled", &SharedPublisher::journalled, Unlocked())
      .def("close", &SharedPublisher::close, Unlocked());
}

void bind_error(py::module_& module) {
  static PyObject* const type = PyErr_NewExceptionWithDoc(
      "fanwire.Error", "What fanwire raises. The text names the cause.", nullptr, nullptr);
  module.attr("Error") = py::handle(type);
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Error& error) {
      PyErr_SetObject(type, text_of(error.what(), "backslashreplace").ptr());
    }
  });
}

}  // namespace
}  // namespace fanwire::python

PYBIND11_MODULE(_native, module) {
  using namespace fanwire::python;
  module.attr("__version__") = FANWIRE_VERSION;
  bind_error(module);
  bind_batches(module);
  bind_sources(module);
  bind_subscribing(module);
  bind_publishing(module);
}
