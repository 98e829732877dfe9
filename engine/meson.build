engine_sources = files(
  'base/channel.cpp',
  'base/clock.cpp',
  'base/error.cpp',
  'base/events.cpp',
  'base/fd.cpp',
  'base/mapping.cpp',
  'base/park.cpp',
  'base/placement.cpp',
  'base/types.cpp',
  'journal/checkpoint.cpp',
  'journal/committer.cpp',
  'journal/contents.cpp',
  'journal/crc.cpp',
  'journal/directory.cpp',
  'journal/durability.cpp',
  'journal/epochs.cpp',
  'journal/flusher.cpp',
  'journal/folders.cpp',
  'journal/index_builder.cpp',
  'journal/index_reader.cpp',
  'journal/indexer.cpp',
  'journal/key_dictionary.cpp',
  'journal/latest.cpp',
  'journal/preparer.cpp',
  'journal/recovery.cpp',
  'journal/replica.cpp',
  'journal/retention.cpp',
  'journal/seek.cpp',
  'journal/segment.cpp',
  'journal/segment_cache.cpp',
  'journal/summary.cpp',
  'journal/writer.cpp',
  'fanout/arena.cpp',
  'fanout/baton.cpp',
  'fanout/dispatcher.cpp',
  'fanout/fanout.cpp',
  'fanout/filter.cpp',
  'fanout/identities.cpp',
  'fanout/identity_list.cpp',
  'fanout/key_table.cpp',
  'fanout/shard.cpp',
  'fanout/waker.cpp',
  'fanout/workers.cpp',
  'replay/look_up.cpp',
  'replay/publisher.cpp',
  'replay/scheduler.cpp',
  'stream/client.cpp',
  'stream/engine.cpp',
  'stream/host.cpp',
  'stream/housekeeper.cpp',
  'stream/ingress.cpp',
  'stream/journal_reader.cpp',
  'stream/protocol.cpp',
  'stream/replica.cpp',
  'stream/sequencer.cpp',
  'stream/stream.cpp',
)
subdir('client')

engine_libraries = [
  threads,
  fmt,
  dependency('hwloc', include_type: 'system'),
  dependency('libcrypto', include_type: 'system'),
  dependency('libisal', include_type: 'system'),
]
engine_include = include_directories('include')

engine_lib = static_library('fanwire', engine_sources, client_sources,
  include_directories: engine_include,
  dependencies: engine_libraries + [json, dependency('libxxhash').partial_dependency(includes: true)])

# The headers build records inline, with the CRC32C instruction.
engine_dep = declare_dependency(compile_args: '-msse4.2',
  include_directories: engine_include, link_with: engine_lib, dependencies: engine_libraries)

# For the engine's own tests.
engine_internals_dep = declare_dependency(include_directories: '.', dependencies: engine_dep)
