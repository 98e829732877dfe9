/* fanwire's C API. It needs C99, and has the guarantees and limits of the C++ one.
 * <fanwire/inline.h> adds faster ways to poll and publish.
 *
 * A call that can fail returns a fanwire_status. Options are structs in which zero means the
 * default, and a null pointer to them means all the defaults. One thread at a time may use a
 * handle, unless a call says otherwise. The calls that free a handle accept null. In a forked
 * child, its parent's handles are refused, and those calls leave them alone. */
#ifndef FANWIRE_FANWIRE_H
#define FANWIRE_FANWIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming): C has no namespaces. */

typedef enum fanwire_status {
  FANWIRE_OK = 0,
  /* Publishing: the message was not taken. */
  FANWIRE_KEY_TOO_LONG = 1,
  FANWIRE_PAYLOAD_TOO_LARGE = 2,
  FANWIRE_TOO_MANY_KEYS = 3,
  FANWIRE_UNKNOWN_KEY = 4,
  FANWIRE_DISK_FULL = 5,
  FANWIRE_JOURNAL_FAILED = 6,
  FANWIRE_NO_ENGINE = 7,

  FANWIRE_FAILED = 100,       /* Any other cause, such as a stream that does not exist. */
  FANWIRE_BAD_ARGUMENT = 101, /* A null or inherited handle, a bad constant or range. */
  FANWIRE_NO_MEMORY = 102,
  FANWIRE_TIMED_OUT = 103, /* From fanwire_wait. */
  FANWIRE_DONE = 104       /* From fanwire_wait: the poller is stopped, or has no subscription. */
} fanwire_status;

/* Names the cause of this thread's latest failure. Valid until its next one. */
const char* fanwire_last_error(void);
/* Such as "0.1.0". */
const char* fanwire_version(void);

/* A key or a payload. It may hold zeros, and does not end with one. */
typedef struct fanwire_bytes {
  const char* data;
  size_t size;
} fanwire_bytes;

static inline fanwire_bytes fanwire_text(const char* text) {
  const fanwire_bytes bytes = {text, strlen(text)};
  return bytes;
}

/* A key's number within one stream. The empty key's is 0. */
typedef uint32_t fanwire_key_id;

typedef struct fanwire_outgoing {
  fanwire_bytes key;
  fanwire_bytes payload;
} fanwire_outgoing;

/* ---- Hosting streams in this process ---- */

typedef struct fanwire_engine fanwire_engine;
typedef struct fanwire_stream fanwire_stream; /* Its engine owns it. */

typedef struct fanwire_engine_options {
  const char* dir; /* By default $FANWIRE_DIR, or ~/.local/state/fanwire. */
  bool pinned;     /* Keeps `cpu` for the sequencer, which then spins when it is idle. */
  unsigned cpu;
  /* Takes each line of diagnostics, on any thread. By default they go to standard error. */
  void (*log)(void* context, fanwire_bytes line);
  void* log_context;
  const unsigned* worker_cpus; /* For the streams' workers, which then spin when they are idle. */
  size_t worker_cpu_count;
} fanwire_engine_options;

typedef struct fanwire_stream_options {
  size_t segment_bytes;   /* By default 64 MiB. */
  size_t prepare_bytes;   /* Journal space to make ready for a burst that outruns the disk. */
  uint64_t retain_bytes;  /* The oldest segments go beyond this size, */
  uint64_t retain_count;  /* or once so many messages would still be left, */
  int64_t retain_age_ns;  /* or at this age, */
  uint64_t retain_free;   /* or while the disk has fewer bytes left. */
  bool sync_always;       /* Messages are delivered only once they are on the disk. */
  bool recorded_time;     /* The times given are a recording's, and trail the wall clock. */
  bool accept_publishers; /* Then call fanwire_engine_run or fanwire_stream_poll. */
  unsigned workers;       /* Threads that fan out in the sequencer's stead; at most 64. */
} fanwire_stream_options;

fanwire_status fanwire_engine_create(const fanwire_engine_options* options,
                                     fanwire_engine** engine);
/* Flushes and closes its streams, and frees it even if that fails. */
fanwire_status fanwire_engine_close(fanwire_engine* engine);
/* Hosts a stream, creating it if it is new and recovering it if its last engine was killed. */
fanwire_status fanwire_engine_open(fanwire_engine* engine, const char* name,
                                   const fanwire_stream_options* options, fanwire_stream** stream);
/* Pins the calling thread to the engine's `cpu`, if it has one. */
fanwire_status fanwire_engine_pin(fanwire_engine* engine);
/* Journals what other processes publish, until fanwire_engine_stop. */
fanwire_status fanwire_engine_run(fanwire_engine* engine);
/* Safe from any thread and from a signal handler. */
void fanwire_engine_stop(fanwire_engine* engine);

fanwire_status fanwire_stream_publish(fanwire_stream* stream, fanwire_bytes key,
                                      fanwire_bytes payload);

/* Publishes messages with one time and one delivery. A `time` of 0 is now. It stops at the first
 * that is refused; `taken`, unless it is null, gets how many were published. */
fanwire_status fanwire_stream_publish_burst(fanwire_stream* stream,
                                            const fanwire_outgoing* messages, size_t count,
                                            int64_t time, size_t* taken);

/* Looks a key up once, or defines it. */
fanwire_status fanwire_stream_key(fanwire_stream* stream, fanwire_bytes key, fanwire_key_id* id);

typedef struct fanwire_outgoing_by_id {
  const void* payload;
  uint32_t payload_size;
  fanwire_key_id key_id;
} fanwire_outgoing_by_id;

/* A burst that needs no hashing. */
fanwire_status fanwire_stream_publish_by_id(fanwire_stream* stream,
                                            const fanwire_outgoing_by_id* messages, size_t count,
                                            int64_t time, size_t* taken);

/* The same for an array of structs of `size` bytes, with a key for each. This is the fastest way
 * to copy, above all if `size` is a multiple of 8 up to 64. */
fanwire_status fanwire_stream_publish_array(fanwire_stream* stream, const fanwire_key_id* keys,
                                            const void* payloads, size_t size, size_t count,
                                            int64_t time, size_t* taken);

/* Journals what other processes have published, and returns how many messages that was. */
size_t fanwire_stream_poll(fanwire_stream* stream);
/* Waits until all that was published is on the disk. */
fanwire_status fanwire_stream_flush(fanwire_stream* stream);
/* 0 for an empty stream. */
uint64_t fanwire_stream_last_sequence(const fanwire_stream* stream);

/* ---- Publishing to a stream that another process hosts ---- */

typedef struct fanwire_publisher fanwire_publisher;

typedef struct fanwire_publisher_options {
  const char* dir;
  uint32_t patience_ms; /* How long a call waits for a lost engine. By default 10 s. */
} fanwire_publisher_options;

fanwire_status fanwire_publisher_create(const char* stream,
                                        const fanwire_publisher_options* options,
                                        fanwire_publisher** publisher);
/* Flushes, and frees it even if that fails. */
fanwire_status fanwire_publisher_close(fanwire_publisher* publisher);
/* These two wait only while the publisher's ring is full. */
fanwire_status fanwire_publish(fanwire_publisher* publisher, fanwire_bytes key,
                               fanwire_bytes payload);
fanwire_status fanwire_publish_burst(fanwire_publisher* publisher, const fanwire_outgoing* messages,
                                     size_t count, size_t* taken);
/* Waits until all that was handed over is in the journal. */
fanwire_status fanwire_publisher_flush(fanwire_publisher* publisher);
/* How many of its messages, always the first, are in the journal. */
uint64_t fanwire_publisher_journalled(const fanwire_publisher* publisher);

/* ---- Reaching other hosts ---- */

typedef struct fanwire_remote fanwire_remote;

/* How to reach a cascade's etcd. */
typedef struct fanwire_etcd_options {
  const char* endpoints; /* URLs, with commas between them. */
  const char* prefix;    /* By default "/fanwire/". */
  const char* ca_file;
  const char* cert_file;
  const char* key_file;
  const char* user;
  const char* password;
} fanwire_etcd_options;

typedef struct fanwire_remote_options {
  const char* const* addresses; /* Each is HOST:PORT. They are tried in turn. */
  size_t address_count;
  fanwire_etcd_options etcd; /* Instead of addresses. */
  const char* secret_file;   /* As `fanwire keygen` writes it. With none, nothing is encrypted. */
  uint32_t timeout_ms; /* How long subscribing waits for an address to answer. By default 3 s. */
  bool keep_trying; /* It returns at once instead, and FANWIRE_EVENT_ENGINE_LOST says what is wrong.
                     */
} fanwire_remote_options;

/* Nothing is sent until it is used. Pollers and threads may share it. */
fanwire_status fanwire_connect(const fanwire_remote_options* options, fanwire_remote** remote);
/* Subscriptions that use it go on. */
void fanwire_remote_close(fanwire_remote* remote);

/* ---- Subscribing ---- */

typedef struct fanwire_poller fanwire_poller;
typedef struct fanwire_subscription fanwire_subscription;

typedef enum fanwire_wait_mode {
  FANWIRE_WAIT_FUTEX = 0,     /* Spin briefly, then sleep until the engine wakes it. */
  FANWIRE_WAIT_SPIN = 1,      /* Never sleep. */
  FANWIRE_WAIT_DESCRIPTOR = 2 /* Sleep in your own loop; see fanwire_poller_descriptor. */
} fanwire_wait_mode;

typedef enum fanwire_position_kind {
  FANWIRE_AT_DEFAULT = 0, /* As a start, now. As an end, never. */
  FANWIRE_AT_NOW = 1,     /* As a start, the next message. As an end, the last one so far. */
  FANWIRE_AT_EARLIEST = 2,
  FANWIRE_AT_SEQUENCE = 3, /* Inclusive at both ends. */
  FANWIRE_AT_TIME = 4,     /* A range includes its start and excludes its end. */
  FANWIRE_AT_SNAPSHOT = 5, /* Only a start: each key's latest message, then all that follows. */
  FANWIRE_AT_SOURCE = 6    /* Only a start: the message that a feed's session numbered so. */
} fanwire_position_kind;

typedef struct fanwire_position {
  fanwire_position_kind kind;
  uint64_t sequence; /* Or the source's number. */
  int64_t time;      /* Nanoseconds since 1970, UTC. */
  const char* source;
} fanwire_position;

typedef enum fanwire_on_lag {
  FANWIRE_LAG_LOSSLESS = 0,
  FANWIRE_LAG_CONFLATE = 1,
  FANWIRE_LAG_DISCONNECT = 2
} fanwire_on_lag;

typedef struct fanwire_subscribe_options {
  const fanwire_bytes* keys; /* Neither keys nor prefixes means everything. */
  size_t key_count;
  const fanwire_bytes* prefixes;
  size_t prefix_count;
  fanwire_position from;
  fanwire_position until;
  double speed; /* A multiple of the recorded pace. By default, full speed. */
  fanwire_on_lag on_lag;
  const char* cursor; /* Resumes from this named cursor, or else creates it at `from`. */
  const char* name;   /* Labels it in `fanwire stat`. */
  uint64_t tag;       /* Comes back in each message and event. */
  const char* dir;
  const fanwire_remote* remote; /* By default the stream is on this host. */
} fanwire_subscribe_options;

/* Valid, with its payload and key, until the handler returns. */
typedef struct fanwire_message {
  uint64_t sequence;
  int64_t time;
  fanwire_bytes payload;
  uint64_t tag;
  fanwire_key_id key_id;
  const void* key_table; /* For fanwire_message_key. */
} fanwire_message;

fanwire_bytes fanwire_message_key(const fanwire_message* message);

/* Later versions may add kinds, which a program can ignore. */
typedef enum fanwire_event_kind {
  FANWIRE_EVENT_SUBSCRIBED = 0, /* Always first. */
  FANWIRE_EVENT_CAUGHT_UP = 1,  /* What follows is live. */
  FANWIRE_EVENT_CHANGED = 2,    /* A change of keys holds from here. */
  FANWIRE_EVENT_GAP = 3,
  FANWIRE_EVENT_ENGINE_LOST = 4,
  FANWIRE_EVENT_ENGINE_BACK = 5,
  FANWIRE_EVENT_STALLED = 6, /* The journal takes no messages, as when the disk is full. */
  FANWIRE_EVENT_RESUMED = 7,
  FANWIRE_EVENT_END = 8,   /* `until` is reached. Always last. */
  FANWIRE_EVENT_FAILED = 9 /* The subscription cannot go on. Always last. */
} fanwire_event_kind;

typedef enum fanwire_gap_cause {
  FANWIRE_GAP_NONE = 0,
  FANWIRE_GAP_FEED = 1, /* Lost before the engine. The range is in the feed's own numbers. */
  FANWIRE_GAP_REMOVED = 2,
  FANWIRE_GAP_DAMAGED = 3,
  FANWIRE_GAP_TORN = 4
} fanwire_gap_cause;

typedef struct fanwire_event {
  fanwire_event_kind kind;
  uint64_t sequence; /* The event stands just before the message with this sequence. */
  uint64_t tag;
  const char* reason; /* Describes a gap, a stall or a failure. Never null. */
  fanwire_gap_cause gap_cause;
  uint64_t gap_first;
  uint64_t gap_count;
} fanwire_event;

/* Handlers may subscribe, and use subscriptions. They must not poll, wait or close the poller. */
typedef void fanwire_on_message(void* context, const fanwire_message* message);
typedef void fanwire_on_event(void* context, const fanwire_event* event);

/* A poller serves any number of subscriptions, of any streams, on one thread. */
fanwire_status fanwire_poller_create(fanwire_wait_mode wait, fanwire_poller** poller);
/* Ends its subscriptions. Their handles must still be closed. */
void fanwire_poller_close(fanwire_poller* poller);

/* With no engine running, it reads the journal itself and then waits for one. `subscription` may be
 * null if no handle is wanted. */
fanwire_status fanwire_subscribe(fanwire_poller* poller, const char* stream,
                                 const fanwire_subscribe_options* options,
                                 fanwire_subscription** subscription);

/* Delivers a bounded amount of what is ready. `calls`, unless it is null, gets the number of
 * messages and events. If `on_event` is null, a gap or a failure gives FANWIRE_FAILED, so that no
 * loss is silent; polling can go on afterwards. */
fanwire_status fanwire_poll(fanwire_poller* poller, fanwire_on_message* on_message,
                            fanwire_on_event* on_event, void* context, size_t* calls);

/* FANWIRE_OK once there is something to poll, else FANWIRE_TIMED_OUT or FANWIRE_DONE. A negative
 * timeout is none. */
fanwire_status fanwire_wait(fanwire_poller* poller, int64_t timeout_ns);
/* Polls and waits until the poller is done. */
fanwire_status fanwire_poller_run(fanwire_poller* poller, fanwire_on_message* on_message,
                                  fanwire_on_event* on_event, void* context);
/* Makes it done, for good. Safe from any thread and from a signal handler. */
void fanwire_poller_stop(fanwire_poller* poller);
/* True once it is stopped, or while it has no subscription. */
bool fanwire_poller_done(const fanwire_poller* poller);
/* With FANWIRE_WAIT_DESCRIPTOR: readable when there may be something to poll. Each time, poll until
 * `calls` is 0, which arms it again. The poller owns it. */
fanwire_status fanwire_poller_descriptor(const fanwire_poller* poller, int* descriptor);

/* These hold from the next poll. */
fanwire_status fanwire_subscription_add_key(fanwire_subscription* subscription, fanwire_bytes key);
fanwire_status fanwire_subscription_remove_key(fanwire_subscription* subscription,
                                               fanwire_bytes key);
fanwire_status fanwire_subscription_add_prefix(fanwire_subscription* subscription,
                                               fanwire_bytes prefix);
fanwire_status fanwire_subscription_remove_prefix(fanwire_subscription* subscription,
                                                  fanwire_bytes prefix);
/* Moves the cursor past all that finished polls have delivered. */
fanwire_status fanwire_subscription_commit(fanwire_subscription* subscription);
/* Moves it to just after the message `last`, which must have been delivered. */
fanwire_status fanwire_subscription_commit_through(fanwire_subscription* subscription,
                                                   uint64_t last);
bool fanwire_subscription_ended(const fanwire_subscription* subscription);
/* Ends it, and frees the handle. */
void fanwire_subscription_close(fanwire_subscription* subscription);

/* ---- Looking at a stream ---- */

/* Before the first message, the sequences and times are 0. */
typedef struct fanwire_range {
  uint64_t first_sequence;
  uint64_t last_sequence;
  int64_t first_time;
  int64_t last_time;
  uint64_t bytes;
} fanwire_range;

/* What a journal holds, with or without an engine. `dir` and `remote` may be null. */
fanwire_status fanwire_read_range(const char* stream, const char* dir, const fanwire_remote* remote,
                                  fanwire_range* range);

/* NOLINTEND(readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
